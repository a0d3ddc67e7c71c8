"""A short text is answered in the middle of a long one, and neither result changes."""

from contextlib import ExitStack
from pathlib import Path

import pytest
import spacy

from spacy_bert_crf.server.engine import start_engine
from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.tagging.tagger import tag_batch
from tests import tiny

INT8_PIPELINE = Path(__file__).parents[1] / "released/format_1/pipelines/int8"


@pytest.mark.parametrize(("is_int8", "vocabulary_size"), [(False, 30_000), (True, 0)])
def test_short_texts_preempt_a_long_one(trained_path, is_int8, vocabulary_size, monkeypatch):
    # A constant clock disables the time limit of preemption, so that every hook preempts.
    monkeypatch.setattr("spacy_bert_crf.server.scheduler.perf_counter", lambda: 0.0)
    nlp = spacy.load(INT8_PIPELINE if is_int8 else trained_path)
    # A large vocabulary makes `tag_batch` free the new words of each batch, such as these.
    for index in range(vocabulary_size):
        nlp.vocab[f"word{index}"]
    long_text = "".join(row["text"] for row in tiny.generate_sentences(1500, 7)) + "甲乙丙丁"
    short_text = "张三在北京。戊己"
    short_results = []

    def submit_short_text(previous=None):
        if previous is not None:
            short_results.append(previous.result())
        if not long_future.done():
            future = stack.enter_context(engine.scheduler.submit_texts([short_text]))
            future.add_done_callback(submit_short_text)

    with ExitStack() as stack, start_engine(lambda: nlp, Limits()) as engine:
        long_future = stack.enter_context(engine.scheduler.submit_texts([long_text]))
        submit_short_text()
        long_result = long_future.result(120)
    assert len(long_text) > 10_000
    assert len(short_results) >= len(long_text) // 4096
    assert long_result == tag_batch(nlp, [long_text]) and long_result[0].ents
    expected = tag_batch(nlp, [short_text])
    assert expected[0].ents and all(result == expected for result in short_results)
