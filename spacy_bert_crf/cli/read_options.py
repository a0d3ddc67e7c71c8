"""The options with which `convert`, `check` and `fetch` read labeled data."""

from typing import Annotated, Any

from typer import Option

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import quote_value

Format = Annotated[str, Option(help="Such as columns, json, table or markup. Default: detected.")]
Encoding = Annotated[str, Option(help="Such as gb18030. Default: detected.")]
TagNames = Annotated[str, Option(help="The names of integer tags, in order: O,B-PER,I-PER.")]
Fields = Annotated[
    str,
    Option(
        help="Keys or columns that are not recognized: text=body,spans=regions. The roles are "
        "text, tokens, tags, sentence, spans, start, end, range, label and mention."
    ),
]
Offsets = Annotated[
    str,
    Option(
        help="inclusive or exclusive ends, a unit such as characters, tokens or utf-16, or both: "
        "tokens,inclusive. Default: inferred."
    ),
]
KeepEmpty = Annotated[
    bool, Option("--keep-empty", help="Keep texts that appear never to have been annotated.")
]


def parse_read_options(
    format: str, encoding: str, tag_names: str, fields: str, offsets: str, keep_empty: bool
) -> dict[str, Any]:
    """Return the keyword arguments of `read_records` for these option values."""
    pairs = [item.split("=", 1) for item in split_list(fields)]
    if any(len(pair) < 2 for pair in pairs):
        raise UserError(f"--fields is {quote_value(fields)}: write ROLE=NAME, as in text=body")
    return {
        "format": format or None,
        "encoding": encoding or None,
        "tag_names": split_list(tag_names),
        "fields": {role.strip(): name.strip() for role, name in pairs},
        "offsets": offsets,
        "keep_empty": keep_empty,
    }


def split_list(value: str) -> list[str]:
    """Return the comma-separated items of `value`."""
    return [item.strip() for item in value.replace("，", ",").split(",") if item.strip()]
