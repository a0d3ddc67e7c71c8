"""Pipelines saved by version 0.4.0 open with the results that it gave."""

import json
from pathlib import Path

import pytest
import spacy

FIXTURES = Path(__file__).parent / "format_2"
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPECTED["pipelines"])
def test_pipeline_gives_same_nested_entities(name):
    # int8 rounding differs between CPUs.
    tolerance = 0.02 if name == "int8" else 1e-3
    nlp = spacy.load(FIXTURES / "pipelines" / name)
    for text, expected in zip(EXPECTED["texts"], EXPECTED["pipelines"][name], strict=True):
        doc = nlp(text)
        spans = doc.spans["sc"]
        assert [[s.start_char, s.end_char, s.label_] for s in spans] == [e[:3] for e in expected]
        confidences = [span._.confidence for span in spans]
        assert confidences == pytest.approx([e[3] for e in expected], abs=tolerance)
