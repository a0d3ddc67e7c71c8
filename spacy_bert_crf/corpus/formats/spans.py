"""Parsing the spans of one row: objects, lists, ranges, or mentions grouped by label."""

from itertools import groupby
from typing import Any

from spacy_bert_crf.corpus.annotations import SpanAnnotation
from spacy_bert_crf.corpus.conventions import OffsetConvention
from spacy_bert_crf.corpus.fields import normalize_name
from spacy_bert_crf.corpus.formats.span_values import (
    RANGE,
    is_offset_list,
    is_offset_pair,
    is_range,
    parse_offset,
    split_span_list,
)
from spacy_bert_crf.corpus.source import RowError, Source
from spacy_bert_crf.util.messages import quote_value

# The keys of the mentions in a DuIE triple. Each label is under the key plus `_type`.
_TRIPLE_KEYS = ("subject", "object")


class SpanParser:
    """Collects the spans of one row.

    Attributes:
        spans: The spans that have offsets, in the units of the file.
        mentions: The text and label of each span that has none.
        offset_key: The key of the start or range in span objects.
        convention: The offset convention, if the shape of the spans implies it.
    """

    def __init__(self, source: Source, line: int, text: str, *, has_tokens: bool = False) -> None:
        self.spans: list[SpanAnnotation] = []
        self.mentions: list[tuple[str, str]] = []
        self.offset_key: str | None = None
        self.convention: OffsetConvention | None = None
        self._source, self._line, self._text, self._has_tokens = source, line, text, has_tokens
        self._fields = source.options.fields

    def add_collection(self, value: Any, label: Any = None) -> None:
        """Add a list of spans, or an object that groups them. `label` is their default."""
        if not isinstance(value, dict):
            for span in value if isinstance(value, list) and not is_offset_pair(value) else [value]:
                self.add_span(span, label)
        elif isinstance(inner := value.get("entities", value.get("spans")), list):
            self.add_collection(inner, label)
        elif self._fields.find_item(value, "start", is_offset_list)[0]:
            self.add_span(value, label)
        else:
            for key, item in value.items():
                if RANGE.fullmatch(key):
                    self._add_ranges(key, item, None)
                elif isinstance(item, dict):
                    # CLUENER: {"PER": {"张三": [[0, 1]]}}
                    self.convention = OffsetConvention(is_inclusive=True)
                    for mention, ranges in item.items():
                        self._add_ranges(ranges, key, mention)
                else:
                    self.offset_key = "unknown"
                    self.add_collection(item, key)

    def add_span(self, span: Any, label: Any = None) -> None:
        """Add one span. `label` is its default. Raise `RowError` if it is not a span."""
        if isinstance(span, dict):
            self._add_object(span, label)
        elif isinstance(span, list):
            offsets, label, mention = split_span_list(span, label, self._text)
            if offsets:
                self._add_offsets(offsets[0], offsets[1], label, mention, span)
            else:
                self._add_mention(mention, label, span)
        elif isinstance(span, str) and label is not None:
            self._add_mention(span, label)
        else:
            raise _create_span_error(span)

    def _add_object(self, span: dict[str, Any], default_label: Any) -> None:
        find_item = self._fields.find_item
        if span.get("answer") in ("reject", "ignore"):
            return self._source.record_repair(self._line, "rejected or ignored spans skipped")
        if all(f"{key}_type" in span and key in span for key in _TRIPLE_KEYS):
            for key in _TRIPLE_KEYS:
                mention, label = span[key], span[f"{key}_type"]
                if isinstance(mention, dict) and isinstance(label, dict):
                    mention, label = mention.get("@value"), label.get("@value")
                self._add_mention(mention, label)
            return None
        label, mention = self._find_names(span, default_label)
        start_key, start = find_item(span, "start")
        end_key, end = find_item(span, "end")
        range_key, ranges = find_item(span, "range", is_range)
        children = find_item(span, "children", lambda value: isinstance(value, list))[1]
        self.add_collection(children or [], label)
        if range_key and not (end_key and parse_offset(start) is not None):
            self.offset_key = range_key
            self._add_ranges(ranges, label, mention, normalize_name(range_key))
        elif start_key and end_key:
            self.offset_key = start_key
            if isinstance(start, list) and isinstance(end, list) and len(start) == len(end):
                labels = label if isinstance(label, list) else [label] * len(start)
                for index, pair in enumerate(zip(start, end)):
                    self._add_offsets(*pair, labels[index : index + 1], None, span)
            elif any(value not in ("", None) for value in (start, end, label, mention)):
                self._add_offsets(start, end, label, mention, span)
        elif (first := parse_offset(start)) is not None and mention:
            self.convention = OffsetConvention(is_end_fixed=True)
            self._add_offsets(first, first + len(mention), label, mention, span)
        elif children is None and (mention or label):
            numbers = [value for value in span.values() if type(value) is int]
            if start_key or end_key or len(numbers) > 1 or any(map(is_offset_pair, span.values())):
                raise _create_span_error(span)
            self._add_mention(mention, label, span)
        elif children is None and mention is None:
            raise _create_span_error(span)
        return None

    def _find_names(self, span: dict[str, Any], default_label: Any) -> tuple[Any, str | None]:
        """Return the label and the mention. The keys `entity` and `name` can have either."""
        find_item = self._fields.find_item
        label_key, label = find_item(span, "label")
        key, mention = find_item(span, "mention", lambda value: isinstance(value, str))
        if key is not None and key == label_key:
            others = {name: value for name, value in span.items() if name != key}
            window, start = self._text, parse_offset(find_item(span, "start")[1])
            if start is not None and not self._has_tokens:
                window = window[max(start - 1, 0) : start + len(mention)]
            # Rasa's `value` is not a mention, since it may be a synonym.
            if default_label is not None or (mention in window and "value" not in span):
                label = find_item(others, "label")[1]
            else:
                mention = find_item(others, "mention", lambda value: isinstance(value, str))[1]
        return default_label if label is None else label, mention

    def _add_ranges(self, value: Any, label: Any, mention: str | None, key: str = "") -> None:
        if isinstance(value, str) and (match := RANGE.fullmatch(value.strip())):
            self._add_offsets(match[1], match[2], label, mention, value)
        elif isinstance(value, dict):
            start, end = (self._fields.find_item(value, role) for role in ("start", "end"))
            self.offset_key = start[0]
            self._add_offsets(start[1], end[1], label, mention, value)
        elif not isinstance(value, list):
            raise _create_span_error(value)
        elif not is_offset_list(value):
            for item in value:
                self._add_ranges(item, label, mention)
        elif len(value) != 2 or (key in ("index", "indices") and self._has_tokens):
            self._add_token_indices([parse_offset(item) or 0 for item in value], label, mention)
        else:
            self._add_offsets(value[0], value[1], label, mention, value)

    def _add_token_indices(self, indices: list[int], label: Any, mention: str | None) -> None:
        """W2NER lists the index of every token."""
        self.convention = OffsetConvention("tokens", is_inclusive=True, is_end_fixed=True)
        groups = groupby(enumerate(indices), key=lambda pair: pair[1] - pair[0])
        runs = [[index for _, index in group] for _, group in groups]
        if len(runs) > 1:
            self._source.record_repair(self._line, "discontinuous spans split into fragments")
        for run in runs:
            self._add_offsets(run[0], run[-1], label, mention if len(runs) == 1 else None, indices)

    def _add_offsets(self, start: Any, end: Any, label: Any, mention: Any, span: Any) -> None:
        start, end = parse_offset(start), parse_offset(end)
        if start is None or end is None or label in (None, []):
            raise _create_span_error(span)
        for name in label if isinstance(label, list) else [label]:
            self.spans.append(SpanAnnotation(start, end, self._get_name(name), self._line, mention))

    def _add_mention(self, mention: Any, label: Any, span: Any = None) -> None:
        if not (isinstance(mention, str) and mention.strip()) or label is None:
            raise _create_span_error(span or mention)
        self.mentions.append((mention.strip(), self._get_name(label)))

    def _get_name(self, label: Any) -> str:
        names = self._source.options.tag_names
        if names and (index := parse_offset(label)) in range(len(names)):
            return names[index or 0]
        if isinstance(label, str):
            return label.strip()
        remedy = (
            "List the names in order with --tag-names" if type(label) is int else "Use a string"
        )
        raise RowError(f"a span has the label {quote_value(label)}. {remedy}")


def _create_span_error(span: Any) -> RowError:
    return RowError(
        f"{quote_value(span, 100)} is not a span. It needs integer offsets and a label. If they "
        "have other keys, pass --fields start=NAME,end=NAME,label=NAME"
    )
