import json
import multiprocessing
import os
import signal

import pytest

from spacy_bert_crf.corpus.write import create_blank_pipeline
from spacy_bert_crf.tagging.job import tag_file
from tests.tagging import probe  # noqa: F401

PATTERNS = {"张三": "PER", "北京市": "LOC", "New York": "LOC"}


def save_ruler(path, lang):
    nlp = create_blank_pipeline(lang)
    nlp.config["nlp"]["batch_size"] = 8
    patterns = [{"pattern": text, "label": label} for text, label in PATTERNS.items()]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.add_pipe("tagging_probe")
    nlp.to_disk(path)
    return path


@pytest.fixture(scope="session")
def ruler_path(tmp_path_factory):
    return save_ruler(tmp_path_factory.mktemp("zh"), "zh")


@pytest.fixture(scope="session")
def english_ruler_path(tmp_path_factory):
    return save_ruler(tmp_path_factory.mktemp("xx"), "xx")


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def tag_to_records(ruler_path, tmp_path):
    """Tag a path to JSONL and return the records."""

    def tag_to_records(path, **options):
        output = tmp_path / "tagged.jsonl"
        tag_file(ruler_path, path, output, **options)
        return [json.loads(line) for line in output.read_text("utf-8").splitlines()]

    return tag_to_records


@pytest.fixture
def run_until_killed(tmp_path):
    """Run a job in a process that gets SIGKILL at the next text that contains 亡."""

    def run_job(args, options):
        os.environ["PROBE_DIR"] = str(tmp_path)
        tag_file(*args, **options)

    def run_until_killed(*args, **options):
        process = multiprocessing.get_context("fork").Process(target=run_job, args=(args, options))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL

    return run_until_killed
