"""`tag_file`: tag a file, a directory, an archive or a stream, in order."""

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from spacy_bert_crf.io.listing import STDIN
from spacy_bert_crf.io.rows import Batch, TaggedRow, batch_rows
from spacy_bert_crf.io.source import Source, open_source
from spacy_bert_crf.io.writers.formats import FORMATS, select_format
from spacy_bert_crf.tagging.cluster import require_ray
from spacy_bert_crf.tagging.destination import Destination
from spacy_bert_crf.tagging.engine import Engine
from spacy_bert_crf.tagging.journal import Journal, open_journal
from spacy_bert_crf.tagging.masks import MaskExtractor
from spacy_bert_crf.tagging.pool import PoolOptions
from spacy_bert_crf.tagging.progress import Summary, add_locations, track_progress
from spacy_bert_crf.tagging.redaction import redact_rows
from spacy_bert_crf.tagging.saved import find_model
from spacy_bert_crf.tagging.tagger import EntityExtractor
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.fingerprint import compute_fingerprint
from spacy_bert_crf.util.loading import import_code

__all__ = ["tag_file"]

DEFAULT_SHARD_SIZE = 100_000


def tag_file(
    model: str | Path,
    input: str | Path,
    output: str | Path | None = None,
    *,
    format: str | None = None,
    threshold: float | None = None,
    input_format: str | None = None,
    text_column: str = "text",
    encoding: str | None = None,
    shard_size: int | None = None,
    resume: bool = False,
    gpu_id: int = -1,
    code: Path | None = None,
    ray: str | None = None,
    workers: int | None = None,
    cpus_per_worker: int | None = None,
) -> Summary:
    """Write one record for each record of `input`. An invalid one is written with its error.

    Args:
        model: A pipeline's directory or package name.
        input: A file, a directory, a zip archive, or `-` for standard input.
        output: A file, or a directory for shards. None is standard output.
        format: The output format. None infers it from `output`.
        threshold: The lowest confidence of an entity. For the format `redacted`, the lowest
            probability of a masked character.
        input_format: `text`, `jsonl`, `csv`, `excel` or `parquet`. None infers it.
        text_column: The field that has the text.
        encoding: The input's encoding. None detects it.
        shard_size: The number of records in each file of the output directory.
        resume: Whether to continue an unfinished job.
        gpu_id: The GPU to use, or -1. With `ray`, 0 gives each worker a GPU.
        code: A Python file that registers components.
        ray: A Ray cluster's address, or `local` to start one.
        workers: The number of Ray workers. None fills the cluster.
        cpus_per_worker: The CPUs of each Ray worker, 1 by default.

    Raises:
        UserError: If the job cannot complete. An earlier output is then unchanged.
    """
    counts = {"shard-size": shard_size, "workers": workers, "cpus-per-worker": cpus_per_worker}
    for name, count in counts.items():
        if count is not None and count < 1:
            raise UserError(f"--{name} must be 1 or more, got {count}")
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"--threshold must be in [0, 1], got {threshold}")
    destination = _create_destination(output, format, shard_size)
    is_redacted = destination.format == "redacted"
    source = open_source(Path(input), format=input_format, column=text_column, encoding=encoding)
    source = replace(source, is_confidential=is_redacted)
    if not destination.path and (resume or shard_size):
        raise UserError("--resume and --shard-size need --output")
    if source.is_stream and (resume or ray):
        raise UserError("--resume and --ray need a file or a directory: a stream is read only once")
    if ray and code:
        raise UserError("Ray's workers do not get --code: install a `spacy package --code` wheel")
    if ray:
        require_ray()
    elif workers or cpus_per_worker:
        raise UserError("--workers and --cpus-per-worker need --ray, such as --ray local")
    if code:
        import_code(code)
    extractor_class = MaskExtractor if is_redacted else EntityExtractor
    extractor = extractor_class(threshold, FORMATS[destination.format].needs_tokens)
    pool = PoolOptions(ray, workers, cpus_per_worker or 1, gpu_id >= 0) if ray else None
    engine = Engine(find_model(model), extractor, pool, gpu_id)
    summary, journal = Summary(), None
    with ExitStack() as stack:
        stack.enter_context(destination.claim(source, engine.model.directory, code))
        # Reading everything first makes an error in the last file stop the job at its start.
        row_count = None if source.is_stream else source.count_rows()
        if destination.path and not source.is_stream:
            options = (destination.format, destination.shard_size, threshold, gpu_id >= 0)
            fingerprints = _compute_fingerprints(source, engine, options, code)
            journal = stack.enter_context(
                open_journal(destination.path, fingerprints, resume=resume)
            )
        batches = stack.enter_context(closing(_tag_source(source, engine, journal, summary)))
        is_quiet = not destination.path and sys.stdout.isatty()
        rows: Iterator[TaggedRow] = stack.enter_context(
            closing(track_progress(batches, summary, row_count=row_count, is_quiet=is_quiet))
        )
        if is_redacted:
            rows = redact_rows(rows, text_column)
        destination.write_rows(add_locations(rows) if source.is_collection else rows)
    return summary


def _create_destination(
    output: str | Path | None, format: str | None, shard_size: int | None
) -> Destination:
    path = None if output is None or Path(output) == STDIN else Path(output)
    if path and (path.is_dir() or str(output).endswith(("/", "\\"))):
        shard_size = shard_size or DEFAULT_SHARD_SIZE
    format = select_format(format, path, is_terminal=sys.stdout.isatty())
    return Destination(path and path.resolve(), format, shard_size)


def _compute_fingerprints(
    source: Source, engine: Engine, options: tuple[object, ...], code: Path | None
) -> dict[str, str]:
    """They depend on content alone, so a copied or touched file still resumes."""
    files = source.files.values()
    members = [(file.path.suffix, file.member) for file in files]
    return {
        "input": compute_fingerprint(*dict.fromkeys(file.disk_path for file in files), members),
        "model": engine.model.fingerprint,
        "code": compute_fingerprint(code),
        "options": repr((*options, source.format, source.column, source.encoding)),
        "package version": version("spacy-bert-crf"),
    }


def _tag_source(
    source: Source, engine: Engine, journal: Journal | None, summary: Summary
) -> Generator[Batch]:
    """Yield each batch with its results: from the journal while it has them, then from `engine`."""
    batches = batch_rows(source.read_rows(), engine.get_batch_size(source))
    for results, rows in zip(journal.read_batches() if journal else (), batches):
        summary.resumed += len(rows)
        yield rows, results
    first_index = journal.resumed_count if journal else 0
    with closing(engine.tag_batches(source, batches, first_index)) as tagged_batches:
        for rows, results in tagged_batches:
            if journal:
                journal.append_batch(results)
            yield rows, results
