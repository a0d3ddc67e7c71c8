"""The corpus reader for `spacy train`, and Records as spaCy's Examples."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_bert_crf.corpus.docs import annotate_reference, get_token_offsets
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.segments import split_record
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.messages import format_location

Augmenter = Callable[[Language, Example], Iterable[Example]]


def build_reader(
    path: str | None, max_length: int = 0, limit: int = 0, augmenter: Augmenter | None = None
) -> Callable[[Language], Iterable[Example]]:
    """Return a corpus reader for any format that `convert` reads.

    Args:
        path: A labeled file, directory or zip archive.
        max_length: Texts with more tokens are split outside entities. 0 disables splitting.
        limit: The maximum number of examples. 0 reads all.
        augmenter: Maps each example to the examples to train on.
    """

    @cache
    def load_records(lang: str) -> list[Record]:
        if not path:
            raise UserError(
                "training needs both --paths.train FILE and --paths.dev FILE. To split one file, "
                "run `spacy-bert-crf fetch DIR --train FILE`, then pass --corpus DIR"
            )
        return read_records(path, lang=lang)

    def generate_examples(nlp: Language) -> Iterator[Example]:
        examples = to_examples(nlp, load_records(nlp.lang or "xx"), max_length=max_length)
        for example in islice(examples, limit if limit > 0 else None):
            yield from augmenter(nlp, example) if augmenter else [example]

    return generate_examples


def to_examples(
    nlp: Language, records: Iterable[Record], *, max_length: int = 0
) -> Iterator[Example]:
    """Pair each text, as `nlp` tokenizes it, with a reference that has its exact gold entities.

    Args:
        nlp: The pipeline whose tokenizer is used.
        records: The corpus. If any record is nested, every reference has `spans["sc"]`.
        max_length: Texts with more tokens are split outside entities. 0 disables splitting.
    """
    records = list(records)
    is_nested = any(record.is_nested for record in records)
    for record in records:
        for segment, doc in _tokenize_segments(nlp, record, max_length):
            if len(segment.text) > nlp.max_length:
                raise UserError(
                    f"{format_location(record.file, record.line)}: one text has "
                    f"{len(segment.text):,} characters, and nlp.max_length is {nlp.max_length:,}. "
                    "Split it into sentences or documents"
                )
            reference = annotate_reference(doc, segment, is_nested_corpus=is_nested)
            yield Example(nlp.make_doc(segment.text), reference)


def _tokenize_segments(nlp: Language, record: Record, max_length: int) -> list[tuple[Record, Doc]]:
    doc = nlp.tokenizer(record.text)
    if not 0 < max_length < len(doc):
        return [(record, doc)]
    segments = split_record(record, get_token_offsets(doc)[0], max_length)
    return [(segment, nlp.tokenizer(segment.text)) for segment in segments]
