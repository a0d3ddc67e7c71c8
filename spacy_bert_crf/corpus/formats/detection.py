"""The table of formats, and detecting a file's format from its content."""

from spacy_bert_crf.corpus.formats import (
    bars,
    brat,
    columns,
    conll2012,
    docbin,
    inline,
    json_values,
    markup,
    parallel,
    parquet,
    standoff,
    table,
    webanno,
)
from spacy_bert_crf.corpus.source import Source
from spacy_bert_crf.util.messages import quote_value

# In the order of detection.
FORMATS = {
    "spacy": docbin,
    "parquet": parquet,
    "brat": brat,
    "json": json_values,
    "webanno": webanno,
    "conll2012": conll2012,
    "standoff": standoff,
    "table": table,
    "parallel": parallel,
    "bars": bars,
    "inline": inline,
    "markup": markup,
    "columns": columns,
}


def detect_format(source: Source) -> str | None:
    """Return the name of the format of `source`, or None if it is empty.

    Raises:
        UserError: If no format matches.
    """
    for name, module in FORMATS.items():
        if module.matches_source(source):
            return name
    if not source.sample:
        return None
    cause = f"found {quote_value(source.sample[0])}, which is in no known labelled format"
    if parallel.contains_only_tags(source):
        cause = "found tags and no words. Name the two files sentences.txt and tags.txt"
    elif any("\0" in line for line in source.sample):
        cause = "found NUL characters. If this is UTF-16 text, pass --encoding utf-16-le"
    raise source.create_error(
        source.lines.index(source.sample[0]) + 1,
        f"{cause}. Use tokens with tags (`北 B-LOC`), JSON or a table with spans, inline markup, "
        "brat or .spacy. For a table, pass its column names as --fields ROLE=NAME",
    )
