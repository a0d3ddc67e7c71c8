"""Parquet files, such as those of Hugging Face datasets."""

import json
from dataclasses import replace
from typing import Any

from spacy_bert_crf.corpus.formats.records import read_rows
from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.io.listing import MAX_FILE_SIZE
from spacy_bert_crf.schemes.record import Record


def matches_source(source: Source) -> bool:
    """Return whether `source` has Parquet's signature."""
    return source.data[:4] == b"PAR1" and b"\0" in source.data


def read_source(source: Source) -> list[Record]:
    """Return the records of `source`. A row's index stands for its line."""
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(source.data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_FILE_SIZE:
            raise ValueError(f"it unpacks to over {MAX_FILE_SIZE:,} bytes")
        rows = file.read().to_pylist()
        metadata = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise source.create_error(0, f"cannot be read as Parquet ({error})") from None
    if not source.options.tag_names:
        source.options = replace(source.options, tag_names=_find_tag_names(source, metadata))
    return read_rows(source, list(enumerate(rows, 1)))


def _find_tag_names(source: Source, metadata: Any) -> list[str]:
    match metadata:
        case {"info": {"features": dict(features)}}:
            match source.options.fields.find_item(features, "tags")[1]:
                case {"feature": {"names": list(names)}} | [{"names": list(names)}]:
                    return list(map(str, names))
    return []
