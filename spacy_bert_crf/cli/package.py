"""`spacy-bert-crf package`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def run_package(
    model: Annotated[Path, Argument(help="A trained pipeline's directory.")],
    output: Annotated[Path, Argument(help="The directory for the package.")],
    name: Annotated[str, Option(help="The package is named <lang>_<name>.")] = "ner_crf",
    version: Annotated[str, Option(help="auto: the time when the pipeline was saved.")] = "auto",
    code: Annotated[Path | None, Option(help="A Python file to include.")] = None,
) -> None:
    """Write a pipeline as an installable wheel."""
    from spacy_bert_crf.training.wheel import package_pipeline

    explicit_version = None if version in ("", "auto") else version
    wheel = package_pipeline(model, output, name=name, version=explicit_version, code=code)
    print(f"pip install {shlex.quote(str(wheel))}")
    print(f"Then load it by the name {wheel.parents[1].name.partition('-')[0]}")
