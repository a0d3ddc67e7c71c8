"""The `tag` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

INVALID_RECORDS_EXIT_CODE = 3


def run_tag(
    model: Annotated[str, Argument(help="A pipeline's directory or package name.")],
    input: Annotated[
        str,
        Argument(help="A text, JSONL, CSV, Excel or Parquet file; a directory; or -."),
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", help="A file, or DIRECTORY/ for shards. Default: stdout."),
    ] = None,
    format: Annotated[
        str | None,
        Option(
            help="jsonl, parquet, spacy, bio, doccano, label-studio, view or redacted. "
            "Default: by suffix."
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            help="Drop entities with a lower confidence. With --format redacted, mask every "
            "character whose probability of being in an entity is this or more (default 0.01)."
        ),
    ] = None,
    input_format: Annotated[
        str | None, Option(help="text, jsonl, csv, excel or parquet. Default: by suffix.")
    ] = None,
    text_column: Annotated[str, Option(help="The column or field that holds the text.")] = "text",
    encoding: Annotated[str | None, Option(help="The input's encoding. Default: detected.")] = None,
    shard_size: Annotated[
        int | None, Option(help="Write a directory of shards with this many records each.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue an unfinished job.")] = False,
    gpu_id: Annotated[
        int, Option(help="The GPU to use, or -1. With --ray, 0 gives each worker a GPU.")
    ] = -1,
    code: Annotated[
        Path | None, Option(help="A Python file that registers your components. Not with --ray.")
    ] = None,
    ray: Annotated[
        str | None, Option(help="Run on the Ray cluster at this address, or start one: local.")
    ] = None,
    workers: Annotated[int | None, Option(help="Ray workers. Default: as many as fit.")] = None,
    cpus_per_worker: Annotated[
        int | None, Option(help="CPUs, and so threads, of each Ray worker. Default: 1.")
    ] = None,
) -> None:
    """Find the entities in a file, a directory or standard input.

    Exits with 3 if it finished but some records were invalid: each is written with its error.
    """
    from spacy_bert_crf.tagging.job import tag_file

    summary = tag_file(
        model,
        input,
        output,
        format=format,
        threshold=threshold,
        input_format=input_format,
        text_column=text_column,
        encoding=encoding,
        shard_size=shard_size,
        resume=resume,
        gpu_id=gpu_id,
        code=code,
        ray=ray,
        workers=workers,
        cpus_per_worker=cpus_per_worker,
    )
    typer.echo(summary, err=True)
    if summary.bad:
        raise typer.Exit(INVALID_RECORDS_EXIT_CODE)
