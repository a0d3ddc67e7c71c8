"""The guard and the lock that every command applies to its output paths."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import get_sibling_path, recover_directory

type InputPaths = Iterable[str | Path | None]

# File managers create these in any directory that they display.
_IGNORED_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class OutputKind:
    """What a command writes to a path.

    Attributes:
        description: A noun phrase for messages, such as "a pipeline".
        is_replaceable: Whether an existing non-empty file, or an entry of an existing directory,
            is an earlier output of this kind. An `OSError` or `ValueError` counts as false.
        is_directory: Whether the output is a directory that is replaced whole.
    """

    description: str
    is_replaceable: Callable[[Path], bool]
    is_directory: bool = False


def validate_output_path(output: Path, kind: OutputKind, inputs: InputPaths = ()) -> None:
    """Raise `UserError` if writing `output` would change an input or destroy a foreign file.

    Args:
        output: The file or directory to be replaced.
        kind: What is written there.
        inputs: The command's inputs and other outputs. Paths that do not exist are compared by
            name.
    """
    for path in map(Path, filter(None, inputs)):
        if paths_overlap(output, path):
            raise UserError(f"output {output} overlaps {path}: choose an output path outside it")
    if not output.exists():
        return
    if not (output.is_dir() if kind.is_directory else output.is_file()):
        expected = "a directory" if kind.is_directory else "a regular file"
        raise UserError(f"output {output} exists and is not {expected}: choose another path")
    if kind.is_directory:
        for entry in sorted(output.iterdir()):
            if entry.name not in _IGNORED_NAMES and not _is_replaceable(entry, kind):
                raise UserError(
                    f"output {output} contains {entry.name!r}, which is not part of "
                    f"{kind.description} and would be deleted: move it, or choose another path"
                )
    elif output.stat().st_size and not _is_replaceable(output, kind):
        raise UserError(
            f"output {output} exists and is not {kind.description}: delete it, or choose "
            "another path"
        )


@contextmanager
def claim_output(output: Path, kind: OutputKind, inputs: InputPaths = ()) -> Iterator[None]:
    """Apply `validate_output_path`, and hold the lock of `output` for the block."""
    inputs = list(inputs)
    # Before the lock, whose file must not be created inside an input directory.
    validate_output_path(output, kind, inputs)
    with lock_output(output):
        recover_directory(output)
        validate_output_path(output, kind, inputs)
        yield


@contextmanager
def lock_output(output: Path) -> Iterator[None]:
    """Hold the lock of `output`, or raise `UserError` at once if another writer has it."""
    path = get_sibling_path(output.resolve(), "lock")
    try:
        lock = FileLock(path, blocking=False).acquire()
    except Timeout:
        raise UserError(
            f"output {output} is being written by another process: wait, or choose another path"
        ) from None
    with lock:
        try:
            yield
        finally:
            # filelock retries if it has locked an unlinked file. Windows refuses the unlink.
            with suppress(OSError):
                path.unlink()


def paths_overlap(first: Path, second: Path) -> bool:
    """Return whether either path is, or is inside, the other, under any link or letter case."""
    first, second = first.resolve(), second.resolve()
    return _contains_path(first, second) or _contains_path(second, first)


def _contains_path(outer: Path, inner: Path) -> bool:
    if not outer.exists():
        return inner.is_relative_to(outer)
    return any(path.exists() and path.samefile(outer) for path in (inner, *inner.parents))


def _is_replaceable(path: Path, kind: OutputKind) -> bool:
    try:
        return kind.is_replaceable(path)
    except OSError, ValueError:
        return False
