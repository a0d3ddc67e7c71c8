"""The files at a path: a file, a directory, a zip archive, its members, or standard input."""

import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import escape_control_characters

STDIN = Path("-")
# Bytes in a file that is loaded whole, or in all members of an archive.
MAX_FILE_SIZE = 2 << 30

# "~$" starts the lock file of an open Office document.
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX", "__pycache__")


@dataclass(frozen=True)
class InputFile:
    """A file on disk, a member of a zip archive, or standard input.

    Attributes:
        path: The path as the user would write it: `corpus.zip/train.txt` for a member.
        disk_path: The absolute path of the file or of its archive, or `STDIN`.
        member: The name inside the archive, or None.
    """

    path: Path
    disk_path: Path
    member: str | None = None

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        """Yield a binary stream. An error in an archive is raised as `UserError`."""
        if self.member is None:
            is_stdin = self.disk_path == STDIN
            target = sys.stdin.fileno() if is_stdin else self.disk_path
            with open(target, "rb", closefd=not is_stdin) as stream:
                yield stream
            return
        archive = _open_archive(self.disk_path)
        info = archive.getinfo(self.member)
        try:
            # `zipfile` does not bound the memory that its other codecs use.
            if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or info.flag_bits & 0x61:
                raise BadZipFile("encrypted, or compressed by a method other than deflate")
            with archive.open(info) as member_stream:
                yield cast(io.BufferedIOBase, member_stream)
        except (BadZipFile, zlib.error, EOFError, OSError, UnicodeDecodeError) as error:
            message = f"{self.disk_path}: cannot unpack {self.member} ({error}). Unzip it first"
            raise UserError(escape_control_characters(message)) from None

    def read_bytes(self) -> bytes:
        """Return the contents, or raise `UserError` if they exceed `MAX_FILE_SIZE`."""
        if self.disk_path != STDIN:
            _validate_size(self.path, self.disk_path.stat().st_size)
        with self.open() as stream:
            return b"".join(iter(lambda: stream.read(1 << 20), b""))


def list_input_files(path: Path, *, expand_archives: bool = True) -> list[InputFile]:
    """Return the files at or under `path` in name order, without hidden ones.

    Args:
        path: A file, a directory, a zip archive, a path inside an archive, or `STDIN`.
        expand_archives: Whether an archive in a directory is replaced by its members.

    Raises:
        UserError: If `path` does not exist or an archive is corrupt.
    """
    if path == STDIN:
        return [InputFile(path, path)]
    if path.is_dir():
        paths = sorted(p for p in path.rglob("*") if not _is_hidden(p.relative_to(path)))
        return [f for p in paths if p.is_file() for f in _list_members(p, expand_archives)]
    if path.exists():
        return _list_members(path, True)
    members = _list_members(parent, True) if (parent := find_archive(path)) else []
    if not (files := [file for file in members if file.path.is_relative_to(path)]):
        raise UserError(f"{path}: no such file or directory. Check the path")
    return files


def find_archive(path: Path) -> Path | None:
    """Return the file that is a parent of `path`, as `corpus.zip` is of `corpus.zip/train.txt`."""
    return next(filter(Path.is_file, path.parents), None)


def _is_hidden(path: PurePath) -> bool:
    return any(part.startswith(_HIDDEN_PREFIXES) for part in path.parts)


def _list_members(path: Path, expand_archive: bool) -> list[InputFile]:
    disk_path = path.absolute()
    if not expand_archive or path.suffix.lower() != ".zip":
        return [InputFile(path, disk_path)]
    return [
        InputFile(path / name.lstrip("/"), disk_path, name)
        for name in sorted(set(_open_archive(disk_path).namelist()))
        if name.rpartition("/")[2] and not _is_hidden(PurePath(name))
    ]


def _open_archive(path: Path) -> ZipFile:
    status = path.stat()
    return _open_archive_version(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _open_archive_version(path: Path, version: tuple[int, ...]) -> ZipFile:
    """Cached, since parsing the index once for each member would take quadratic time."""
    try:
        archive = ZipFile(path)
    except (BadZipFile, ValueError, NotImplementedError) as error:
        raise UserError(f"{path}: the zip archive is damaged ({error}). Replace it") from None
    _validate_size(path, sum(member.file_size for member in archive.infolist()))
    return archive


def _validate_size(path: Path, size: int) -> None:
    if size > MAX_FILE_SIZE:
        raise UserError(
            f"{path}: has {size:,} bytes, over the limit of {MAX_FILE_SIZE:,}. "
            "Split it into several files in one directory"
        )
