"""A rule-based component whose progress the tests control."""

import re
import threading
import time

from spacy.language import Language

from spacy_bert_crf.schemes.documents import set_nested_spans
from spacy_bert_crf.schemes.entity import Entity, select_outermost
from spacy_bert_crf.schemes.extensions import set_confidence

TERMS = {
    "𠮷田": ("PER", 0.95),
    "北京大学": ("ORG", 0.9),
    "北京": ("LOC", 0.4),
    "大学生": ("<b>ROLE</b>", 0.6),
}


class GatedTagger:
    """Tags `TERMS`. It blocks while `gate` is clear, and raises on a text that starts with `!`."""

    def __init__(self):
        self.gate, self.is_blocked = threading.Event(), False
        self.gate.set()
        self.texts = []

    def __call__(self, doc):
        self.is_blocked = not self.gate.is_set()
        self.gate.wait()
        self.texts.append(doc.text)
        if doc.text.startswith("!"):
            raise (MemoryError if doc.text.startswith("!!") else ValueError)(doc.text)
        entities = {
            Entity(*match.span(), label): confidence
            for term, (label, confidence) in TERMS.items()
            for match in re.finditer(term, doc.text)
        }
        doc.ents = [doc.char_span(*entity) for entity in select_outermost(entities)]
        set_nested_spans(doc, [doc.char_span(*entity) for entity in entities])
        for entity, confidence in entities.items():
            set_confidence(doc.char_span(*entity), confidence)
        return doc


@Language.factory("gated_tagger")
class GatedComponent:
    def __init__(self, nlp, name):
        self.tagger = GatedTagger()

    def __call__(self, doc):
        return self.tagger(doc)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"condition is still false after {timeout} seconds"
        time.sleep(0.005)
