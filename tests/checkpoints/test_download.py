"""Downloads from a mock of the Hugging Face Hub on the loopback interface."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from spacy_bert_crf.models.pretrained import read_checkpoint
from spacy_bert_crf.util.errors import UserError

NAME = "example/tiny-bert"
REMEDIES = "(?s)HF_ENDPOINT.*ModelScope"


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, filename = self.server, self.path.rpartition("/")[2]
        server.requests.append(self.path)
        if server.is_stalled:
            server.stopped.wait()
            return
        path = server.directory / filename
        body = path.read_bytes() if path.is_file() else b""
        is_redirect = server.storage_url and filename == "model.safetensors"
        self.send_response(server.status or (302 if is_redirect else 200 if body else 404))
        if is_redirect:
            self.send_header("Location", server.storage_url)
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def set_endpoint(monkeypatch, url):
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)


@pytest.fixture
def hub(directory, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.directory, server.requests, server.stopped = directory, [], threading.Event()
        server.status = server.storage_url = server.is_stalled = None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        set_endpoint(monkeypatch, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.stopped.set()
        server.shutdown()


@pytest.fixture
def refusing_url():
    """A port that is bound but does not listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_cached_model_loads_without_a_request(hub):
    expected = read_checkpoint(NAME, None)[0]["tokenizer"]
    hub.requests.clear()
    assert read_checkpoint(NAME, None)[0]["tokenizer"] == expected
    assert not hub.requests


@pytest.mark.parametrize("filename", ["model.safetensors", "tokenizer.json"])
def test_interrupted_download_is_completed(hub, tmp_path, filename):
    read_checkpoint(NAME, None)
    (path,) = tmp_path.glob(f"cache/*/snapshots/*/{filename}")
    path.unlink()
    read_checkpoint(NAME, None)
    assert path.exists()


@pytest.mark.parametrize("status", [401, 404, 429, 503])
def test_http_error_is_not_retried(hub, status):
    hub.status = status
    with pytest.raises(UserError, match=f"(?s)HTTP {status}.*HF_ENDPOINT.*ModelScope"):
        read_checkpoint(NAME, None)
    assert len(hub.requests) == 1


def test_stalled_hub_fails_after_one_configured_timeout(hub, monkeypatch):
    hub.is_stalled = True
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.3)
    with pytest.raises(UserError, match=REMEDIES):
        read_checkpoint(NAME, None)
    assert len(hub.requests) <= 1


def test_refused_connection_names_the_remedies(hub, refusing_url, monkeypatch):
    set_endpoint(monkeypatch, refusing_url)
    with pytest.raises(UserError, match=REMEDIES):
        read_checkpoint(NAME, None)


def test_unreachable_storage_host_fails_before_any_download(hub, refusing_url):
    hub.storage_url = refusing_url
    with pytest.raises(UserError, match=REMEDIES):
        read_checkpoint(NAME, None)
    assert len(hub.requests) == 2


def test_offline_mode_sends_no_request(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        read_checkpoint(NAME, None)
    assert not hub.requests
