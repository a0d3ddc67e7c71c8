"""Writing records as a `.spacy` file."""

from collections.abc import Sequence
from pathlib import Path

import spacy
from spacy.language import Language

from spacy_bert_crf.corpus.docs import annotate_reference
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.io.docbin import EntityDocBin
from spacy_bert_crf.schemes.record import LOCATION, Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_file
from spacy_bert_crf.util.messages import escape_control_characters, quote_value


def create_blank_pipeline(lang: str) -> Language:
    """Return an empty pipeline that has the tokenizer of the shipped configs."""
    tokenizer = {"@tokenizers": "spacy-bert-crf.Tokenizer.v1"}
    try:
        return spacy.blank(lang, config={"nlp": {"tokenizer": tokenizer}})
    except ImportError as error:
        raise UserError(
            f"cannot tokenize the language {quote_value(lang)}: {error}\n"
            "Set --lang to a spaCy language code such as zh or en, or to xx for any language"
        ) from None


def write_records(
    records: Sequence[Record],
    path: Path,
    nlp: Language,
    repairs: Repairs,
    *,
    store_locations: bool = False,
) -> None:
    """Replace `path` atomically with a DocBin of `records`.

    Args:
        records: The corpus. If any record is nested, every Doc has `spans["sc"]`.
        path: The `.spacy` file.
        nlp: The pipeline whose tokenizer is used.
        repairs: Receives each entity boundary that is inside a token.
        store_locations: Store each record's file name and line, for evaluation reports.
    """
    docs, is_nested = EntityDocBin(), any(record.is_nested for record in records)
    for record in records:
        tokenized = nlp.tokenizer(record.text)
        doc = annotate_reference(tokenized, record, is_nested_corpus=is_nested)
        for _ in range(len(doc) - len(tokenized)):
            repairs.add("entity boundaries inside a token, kept as gold", record.file, record.line)
        if store_locations:
            file_name = escape_control_characters(Path(record.file).name)
            doc.user_data[LOCATION] = (file_name, record.line)
        docs.add(doc)
    with replace_file(path) as temporary_path:
        docs.to_disk(temporary_path)
