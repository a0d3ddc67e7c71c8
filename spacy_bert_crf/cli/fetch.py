"""The `fetch` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli import read_options as options
from spacy_bert_crf.corpus.datasets import DATASETS


def run_fetch(
    output: Annotated[Path, Argument(help="The directory for train, dev and test.spacy.")],
    dataset: Annotated[str, Option(help=f"One of sample, {', '.join(DATASETS)}.")] = "sample",
    data_dir: Annotated[
        str, Option(help="Contains a directory for each dataset. Missing files are downloaded.")
    ] = "data",
    train: Annotated[str, Option(help="Your own data, instead of a dataset.")] = "",
    dev: Annotated[str, Option(help="Default: split from train.")] = "",
    test: Annotated[str, Option(help="Default: split from train.")] = "",
    lang: Annotated[str, Option(help="The text's language code.")] = "auto",
    format: options.Format = "",
    encoding: options.Encoding = "",
    tag_names: options.TagNames = "",
    fields: options.Fields = "",
    offsets: options.Offsets = "",
    keep_empty: options.KeepEmpty = False,
) -> None:
    """Prepare train, dev and test from your files or a corpus."""
    from spacy_bert_crf.corpus.fetch import fetch_corpus

    files = {"train": train, "dev": dev, "test": test}
    summary = fetch_corpus(
        output,
        dataset=dataset or "sample",
        data_dir=Path(data_dir or "data").expanduser(),
        files={split: Path(name).expanduser() for split, name in files.items() if name},
        lang=None if lang in ("", "auto") else lang,
        **options.parse_read_options(format, encoding, tag_names, fields, offsets, keep_empty),
    )
    sizes = ", ".join(f"{split} {count:,}" for split, count in summary["sentences"].items())
    print(f"{output}: {sizes}; language {summary['lang']}")
