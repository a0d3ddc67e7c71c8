"""Content hashes that decide whether an output is up to date."""

import hashlib
import json
from pathlib import Path


def compute_fingerprint(*inputs: object) -> str:
    """Return the SHA-256 hex digest of `inputs`.

    Saved training runs store the result, so the encoding of `str` and `Path` must not change.

    Args:
        inputs: A `Path` contributes the contents of its file, or of every file under its
            directory, and nothing if it does not exist. `bytes` and `str` contribute themselves.
            Any other value contributes its JSON, with `repr` for types that JSON lacks.
    """
    digest = hashlib.sha256()
    for value in inputs:
        match value:
            case Path():
                for file in filter(Path.is_file, [value, *sorted(value.rglob("*"))]):
                    with file.open("rb") as stream:
                        digest.update(hashlib.file_digest(stream, "sha256").digest())
            case bytes():
                digest.update(value)
            case str():
                digest.update(value.encode())
            case _:
                digest.update(json.dumps([value], sort_keys=True, default=repr).encode())
    return digest.hexdigest()
