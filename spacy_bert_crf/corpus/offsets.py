"""From texts with offsets to records. Every format that has offsets ends here."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from spacy_bert_crf.corpus.annotations import SpanAnnotation, build_record, validate_text
from spacy_bert_crf.corpus.conventions import UNITS, AnnotatedText, convert_spans
from spacy_bert_crf.corpus.inference import infer_convention, is_inside_word, is_valid_span
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.corpus.spacing import remove_word_spaces
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.messages import quote_value

# A document is kept if at most one span in this many is invalid.
_SPANS_PER_INVALID_SPAN = 20
# Characters on each side of an invalid span that become unknown.
_UNKNOWN_MARGIN = 10


def build_span_records(source: Source, rows: list[AnnotatedText]) -> list[Record]:
    """Return the records of the valid `rows`, which are all the rows of `source`."""
    groups = defaultdict(list)
    for row in rows:
        if row.spans:
            groups[row.convention].append(row)
    conventions = {}
    for default, group in groups.items():
        unit, is_inclusive = infer_convention(group, default._replace(**source.options.offsets))
        if is_inclusive is None:
            raise source.create_error(group[0].line, _describe_ambiguity(group[0], unit))
        conventions[default] = (unit, is_inclusive)
    records = []
    for row in rows:
        with source.catch_row_error(row.line):
            validate_text(row.text)
            unit, is_inclusive = conventions.get(row.convention, ("characters", False))
            records.append(_build_row_record(source, row, unit, is_inclusive))
    return records


def _build_row_record(source: Source, row: AnnotatedText, unit: str, is_inclusive: bool) -> Record:
    text, spans = row.text, convert_spans(row, unit, is_inclusive)
    unknown = [(0, len(text))] if row.partial else []
    invalid = [index for index, span in enumerate(spans) if not is_valid_span(text, span)]
    if invalid and all(span.mention for span in spans):
        # Mentions verify a convention for this row alone.
        for candidate in product(UNITS, (is_inclusive, not is_inclusive)):
            converted = convert_spans(row, *candidate)
            if all(is_valid_span(text, span) for span in converted):
                (unit, is_inclusive), spans, invalid = candidate, converted, []
                break
    if len(invalid) * _SPANS_PER_INVALID_SPAN > len(spans):
        given, span = row.spans[invalid[0]], spans[invalid[0]]
        raise RowError(_describe_mismatch(text, given, span), given.line)
    for start, end, _, line, _ in (spans[index] for index in invalid):
        source.record_repair(line, "spans that do not match their text, left unlabeled")
        start, end = max(start - _UNKNOWN_MARGIN, 0), min(end + _UNKNOWN_MARGIN, len(text))
        unknown += [(start, end)] if start < end else []
    if invalid:
        spans = [span for span in spans if is_valid_span(text, span)]
    was_inclusive = bool(row.convention.is_inclusive)
    is_plain = unit == "characters" or unit == row.convention.unit == "tokens"
    is_reinterpreted = is_inclusive != was_inclusive or not is_plain
    if is_reinterpreted and spans != convert_spans(row, "characters", was_inclusive):
        ends = "inclusive" if is_inclusive else "exclusive"
        source.record_repair(row.line, f"texts read with --offsets {unit},{ends}")
    if row.mentions:
        spans = [*spans, *_locate_mentions(source, row)]
    if unit == "tokens" and row.token_ranges is None and not unknown:
        text, spans = remove_word_spaces(text, spans)
    return build_record(source, row.line, text, spans, unknown)


def _locate_mentions(source: Source, row: AnnotatedText) -> Iterator[SpanAnnotation]:
    """Yield each occurrence of each mention, except inside a longer one if there is another."""
    is_covered = bytearray(len(row.text))
    for mention, label in sorted(set(row.mentions), key=lambda pair: (-len(pair[0]), pair)):
        if not (starts := list(_find_occurrences(row.text, mention))):
            raise RowError(
                f"the mention {quote_value(mention)} has no offsets and is not in the text. "
                "Correct it, or name the offset fields with --fields start=NAME,end=NAME"
            )
        uncovered = [start for start in starts if 0 in is_covered[start : start + len(mention)]]
        if len(uncovered or starts) > 1:
            source.record_repair(row.line, "mentions with no offsets, labeled at each occurrence")
        for start in uncovered or starts:
            is_covered[start : start + len(mention)] = b"\1" * len(mention)
            yield SpanAnnotation(start, start + len(mention), label, row.line)


def _find_occurrences(text: str, mention: str) -> Iterator[int]:
    start = text.find(mention)
    while start >= 0:
        end = start + len(mention)
        is_partial_word = is_inside_word(text, start) or is_inside_word(text, end)
        if not is_partial_word:
            yield start
        start = text.find(mention, start + 1 if is_partial_word else end)


def _describe_mismatch(text: str, given: SpanAnnotation, span: SpanAnnotation) -> str:
    cause = f"does not fit a text of {len(text):,} characters"
    if span.mention and 0 <= span.start <= span.end <= len(text):
        covered = quote_value(text[span.start : span.end])
        cause = f"covers {covered}, but the file quotes {quote_value(span.mention)}"
    return (
        f"the span {given.start}-{given.end} {cause}. Correct the offsets, restore the text that "
        "was annotated, or pass the convention as --offsets"
    )


def _describe_ambiguity(row: AnnotatedText, unit: str) -> str:
    spans = (convert_spans(row, unit, is_inclusive)[0] for is_inclusive in (False, True))
    mentions = " or ".join(quote_value(row.text[span.start : span.end]) for span in spans)
    return (
        "the file does not show whether end offsets are exclusive or inclusive: the span "
        f"{row.spans[0].start}-{row.spans[0].end} is {mentions}. "
        "Pass --offsets exclusive or --offsets inclusive"
    )
