"""The manifest of a corpus directory: the fingerprint of its inputs and its files' checksums."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus.discovery import list_labeled_files
from spacy_bert_crf.corpus.splits import SPLITS
from spacy_bert_crf.util.files import write_json
from spacy_bert_crf.util.fingerprint import compute_fingerprint
from spacy_bert_crf.util.outputs import OutputKind

SUMMARY_FILE_NAME = "corpus.json"
_MANIFEST_FILE_NAME = ".stamp.json"
_OUTPUT_NAMES = (*(f"{split}.spacy" for split in SPLITS), SUMMARY_FILE_NAME)


def fingerprint_inputs(paths: dict[str, Path], options: dict[str, Any]) -> str:
    """Return the fingerprint of the package version, `options`, and the files of each split."""
    contents = {
        split: [
            (f.path.name, compute_fingerprint(f.read_bytes())) for f in list_labeled_files(path)
        ]
        for split, path in paths.items()
    }
    return compute_fingerprint(version("spacy-bert-crf"), options, contents)


def is_up_to_date(directory: Path, fingerprint: str) -> bool:
    """Return whether `directory` was built from inputs with `fingerprint`, and is unmodified."""
    try:
        manifest = json.loads((directory / _MANIFEST_FILE_NAME).read_bytes())
        return bool(manifest == _build_manifest(directory, fingerprint))
    except OSError, ValueError:
        return False


def write_manifest(directory: Path, fingerprint: str) -> None:
    """Write the manifest of `directory`, whose other files are complete."""
    write_json(directory / _MANIFEST_FILE_NAME, _build_manifest(directory, fingerprint))


def _build_manifest(directory: Path, fingerprint: str) -> dict[str, Any]:
    checksums = {n: compute_fingerprint((directory / n).read_bytes()) for n in _OUTPUT_NAMES}
    return {"inputs": fingerprint, "outputs": checksums}


def _is_corpus_entry(path: Path) -> bool:
    match json.loads(path.with_name(_MANIFEST_FILE_NAME).read_bytes()):
        case {"inputs": str(), "outputs": dict(checksums)}:
            if path.name in checksums:
                return bool(checksums[path.name] == compute_fingerprint(path.read_bytes()))
            return path.name == _MANIFEST_FILE_NAME
    return False


CORPUS_OUTPUT = OutputKind("a corpus as `fetch` wrote it", _is_corpus_entry, is_directory=True)
