"""The inference thread: it loads the pipeline and runs the scheduler."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from spacy.language import Language

from spacy_bert_crf.io.rows import Result
from spacy_bert_crf.models.shim import TorchShim
from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.server.metrics import ServerMetrics
from spacy_bert_crf.server.scheduler import Scheduler
from spacy_bert_crf.tagging.tagger import tag_batch
from spacy_bert_crf.util.loading import get_model_nodes

# Large enough for full throughput, and small enough to bound the wait for a running batch.
CPU_BATCH_CHARACTERS, GPU_BATCH_CHARACTERS = 2048, 16384
_WARM_UP_TEXTS = ["张三在北京工作。", "Ada Lovelace lived in London in 1843."]


class Engine(NamedTuple):
    """A running scheduler, its metrics and its pipeline's language code."""

    scheduler: Scheduler
    metrics: ServerMetrics
    lang: str


@contextmanager
def start_engine(
    load: Callable[[], Language], limits: Limits, batch_characters: int = CPU_BATCH_CHARACTERS
) -> Iterator[Engine]:
    """Run a scheduler in a new thread for the duration of the block.

    Args:
        load: Returns the pipeline. It is called in the inference thread, because the current GPU
            and OpenMP's workers belong to a thread.
        limits: The queue limits.
        batch_characters: The size of a batch.
    """
    metrics = ServerMetrics()

    def tag_texts(texts: list[str]) -> list[Result]:
        metrics.record_batch(texts)
        return tag_batch(nlp, texts)

    scheduler = Scheduler(tag_texts, limits, batch_characters)
    metrics.track_queues(scheduler.queues)
    with ThreadPoolExecutor(1, "inference") as executor:
        nlp = executor.submit(load).result()
        executor.submit(tag_batch, nlp, _WARM_UP_TEXTS).result()
        _add_preemption_hooks(nlp, scheduler)
        task = executor.submit(scheduler.run_until_stopped)
        try:
            yield Engine(scheduler, metrics, nlp.lang or "xx")
        finally:
            scheduler.request_stop()
        task.result()


def _add_preemption_hooks(nlp: Language, scheduler: Scheduler) -> None:
    """Let smaller requests run before each pass that a long text makes through a network.

    Only `TorchShim` is reentrant: Thinc's own shim would re-enable dropout for the outer call.
    Deeper modules are excluded because they may run under autocast.
    """
    shims = {shim for node in get_model_nodes(nlp) for shim in node.shims}
    for shim in shims:
        if isinstance(shim, TorchShim):
            for module in (shim.module, *shim.module.children()):
                module.register_forward_pre_hook(lambda *_: scheduler.preempt_batch())
