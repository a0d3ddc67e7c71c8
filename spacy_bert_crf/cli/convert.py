"""The `convert` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli import read_options as options


def run_convert(
    input: Annotated[Path, Argument(help="A labelled file, directory or zip archive.")],
    output: Annotated[Path, Argument(help="The .spacy file to write.")],
    lang: Annotated[str | None, Option(help="Such as zh. Default: detected.")] = None,
    format: options.Format = "",
    encoding: options.Encoding = "",
    tag_names: options.TagNames = "",
    fields: options.Fields = "",
    offsets: options.Offsets = "",
    keep_empty: options.KeepEmpty = False,
    partial: Annotated[
        bool, Option("--partial", help="The file marks only some of its entities.")
    ] = False,
    only_labels: Annotated[
        str, Option(help="The file marks only these labels, and those fully: PER,LOC.")
    ] = "",
) -> None:
    """Convert labelled data to a .spacy file."""
    from spacy_bert_crf.corpus.convert import convert_file, format_counts

    records = convert_file(
        input,
        output,
        lang=lang,
        partial=partial,
        only_labels=options.split_list(only_labels),
        **options.parse_read_options(format, encoding, tag_names, fields, offsets, keep_empty),
    )
    print(f"{output}: {format_counts(records)}")
