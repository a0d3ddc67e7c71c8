"""The command line. Command modules import the library inside their function, to start fast."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from spacy_bert_crf.util.errors import UserError

# Command name: (module of this package, function). The module may define `CONTEXT`, which holds
# the command's `context_settings`.
COMMANDS = {
    "init": ("init", "run_init"),
    "fetch": ("fetch", "run_fetch"),
    "convert": ("convert", "run_convert"),
    "check": ("check", "run_check"),
    "train": ("train", "run_train"),
    "import": ("import_checkpoint", "run_import"),
    "systems": ("systems", "run_systems"),
    "evaluate": ("evaluate", "run_evaluate"),
    "compare": ("compare", "run_compare"),
    "optimize": ("optimize", "run_optimize"),
    "distill": ("distill", "run_distill"),
    "package": ("package", "run_package"),
    "tag": ("tag", "run_tag"),
    "serve": ("serve", "run_serve"),
}


class _CommandGroup(TyperGroup):
    """Sends log records and user errors to stderr, under `main` and `CliRunner` alike."""

    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):
            # Its encoding may lack Chinese, as in a pipe on Windows.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with _log_to_stderr():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer exits silently.
        except (UserError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise typer.Exit(1) from error


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger = logging.getLogger("spacy_bert_crf")
    handlers, level, propagate = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


app = typer.Typer(
    cls=_CommandGroup,
    help="Named-entity recognition for spaCy with BERT, a BiLSTM and a CRF.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(version("spacy-bert-crf"))
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


for _name, (_module_name, _function_name) in COMMANDS.items():
    _module = import_module(f"{__name__}.{_module_name}")
    _settings = getattr(_module, "CONTEXT", None)
    app.command(_name, context_settings=_settings)(getattr(_module, _function_name))


def main() -> None:
    """Run the command line."""
    app(prog_name="spacy-bert-crf")
