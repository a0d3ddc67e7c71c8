"""`spacy-bert-crf init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument


def run_init(directory: Annotated[Path, Argument(help="A new or existing directory.")]) -> None:
    """Create a project: the workflow, the configs and the sample."""
    from spacy_bert_crf.training.project import init_project

    init_project(directory)
    print(f"Next: cd {shlex.quote(str(directory))} && spacy project run all")
