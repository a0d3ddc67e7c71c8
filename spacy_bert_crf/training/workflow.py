"""Verbatim substitution of the variables of `project.yml`.

Weasel pastes each value into JSON text and then splits the command line, so a backslash, `$`,
quotation mark or space corrupts it, and it accepts any variable name. Here Weasel interpolates
placeholders, which are replaced by the values after the command line has been split.
"""

import re
import shlex
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from spacy_bert_crf.util.errors import UserError

type Project = dict[str, Any]

_COMMAND_PREFIX = "python -m spacy_bert_crf "
_PLACEHOLDER = re.compile(r"__VALUE_(\d+)__")
# An empty override of one of these keeps the value in project.yml.
_REQUIRED_VARIABLES = {"dataset", "config", "epochs", "gpu_id", "systems", "model", "name"}


def uses_this_package(project: Project) -> bool:
    """Return whether any script of `project`, a parsed `project.yml`, runs this package."""
    commands = project.get("commands", [])
    return any(line.startswith(_COMMAND_PREFIX) for c in commands for line in c.get("script", []))


def resolve_project(
    project: Project,
    overrides: Mapping[str, Any],
    interpolate: Callable[[Project, dict[str, Any]], Project],
) -> tuple[Project, dict[str, list[str]]]:
    """Substitute the variables of `project`.

    Args:
        project: A parsed `project.yml`.
        overrides: Values by dotted name, such as `vars.train`.
        interpolate: Weasel's `substitute_project_variables`.

    Returns:
        The interpolated project, and the argument list of each script line that runs this package.

    Raises:
        UserError: An override names no variable of `project`.
    """
    _validate_overrides(project, overrides)
    values: list[str] = []
    argument_lists: dict[str, list[str]] = {}

    def create_placeholder(value: Any) -> Any:
        if not isinstance(value, str) or "${vars." in value or "${env." in value:
            return value
        values.append(value)
        return f"__VALUE_{len(values) - 1}__"

    def restore_values(node: Any) -> Any:
        match node:
            case dict():
                return {key: restore_values(child) for key, child in node.items()}
            case list():
                return list(map(restore_values, node))
            case str() if node.startswith(_COMMAND_PREFIX):
                arguments = restore_values(_split_command(node))
                argument_lists[shlex.join(arguments)] = arguments
                return shlex.join(arguments)
            case str():
                return _PLACEHOLDER.sub(lambda match: values[int(match[1])], node)
        return node

    variables = {key: create_placeholder(value) for key, value in project.get("vars", {}).items()}
    placeholders = {
        key: create_placeholder(value)
        for key, value in overrides.items()
        if value != "" or key.removeprefix("vars.") not in _REQUIRED_VARIABLES
    }
    return restore_values(interpolate(project | {"vars": variables}, placeholders)), argument_lists


def _validate_overrides(project: Project, overrides: Mapping[str, Any]) -> None:
    valid_keys = [f"{section}.{n}" for section in ("vars", "env") for n in project.get(section, {})]
    for key in overrides:
        if ".".join(key.split(".")[:2]) not in valid_keys:
            nearest = get_close_matches(key.lower(), valid_keys, n=1, cutoff=0)
            raise UserError(
                f"--{key} is not a variable of project.yml. The nearest is --{''.join(nearest)}. "
                f"Valid names: {', '.join(project.get('vars', {}))}"
            )


def _split_command(line: str) -> list[str]:
    """Quotation marks group and backslashes are literal, on every platform."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return list(lexer)
