"""Tagging on Ray Data: one task reads batches, and a pool of actors tags them in order."""

import json
import logging
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any

from spacy_bert_crf.io.rows import Result, batch_rows, get_texts
from spacy_bert_crf.io.source import Source
from spacy_bert_crf.tagging.cluster import connect_cluster
from spacy_bert_crf.tagging.saved import SavedModel
from spacy_bert_crf.tagging.tagger import EntityExtractor
from spacy_bert_crf.tagging.worker import Block, Worker
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import format_location


@dataclass(frozen=True)
class PoolOptions:
    """The cluster and the size of the actor pool.

    Attributes:
        address: A cluster's address, or `local` to start one.
        worker_count: The number of workers. None fills the cluster.
        cpus_per_worker: The CPUs, and so torch threads, of each worker.
        use_gpu: Whether each worker has one GPU.
    """

    address: str
    worker_count: int | None = None
    cpus_per_worker: int = 1
    use_gpu: bool = False

    def get_worker_count(self, resources: dict[str, float]) -> int:
        """Return the pool size. A running cluster may scale up to a requested size."""
        capacity = int(resources.get("CPU", 0) // self.cpus_per_worker)
        if self.use_gpu:
            capacity = min(capacity, int(resources.get("GPU", 0)))
        can_scale = self.worker_count and self.address != "local"
        if capacity < (self.worker_count or 1) and not can_scale:
            raise UserError(
                f"Ray has resources for {capacity} workers with {self.cpus_per_worker} CPUs"
                f"{' and a GPU' if self.use_gpu else ''} each: lower --workers or --cpus-per-worker"
            )
        return self.worker_count or capacity


def tag_on_ray(
    pool: PoolOptions,
    model: SavedModel,
    extractor: EntityExtractor,
    source: Source,
    first_index: int,
) -> Generator[list[Result]]:
    """Yield the results of each batch of `source` from `first_index` on."""
    local_cpus = pool.cpus_per_worker * pool.worker_count if pool.worker_count else None
    with ExitStack() as stack, connect_cluster(pool.address, local_cpus=local_cpus):
        import ray
        from ray.data.exceptions import ExecutionTimeoutError, SystemException

        ray_logger = logging.getLogger("ray.data")
        stack.callback(ray_logger.setLevel, ray_logger.level)
        ray_logger.setLevel(logging.CRITICAL)
        worker_count = pool.get_worker_count(ray.cluster_resources())
        # The input is read on the driver's node, so no other node needs access to it.
        driver_node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        dataset: Any = ray.data.from_items([0])
        _configure_context(dataset.context)
        dataset = dataset.map_batches(
            _dispatch_batches,
            fn_args=(source, model.batch_size, first_index),
            batch_size=None,
            num_cpus=0,
            label_selector=driver_node,
        ).map_batches(
            Worker,
            fn_constructor_kwargs={
                "model_name": model.name,
                "fingerprint": model.fingerprint,
                "extractor": extractor,
                "attempt_counter": _start_attempt_counter(driver_node),
                "thread_count": pool.cpus_per_worker,
                "use_gpu": pool.use_gpu,
            },
            batch_size=1,  # One row is a whole batch.
            compute=ray.data.ActorPoolStrategy(size=worker_count, max_tasks_in_flight_per_actor=2),
            num_cpus=pool.cpus_per_worker,
            num_gpus=int(pool.use_gpu),
        )
        try:
            for row in dataset.iter_rows():
                if "error" in row:
                    raise UserError(row["error"])
                yield [Result(*result) for result in json.loads(row["results"])]
        except (ray.exceptions.RayError, ExecutionTimeoutError, SystemException) as error:
            cause = "\n".join(str(error).strip().splitlines()[-2:])
            raise UserError(
                f"the Ray job failed: {cause}\nEvery node needs this package, and each worker "
                "memory for the model. With --output, finished batches are kept for --resume"
            ) from error


def _dispatch_batches(
    _: Block, source: Source, batch_size: int, first_index: int
) -> Iterator[Block]:
    for rows in islice(batch_rows(source.read_rows(), batch_size), first_index, None):
        location = format_location(rows[0].file, rows[0].line)
        yield {"location": [location], "texts": [json.dumps(get_texts(rows))]}


def _start_attempt_counter(label_selector: dict[str, str]) -> Any:
    import ray

    # A local class is pickled by value, so its process does not import spaCy.
    class AttemptCounter:
        def __init__(self) -> None:
            self.counts: dict[str, int] = {}

        def increment(self, key: str) -> int:
            self.counts[key] = self.counts.get(key, 0) + 1
            return self.counts[key]

    return ray.remote(AttemptCounter).options(num_cpus=0, label_selector=label_selector).remote()


def _configure_context(context: Any) -> None:
    context.execution_options.preserve_order = True
    # Ray would otherwise merge batches into blocks of 128 MB, each for one worker.
    context.target_max_block_size = context.target_min_block_size = 1
    context.max_consecutive_actor_init_deaths = 2
    context.enable_progress_bars = context.print_on_execution_start = False
