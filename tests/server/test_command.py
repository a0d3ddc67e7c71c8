import json
import socket
import subprocess
import sys

import pytest
import spacy
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.server.access import API_KEY_VARIABLE
from spacy_bert_crf.server.serve import read_api_key
from spacy_bert_crf.util.errors import UserError
from tests.server.pipelines import wait_until


@pytest.fixture(autouse=True)
def unset_api_key(monkeypatch):
    monkeypatch.delenv(API_KEY_VARIABLE, raising=False)


def get_error(*arguments):
    result = CliRunner().invoke(app, ["serve", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 1
    return result.stderr


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "site.example"])
def test_other_addresses_need_an_api_key(host, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, " ")
    with pytest.raises(UserError, match=API_KEY_VARIABLE):
        read_api_key(host)
    assert read_api_key("localhost") is read_api_key("::1") is None
    monkeypatch.setenv(API_KEY_VARIABLE, "key\n")
    assert read_api_key(host) == "key"


def test_startup_errors(tmp_path, monkeypatch):
    assert "cannot load" in get_error(tmp_path, "--port", 0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "cannot listen" in get_error(tmp_path, "--port", listener.getsockname()[1])
    monkeypatch.setenv(API_KEY_VARIABLE, "密钥")
    assert "ASCII" in get_error(tmp_path, "--port", 0)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "spacy-bert-crf[serve]" in get_error(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_sigterm_finishes_a_request_in_flight(tmp_path):
    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    nlp = spacy.blank("zh")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "北京"}])
    nlp.to_disk(tmp_path)
    command = [sys.executable, "-m", "spacy_bert_crf", "serve", tmp_path, "--port", "0"]
    body = json.dumps({"texts": ["在北京"]}).encode()
    head = f"POST /v1/entities HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving on"))
            assert "http://127.0.0.1:" in url
            address = ("127.0.0.1", int(url.rpartition(":")[2]))
            with socket.create_connection(address, timeout=60) as connection:
                connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
                assert connection.recv(100).startswith(b"HTTP/1.1 100")
                process.terminate()
                wait_until(is_closed)
                connection.sendall(body)
                response = connection.makefile("rb").read()
            assert response.startswith(b"HTTP/1.1 200") and b'"LOC"' in response
            assert process.wait(60) == 0 and not process.stderr.read()
        finally:
            process.kill()
