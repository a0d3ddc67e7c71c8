"""spaCy's own `.spacy` files."""

import zlib

from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError

_MAX_UNPACKED_SIZE = 8 << 30
_CHUNK_SIZE = 1 << 16


def matches_source(source: Source) -> bool:
    """Return whether `source` has the suffix or the zlib header of a `.spacy` file."""
    return source.name.lower().endswith(".spacy") or source.data[:2] == b"\x78\x9c"


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`."""
    from spacy_bert_crf.corpus.formats.docbin_arrays import unpack_records  # imports spaCy

    data = source.data
    try:
        _validate_size(data)
        records = list(unpack_records(source))
    except UserError:
        raise
    except Exception as error:  # spaCy trusts the file, so corruption raises any exception
        raise source.create_error(
            0, f"cannot be read as a .spacy file ({error}). Convert or copy it again"
        ) from error
    if records and all(map(_is_unannotated, records)):
        raise source.create_error(
            0, "no Doc has any entity annotation. Set `doc.ents` before saving"
        )
    return records


def _is_unannotated(record: Record) -> bool:
    is_unknown = record.unknown == ((0, len(record.text)),)
    return is_unknown and not (record.entities or record.complete_labels)


def _validate_size(data: bytes) -> None:
    stream, size = zlib.decompressobj(), 0
    for start in range(0, len(data), _CHUNK_SIZE):
        size += len(stream.decompress(data[start : start + _CHUNK_SIZE]))
        if size > _MAX_UNPACKED_SIZE:
            raise ValueError(f"it unpacks to over {_MAX_UNPACKED_SIZE >> 30} GiB")
