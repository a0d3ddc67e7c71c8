"""Where a Doc stores entities: the outermost in `Doc.ents`, and nested ones in a span group."""

from collections.abc import Iterable

from spacy.tokens import Doc, Span, SpanGroup

# spaCy's values of `Token.ent_iob`.
IOB_MISSING, IOB_INSIDE, IOB_OUTSIDE, IOB_BEGIN = range(4)

NESTED_SPANS_KEY = "sc"
# The key in `SpanGroup.attrs` that tells entities from the output of spaCy's `spancat`.
_IS_ENTITY_GROUP = "spacy_bert_crf.entities"


def set_nested_spans(doc: Doc, spans: Iterable[Span]) -> None:
    """Store `spans`, all entities of `doc`, in `doc.spans["sc"]`, outer before inner."""
    doc.spans[NESTED_SPANS_KEY] = SpanGroup(
        doc, name=NESTED_SPANS_KEY, attrs={_IS_ENTITY_GROUP: True}, spans=_sort_spans(spans)
    )


def has_nested_spans(doc: Doc) -> bool:
    """Return whether `set_nested_spans` was called on `doc`."""
    group = doc.spans.get(NESTED_SPANS_KEY)
    return group is not None and bool(group.attrs.get(_IS_ENTITY_GROUP))


def get_entity_spans(doc: Doc) -> list[Span]:
    """Return `doc.ents` and the spans of `set_nested_spans`, each once, outer before inner."""
    if not has_nested_spans(doc):
        return list(doc.ents)
    return _sort_spans([*doc.spans[NESTED_SPANS_KEY], *doc.ents])


def _sort_spans(spans: Iterable[Span]) -> list[Span]:
    distinct = {(span.start, -span.end, span.label_): span for span in spans}
    return [distinct[key] for key in sorted(distinct)]
