"""The `spacy_cli` entry point, which makes `spacy project run` use `workflow.resolve_project`.

Weasel has no extension points, so importing this module wraps three of its functions. A project
that does not run this package gets Weasel's own results.
"""

import sys
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from weasel.cli import run
from weasel.util import config, parse_config_overrides, split_command, substitute_project_variables

from spacy_bert_crf.training.workflow import Project, resolve_project, uses_this_package
from spacy_bert_crf.util.errors import UserError

_argument_lists: dict[str, list[str]] = {}


class _Overrides(dict):
    """Weasel's overrides, with their text: Weasel parses JSON, so version 1.10 becomes 1.1."""

    def __init__(self, args: list[str]) -> None:
        super().__init__(parse_config_overrides(list(args)))
        options = {key: value for key, value in pairwise(args) if not value.startswith("--")}
        options |= dict(arg.split("=", 1) for arg in args if "=" in arg)
        self.text = {key: options[f"--{key}"] for key in self if f"--{key}" in options}


def _substitute_variables(project: Project, overrides: Mapping[str, Any]) -> Project:
    if not uses_this_package(project):
        return substitute_project_variables(project, overrides)
    overrides = {**overrides, **getattr(overrides, "text", {})}
    try:
        for key, value in overrides.items():
            # Weasel reads an option without a value as true.
            if value is True and isinstance(project.get("vars", {}).get(key[5:]), str):
                raise UserError(f"--{key} needs a value")
        project, argument_lists = resolve_project(project, overrides, substitute_project_variables)
    except UserError as error:
        sys.exit(f"error: {error}")
    _argument_lists.update(argument_lists)
    return project


def _split_command(command: str) -> list[str]:
    return list(_argument_lists.get(command) or split_command(command))


config.substitute_project_variables = _substitute_variables
run.parse_config_overrides = _Overrides
run.split_command = _split_command
