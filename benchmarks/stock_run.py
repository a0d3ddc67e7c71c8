"""Stock spaCy's config, with its schedule fitted to a short run."""

from pathlib import Path

from thinc.api import Config

from benchmarks.peers import STOCK_CONFIG
from spacy_bert_crf.training.batcher import BATCH_TOKENS


def write_stock_config(path: Path, step_count: int) -> Path:
    """Write a config for a run of about `step_count` batches of our size.

    As published it warms up over 250 steps of 2,000 tokens, and a short run would end before that.
    """
    config = Config().from_disk(STOCK_CONFIG, interpolate=False)
    config["vars"] |= {"epochs": 1, "planned_steps": step_count, "planned_interval": step_count}
    config["corpora"]["train"]["max_length"] = 256
    training = config["training"]
    training |= {
        "accumulate_gradient": 1,
        "patience": 0,
        "max_steps": "${vars.planned_steps}",
        "eval_frequency": "${vars.planned_interval}",
        "batcher": {"@batchers": "spacy-bert-crf.Batcher.v1", "tokens": BATCH_TOKENS},
    }
    training["optimizer"]["learn_rate"] |= {
        "warmup_steps": max(1, step_count // 10),
        "total_steps": "${training.max_steps}",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    config.to_disk(path, interpolate=False)
    return path
