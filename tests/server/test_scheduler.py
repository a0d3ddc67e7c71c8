from contextlib import ExitStack, contextmanager
from threading import Thread

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.server.queue import TEXT_OVERHEAD, QueueFullError
from spacy_bert_crf.server.scheduler import Scheduler


@contextmanager
def run_scheduler(scheduler):
    thread = Thread(target=scheduler.run_until_stopped)
    thread.start()
    try:
        yield
    finally:
        scheduler.request_stop()
        thread.join()


def collect_batches(requests, batch_characters):
    """Queue all `requests` before the first batch, check their results and return the batches."""
    batches = []
    scheduler = Scheduler(lambda texts: batches.append(texts) or texts, Limits(), batch_characters)
    with ExitStack() as stack:
        futures = [stack.enter_context(scheduler.submit_texts(texts)) for texts in requests]
        with run_scheduler(scheduler):
            assert [future.result(60) for future in futures] == requests
    assert not any(queue.job_count or queue.character_count for queue in scheduler.queues)
    return batches


TEXTS = st.builds(str.__mul__, st.sampled_from("abc"), st.sampled_from([0, 1, 30, 900, 11_000]))


@settings(max_examples=50)
@given(st.lists(st.lists(TEXTS, min_size=1, max_size=4), max_size=6), st.integers(1, 3000))
def test_each_text_is_tagged_once_in_a_bounded_batch(requests, budget):
    batches = collect_batches(requests, budget)
    assert sorted(sum(batches, [])) == sorted(sum(requests, []))
    for batch in batches:
        assert len(batch) == 1 or sum(len(text) + TEXT_OVERHEAD for text in batch) <= budget


def test_requests_share_batches_in_round_robin_order():
    batches = collect_batches([list("abcd"), ["x"], ["y"]], 4 * (1 + TEXT_OVERHEAD))
    assert batches == [list("axyb"), list("cd")]


def test_size_classes_take_turns():
    batches = collect_batches([["a" * 20_000], ["b" * 20_000], ["x"], ["y"], ["z"]], 1)
    assert [batch[0][0] for batch in batches] == list("xaybz")


def test_large_requests_cannot_fill_the_queue_of_small_ones():
    scheduler = Scheduler(list, Limits(max_queued_characters=15_000), 100)
    with scheduler.submit_texts(["a" * 20_000]), scheduler.submit_texts(["a"]):
        with pytest.raises(QueueFullError, match="15000"), scheduler.submit_texts(["a" * 11_000]):
            pass
        assert [queue.job_count for queue in scheduler.queues] == [1, 0, 1]


def test_no_size_class_starves_under_constant_load(monkeypatch):
    def tag_texts(texts):
        """Take 100 steps for the large text and 5 for any other, whose client sends again."""
        is_large = texts == [large_text]
        for _ in range(100 if is_large else 5):
            scheduler.preempt_batch()
            steps.append(len(texts[0]))
        if is_large:
            scheduler.request_stop()
        else:
            stack.enter_context(scheduler.submit_texts(texts))
        return texts

    steps, large_text = [], "a" * 20_000
    monkeypatch.setattr("spacy_bert_crf.server.scheduler.perf_counter", lambda: len(steps))
    scheduler = Scheduler(tag_texts, Limits(), 1)
    with ExitStack() as stack:
        for text in (large_text, "b" * 2000, "c"):
            stack.enter_context(scheduler.submit_texts([text]))
        scheduler.run_until_stopped()
    assert min(map(steps.count, (1, 2000, 20_000))) >= 0.15 * len(steps)
