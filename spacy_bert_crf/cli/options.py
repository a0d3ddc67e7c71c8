"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def _import_code(code: Path | None) -> Path | None:
    if code is not None:
        from spacy_bert_crf.util.loading import import_code

        import_code(code)
    return code


Data = Annotated[Path, Argument(help="Labeled data, in any format that convert reads.")]
GpuId = Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")]
Format = Annotated[str | None, Option(help="The data's format, as for convert.")]
Encoding = Annotated[str | None, Option(help="The data's encoding, as for convert.")]
Raw = Annotated[str, Option(metavar="PATH", help="Unlabeled text, in any format that tag reads.")]
RawFormat = Annotated[str | None, Option(help="text, jsonl, csv, excel or parquet.")]
RawColumn = Annotated[str, Option(help="The field of --raw that holds the text.")]
RawEncoding = Annotated[str | None, Option(help="The encoding of --raw, such as big5.")]
Code = Annotated[
    Path | None, Option(help="A Python file that registers your components.", callback=_import_code)
]
