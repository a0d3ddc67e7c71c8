"""Atomic replacement of files and directories, with their permissions preserved."""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def replace_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block succeeds.

    A symbolic link is written through. Hold `claim_output` around this.
    """
    path = path.resolve()
    with _create_staging_directory(path) as staging_directory:
        temporary_path = staging_directory / path.name
        yield temporary_path
        _finalize(temporary_path, path)
        temporary_path.replace(path)


@contextmanager
def replace_directory(path: Path) -> Iterator[Path]:
    """Yield an empty directory that replaces `path` if the block succeeds.

    Linux exchanges the two atomically. Elsewhere the old directory is renamed first, and if the
    process dies between the two renames, `recover_directory` restores it.
    """
    path = path.resolve()
    recover_directory(path)
    backup = get_sibling_path(path, "old")
    shutil.rmtree(backup, ignore_errors=True)
    with _create_staging_directory(path) as staging_directory:
        temporary_path = staging_directory / path.name
        temporary_path.mkdir()
        yield temporary_path
        for entry in [*sorted(temporary_path.rglob("*"), reverse=True), temporary_path]:
            _finalize(entry, path / entry.relative_to(temporary_path))
        if not _exchange_paths(temporary_path, path):
            if path.exists():
                path.rename(backup)
            temporary_path.rename(path)
            shutil.rmtree(backup, ignore_errors=True)


def recover_directory(path: Path) -> None:
    """Restore the directory `path` if a process died while replacing it."""
    if not path.exists() and (backup := get_sibling_path(path.resolve(), "old")).exists():
        backup.rename(path.resolve())


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically with `text` in UTF-8."""
    with replace_file(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    """Replace `path` atomically with `value` as indented JSON."""
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2) + "\n")


def get_sibling_path(path: Path, suffix: str) -> Path:
    """Return the hidden path `.<name>.<suffix>` in the directory of `path`."""
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def _create_staging_directory(path: Path) -> Iterator[Path]:
    """Only the owner can enter it, so the successor of a private file is never readable."""
    directory = get_sibling_path(path, "partial")
    shutil.rmtree(directory, ignore_errors=True)
    # On Windows, mode 0o700 sets an ACL that the finished output would inherit.
    directory.mkdir(mode=0o700 if os.name == "posix" else 0o777, parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _finalize(new_path: Path, old_path: Path) -> None:
    """Flush `new_path` to disk, and give it the owner, group and mode of `old_path`."""
    if new_path.is_file() and os.access(new_path, os.W_OK):
        with new_path.open("rb+") as file:
            os.fsync(file.fileno())
    if old_path.exists() and old_path.is_dir() == new_path.is_dir():
        if os.name == "posix":
            status = old_path.stat()
            with suppress(PermissionError):
                os.chown(new_path, -1, status.st_gid)
                os.chown(new_path, status.st_uid, -1)
        shutil.copymode(old_path, new_path)


def _exchange_paths(first: Path, second: Path) -> bool:
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    arguments = (_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    return rename is not None and rename(*arguments) == 0
