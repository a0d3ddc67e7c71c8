"""Listing the labeled files at a path, and pairing text files with their annotation files."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spacy_bert_crf.corpus.formats import docbin, markup, parallel, parquet
from spacy_bert_crf.corpus.source import ReadOptions, Source
from spacy_bert_crf.io.listing import InputFile, find_archive, list_input_files
from spacy_bert_crf.io.table import WORKBOOK_SUFFIXES, read_workbook
from spacy_bert_crf.util.errors import UserError

_DOCUMENTATION = re.compile(r"(readme|licen[cs]e)(\..*)?|.*\.(md|conf|ini|db)|corpus\.json")
# The suffixes of a text file and of its standoff file: CCKS 2017, brat, BioNLP.
_STANDOFF_SUFFIXES = [(".txtoriginal.txt", ".txt"), (".txt", ".ann"), (".txt", ".a1")]
# Words in the names of sentence files, and of their tag files.
_TEXT_WORDS = ["sentences", "sents", "words", "tokens", "texts", "text", "source", "src", "in"]
_TAG_WORDS = ["tags", "tag", "labels", "label", "target", "tgt", "out", "bio", "ner"]


def list_labeled_files(path: Path) -> list[InputFile]:
    """Return the files at or under `path`. A single file is followed by its possible pairs."""
    files = list_input_files(path)
    if [file.path for file in files] == [path]:
        reverse_suffixes = [pair[::-1] for pair in _STANDOFF_SUFFIXES]
        candidates = _replace_suffixes(path, _STANDOFF_SUFFIXES + reverse_suffixes)
        candidates += _replace_words(path, _TEXT_WORDS, _TAG_WORDS)
        for candidate in candidates + _replace_words(path, _TAG_WORDS, _TEXT_WORDS):
            with suppress(UserError, OSError):
                files += [] if candidate.is_dir() else list_input_files(candidate)
    return files


def list_input_paths(path: Path) -> list[Path]:
    """Return the paths that no output may overlap: `path` or its archive, and its symlinks."""
    links = filter(Path.is_symlink, path.rglob("*"))
    return [path if path.exists() else find_archive(path) or path, *links]


def iterate_sources(path: Path, options: ReadOptions) -> Iterator[Source]:
    """Yield each file to read, with its annotation file, keeping no reference to it afterwards."""
    files = list_labeled_files(path)
    sources = {file.path: Source(str(file.path), file.read_bytes, options) for file in files}
    is_single_file = path in sources
    for name in [n for n in sources if n != path and _DOCUMENTATION.fullmatch(n.name.lower())]:
        sources.pop(name).record_repair(0, "files that contain no data skipped")
    _pair_sources(sources, is_single_file)
    paired = {s.annotation_file.name for s in sources.values() if s.annotation_file}
    standoff_directories = {name.parent for name in sources if _is_standoff_name(name)}
    names = [name for name in sources if str(name) not in paired]
    if is_single_file:
        names = [n for n in names if n == path or sources[n].annotation_file is sources[path]]
    for name in names:
        source = sources.pop(name)
        if not source.annotation_file and not is_single_file:
            if name.suffix.lower() == ".txt" and name.parent in standoff_directories:
                source.record_repair(0, "texts with no annotation file skipped")
                continue
            if len(names) > 1:
                source.record_repair(0, "files read as one corpus")
        yield from _split_sheets(source) if name.suffix.lower() in WORKBOOK_SUFFIXES else [source]


def _pair_sources(sources: dict[Path, Source], is_single_file: bool) -> None:
    for name, source in sources.items():
        for candidate in _replace_suffixes(name, _STANDOFF_SUFFIXES):
            # YEDDA's `.ann` files contain the text too.
            if candidate in sources and not markup.is_yedda(sources[candidate]):
                source.annotation_file = source.annotation_file or sources[candidate]
        for candidate in _replace_words(name, _TEXT_WORDS, _TAG_WORDS):
            if candidate in sources and _is_tag_file(sources[candidate]):
                source.annotation_file = source.annotation_file or sources[candidate]
    if len(sources) == 2 and not is_single_file and not any(map(_is_standoff_name, sources)):
        text_file, tag_file = sorted(sources.values(), key=_is_tag_file)
        if _is_tag_file(tag_file) and not _is_tag_file(text_file):
            text_file.annotation_file = tag_file


def _is_standoff_name(name: Path) -> bool:
    return name.name.lower().endswith((".ann", ".a1", ".txtoriginal.txt"))


def _is_tag_file(source: Source) -> bool:
    is_workbook = source.name.lower().endswith(WORKBOOK_SUFFIXES)
    is_binary = is_workbook or docbin.matches_source(source) or parquet.matches_source(source)
    return not is_binary and parallel.contains_only_tags(source)


def _replace_suffixes(path: Path, pairs: list[tuple[str, str]]) -> list[Path]:
    return [
        path.with_name(path.name[: -len(old)] + (new.upper() if path.suffix.isupper() else new))
        for old, new in pairs
        if path.name.lower().endswith(old)
    ]


def _replace_words(path: Path, old_words: list[str], new_words: list[str]) -> list[Path]:
    parts = re.split("([._-])", path.name)
    return [
        path.with_name("".join([*parts[:index], word, *parts[index + 1 :]]))
        for index, part in enumerate(parts)
        if part in old_words
        for word in new_words
    ]


def _split_sheets(workbook: Source) -> Iterator[Source]:
    """Yield each sheet as a CSV file that has one item of `lines` for each row."""
    for table in read_workbook(workbook.data, workbook.name, lambda cells: False):
        rows = list(table.rows)
        is_single_column = not any(cell for row in rows for cell in row.cells[1:])
        sheet = Source(table.name, bytes, workbook.options)
        sheet.lines = [""] * rows[-1].line
        for row in rows:
            csv.writer(buffer := io.StringIO()).writerow(row.cells)
            line = "".join(row.cells) if is_single_column else buffer.getvalue()[:-2]
            sheet.lines[row.line - 1] = line
        yield sheet
