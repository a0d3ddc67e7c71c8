"""The size limits of the lattice. It has a cell, of about 20 bytes, for each row and tag."""

from collections.abc import Iterator

from spacy.tokens import Doc

from spacy_bert_crf.schemes.extensions import get_text_length
from spacy_bert_crf.schemes.scheme import Scheme
from spacy_bert_crf.util.batching import split_by_budget
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import UNSPACED_LANGUAGES

# The transition matrix grows with the square of the label count.
MAX_LABELS = 1000
MAX_BATCH_CELLS = 1 << 20
MAX_DOC_CELLS = 1 << 28


def split_batch(docs: list[Doc], scheme: Scheme) -> Iterator[list[Doc]]:
    """Yield consecutive lists of `docs` within `MAX_BATCH_CELLS`. A larger Doc is alone.

    Raises:
        UserError: If a Doc exceeds `MAX_DOC_CELLS`.
    """
    row_cells = scheme.depth * len(scheme)
    is_unspaced = bool(docs) and docs[0].lang_ in UNSPACED_LANGUAGES
    lengths = list(map(get_text_length if is_unspaced else len, docs))
    if (length := max(lengths, default=0)) > (limit := MAX_DOC_CELLS // row_cells):
        unit = "characters" if is_unspaced else "tokens"
        raise UserError(
            f"with {len(scheme.labels)} labels, a Doc can have up to {limit:,} {unit}, "
            f"got {length:,}: split the text, for example into paragraphs"
        )
    for batch in split_by_budget(lengths, MAX_BATCH_CELLS // row_cells):
        yield docs[batch]
