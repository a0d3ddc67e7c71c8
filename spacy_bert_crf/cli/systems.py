"""`spacy-bert-crf systems`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from spacy_bert_crf.cli.options import GpuId
from spacy_bert_crf.cli.train import CONTEXT as CONTEXT
from spacy_bert_crf.cli.train import Epochs, Transformer, prepare_training


def run_systems(
    context: Context,
    names: Annotated[str, Argument(help='Configs, the baseline first: "bert_crf hmm".')],
    corpus: Annotated[Path, Option(help="A directory from fetch.")],
    output: Annotated[Path, Option("--output", "-o", help="The directory for the runs.")],
    configs: Annotated[Path, Option(help="The directory of the configs.")] = Path("configs"),
    transformer: Transformer = "auto",
    epochs: Epochs = 0,
    gpu_id: GpuId = -1,
) -> None:
    """Train several systems and compare them on test. Takes spaCy's overrides."""
    from spacy_bert_crf.cli.printout import format_comparison_table
    from spacy_bert_crf.training.systems import compare_systems

    # The extra arguments start with the remaining names if they were not quoted.
    while context.args and not context.args[0].startswith("-"):
        names += f" {context.args.pop(0)}"
    paths = [configs / f"{name}.cfg" for name in names.replace(",", " ").split()]
    overrides = prepare_training(context, transformer, epochs)
    rows = compare_systems(paths, corpus, output, overrides=overrides, gpu_id=gpu_id)
    print(format_comparison_table(rows))
