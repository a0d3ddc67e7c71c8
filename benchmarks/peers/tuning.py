"""Exporting a peer, and finding its fastest settings on this machine."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.peers import PEERS
from benchmarks.worker import Worker
from spacy_bert_crf.util.files import replace_directory
from spacy_bert_crf.util.fingerprint import compute_fingerprint

DEFAULT_CACHE = Path(__file__).parents[2] / "build" / "benchmarks"
BATCH_TOKEN_COUNTS = (256, 768, 2048)


def export_peer(name: str, transformer: str, cache: Path) -> Path:
    """Return the peer's model, exported once for each encoder and version of its library."""
    peer = PEERS[name]
    directory = cache / f"{name}-{compute_fingerprint(transformer, version(peer.library))[:12]}"
    if not directory.exists():
        with replace_directory(directory) as temporary_directory:
            Worker(f"{peer.module}:export_model", transformer, temporary_directory).close()
    return directory


def tune_peer(name: str, directory: Path, trial_texts: dict[str, list[str]]) -> dict[str, Any]:
    """Return the fastest variant on sentences, and its fastest batch size for each workload.

    The trial processes are discarded, so that slower settings do not count in peak memory.
    """
    peer = PEERS[name]

    def time_variant(variant: str) -> float:
        with Worker(f"{peer.module}:Tagger", directory, variant) as worker:
            arguments = ("tag_texts", trial_texts["sentences"], BATCH_TOKEN_COUNTS[0])
            return min(worker.time_method(*arguments)[1] for _ in range(2))

    variant = min(peer.variants, key=time_variant) if len(peer.variants) > 1 else peer.variants[0]
    with Worker(f"{peer.module}:Tagger", directory, variant) as worker:
        worker.call_method("tag_texts", trial_texts["sentences"], BATCH_TOKEN_COUNTS[-1])
        batch_tokens = {
            workload: min(
                (worker.time_method("tag_texts", texts, size)[1], size)
                for size in BATCH_TOKEN_COUNTS
            )[1]
            for workload, texts in trial_texts.items()
        }
    return {"variant": variant, "batch_tokens": batch_tokens}
