"""`spacy-bert-crf train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from spacy_bert_crf.cli.options import GpuId
from spacy_bert_crf.util.errors import UserError

CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}
Transformer = Annotated[
    str, Option(help="A Hugging Face name or a directory. auto: the language's BERT.")
]
Epochs = Annotated[
    float, Option(min=0, help="Epochs, or more to reach min_steps. 0: the config's value.")
]


def run_train(
    context: Context,
    config: Annotated[Path, Argument(help="A spaCy config, such as configs/bert_bilstm_crf.cfg.")],
    output: Annotated[Path, Option("--output", "-o", help="The directory for model-best.")],
    resume: Annotated[
        bool, Option("--resume", help="Fail if the run in OUTPUT had different inputs.")
    ] = False,
    corpus: Annotated[
        Path | None, Option(help="A directory from fetch, for the paths and the language.")
    ] = None,
    transformer: Transformer = "auto",
    epochs: Epochs = 0,
    code: Annotated[Path | None, Option(help="A Python file that registers functions.")] = None,
    gpu_id: GpuId = -1,
) -> None:
    """Train a pipeline. Takes spaCy's overrides, such as --paths.train FILE."""
    from spacy_bert_crf.training.checkpoint import LAST_DIRECTORY
    from spacy_bert_crf.training.state import TrainingState
    from spacy_bert_crf.training.train import train_pipeline

    overrides = prepare_training(context, transformer, epochs)
    model = train_pipeline(
        config, output, overrides=overrides, corpus=corpus, code=code, resume=resume, gpu_id=gpu_id
    )
    if state := TrainingState.from_disk(output / LAST_DIRECTORY):
        print(f"{model}: step {state.best_step}, dev score {100 * (state.best_score or 0):.2f}")


def prepare_training(context: Context, transformer: str, epochs: float) -> dict[str, Any]:
    """Configure this process's allocator for training, and return the config overrides."""
    from spacy.cli._util import parse_config_overrides

    from spacy_bert_crf.util.memory import keep_freed_memory

    keep_freed_memory()
    for arg in context.args:
        if arg.startswith("--") and "." not in arg.partition("=")[0]:
            raise UserError(f"no option {arg}: see --help. Overrides look like --system.seed 5")
    overrides = parse_config_overrides(context.args)
    if transformer not in ("", "auto"):
        overrides["vars.transformer"] = transformer
    if epochs:
        overrides["vars.epochs"] = int(epochs) if epochs == int(epochs) else epochs
    return overrides
