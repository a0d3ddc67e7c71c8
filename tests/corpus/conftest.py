import json
import logging

import pytest

from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.repairs import Repairs


@pytest.fixture(autouse=True)
def propagate_logs(monkeypatch):
    """An earlier CLI test may have detached the package's logger from `caplog`."""
    monkeypatch.setattr(logging.getLogger("spacy_bert_crf"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("spacy_bert_crf"), "handlers", [])


@pytest.fixture
def repairs():
    return Repairs()


@pytest.fixture
def write_file(tmp_path):
    """Write text, bytes or a list of JSON rows, and return the path."""

    def write_file(content, name="data.txt"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read_entities(write_file, repairs):
    """Read content or a path, and return each text with its entities as `words/LABEL`."""

    def read_entities(content, **options):
        path = write_file(content) if isinstance(content, str | bytes | list) else content
        return [
            (r.text, [f"{r.text[start:end]}/{label}" for start, end, label in r.entities])
            for r in read_records(path, repairs=repairs, **options)
        ]

    return read_entities


@pytest.fixture
def get_repair_lines(repairs):
    """The lines of the repairs whose description has these words."""
    return lambda words: [
        line
        for kind, locations in repairs.locations.items()
        if words in kind
        for _, line in locations
    ]
