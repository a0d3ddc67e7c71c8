"""Our Ray settings, checked against Ray with no cluster started."""

import sys
from unittest.mock import Mock

import pytest

from spacy_bert_crf.tagging.cluster import connect_cluster
from spacy_bert_crf.tagging.saved import find_model
from spacy_bert_crf.tagging.tagger import EntityExtractor
from spacy_bert_crf.tagging.worker import MAX_RETRIES, Worker
from spacy_bert_crf.util.errors import UserError

ray = pytest.importorskip("ray")


@pytest.fixture(autouse=True)
def ray_init(monkeypatch):
    monkeypatch.setattr(ray, "shutdown", Mock())
    monkeypatch.setattr(ray, "init", Mock())
    return ray.init


@pytest.mark.parametrize("is_requested", [False, True])
def test_uv_run_uploads_the_working_directory_only_on_request(monkeypatch, is_requested):
    hook = "ray._private.runtime_env.uv_runtime_env_hook"
    monkeypatch.setattr(f"{hook}._get_uv_run_cmdline", lambda: ["uv", "run", "spacy-bert-crf"])
    monkeypatch.setattr(f"{hook}.hook", lambda _: {"working_dir": "."})
    if is_requested:
        monkeypatch.setenv("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "1")
    with connect_cluster("auto", local_cpus=None):
        assert bool(ray._private.worker._maybe_modify_runtime_env(None, True)) == is_requested


def test_a_client_address_is_refused(ray_init):
    with (
        pytest.raises(UserError, match="on a node"),
        connect_cluster("ray://head:10001", local_cpus=None),
    ):
        pass
    ray_init.assert_not_called()


def test_a_batch_that_keeps_killing_workers_stops_the_job(ruler_path, monkeypatch):
    monkeypatch.setattr(ray, "get", Mock(side_effect=[1 + MAX_RETRIES, 2 + MAX_RETRIES]))
    worker = Worker(
        model_name=str(ruler_path),
        fingerprint=find_model(ruler_path).fingerprint,
        extractor=EntityExtractor(),
        attempt_counter=Mock(),
        thread_count=sys.modules["torch"].get_num_threads(),
        use_gpu=False,
    )
    block = {"location": ["in.txt:9"], "texts": ['["张三"]']}
    assert "PER" in worker(block)["results"][0]
    assert "in.txt:9: the batch that starts here killed 6 workers" in worker(block)["error"][0]
