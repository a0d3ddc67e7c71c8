"""The `check` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli import read_options as options


def run_check(
    train: Annotated[Path, Argument(help="Labelled data that convert can read.")],
    dev: Annotated[Path | None, Argument()] = None,
    test: Annotated[Path | None, Argument()] = None,
    lang: Annotated[str, Option(help="The text's language code.")] = "zh",
    format: options.Format = "",
    encoding: options.Encoding = "",
    tag_names: options.TagNames = "",
    fields: options.Fields = "",
    offsets: options.Offsets = "",
    keep_empty: options.KeepEmpty = False,
    transformer: Annotated[
        str | None, Option(help="List the characters that this encoder's vocabulary lacks.")
    ] = None,
) -> None:
    """Show a corpus's labels, lengths, leaks and conflicts."""
    from spacy_bert_crf.corpus.check import check_files

    report = check_files(
        train,
        dev,
        test,
        lang=lang,
        transformer=transformer,
        **options.parse_read_options(format, encoding, tag_names, fields, offsets, keep_empty),
    )
    print(report)
