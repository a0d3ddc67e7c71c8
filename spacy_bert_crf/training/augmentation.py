"""Training examples in other layouts, from which the model learns what whitespace means."""

import random
import re
from collections.abc import Callable, Sequence

from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_bert_crf.corpus.docs import annotate_reference
from spacy_bert_crf.schemes.documents import IOB_MISSING, NESTED_SPANS_KEY, get_entity_spans
from spacy_bert_crf.schemes.entity import Entity, sort_entities
from spacy_bert_crf.schemes.record import COMPLETE_LABELS, Record
from spacy_bert_crf.tokenization.characters import split_characters
from spacy_bert_crf.training import layouts
from spacy_bert_crf.training.layouts import Layout
from spacy_bert_crf.util.languages import UNSPACED_LANGUAGES

type LayoutFunction = Callable[[list[str], list[Entity]], Layout]

# The relative frequency of each layout in languages without spaces.
LAYOUT_WEIGHTS: dict[LayoutFunction, float] = {
    layouts.wrap_lines: 4,
    layouts.insert_spaces: 3,
    layouts.replace_punctuation: 3,
    layouts.insert_markup: 0.5,
    layouts.insert_english: 1,
}
# Lists of names that are added for each example that is rewritten.
LIST_RATE = 0.35
# If a larger fraction of the entities has Latin words, such words are not inserted as negatives.
MAX_LATIN_FRACTION = 0.1
_LATIN_WORD = re.compile("[A-Za-z]{2}")


def augment_examples(examples: list[Example], fraction: float) -> list[Example]:
    """Rewrite about `fraction` of `examples`, and append lists of their entities.

    The labels stay on the same characters. It draws from the global `random`.
    """
    names = [span for example in examples for span in example.reference.ents]
    unspaced = examples[0].reference.lang_ in UNSPACED_LANGUAGES
    weights = dict(LAYOUT_WEIGHTS) if unspaced else {layouts.wrap_lines: 1.0}
    if sum(bool(_LATIN_WORD.search(name.text)) for name in names) > MAX_LATIN_FRACTION * len(names):
        weights.pop(layouts.insert_english, None)
    augmented = []
    for example in examples:
        if random.random() < fraction and _has_only_entities(example.reference):
            (function,) = random.choices(list(weights), list(weights.values()))
            example = _apply_layout(example.reference, function, unspaced)
            if len(names) > 1 and random.random() < LIST_RATE:
                sample = random.sample(names, random.randint(2, min(6, len(names))))
                augmented.append(_list_names(sample, unspaced))
        augmented.append(example)
    return augmented


def _has_only_entities(reference: Doc) -> bool:
    """A rewritten example would lose the annotation that other components learn from."""
    has_token_labels = any(map(reference.has_annotation, ("TAG", "POS", "MORPH", "LEMMA", "DEP")))
    has_spans = reference.spans.keys() - {NESTED_SPANS_KEY}
    return len(reference) > 0 and not (has_token_labels or has_spans or reference.cats)


def _apply_layout(reference: Doc, function: LayoutFunction, unspaced: bool) -> Example:
    tokens = split_characters(reference) if unspaced else reference
    start_indices = {token.idx: token.i for token in tokens}
    end_indices = {token.idx + len(token): token.i + 1 for token in tokens}
    entities = [
        Entity(start_indices[span.start_char], end_indices[span.end_char], span.label_)
        for span in get_entity_spans(reference)
    ]
    layout = function([token.text for token in tokens], entities)
    is_missing = [t.ent_iob == IOB_MISSING for t in reference for _ in t.text_with_ws]
    words, starts, ends, unknown, offset = [], [], [], [], 0
    for token in tokens:
        word = layout.replacements.get(token.i, token.text)
        insertion, space = layout.insertions.get(token.i, ""), token.whitespace_
        starts.append(offset + len(insertion))
        ends.append(starts[-1] + len(word))
        if is_missing[token.idx]:
            unknown.append((offset, ends[-1] + len(space)))
        words += [insertion, word, space]
        offset = ends[-1] + len(space)
    words.append(layout.insertions.get(len(tokens), ""))
    moved = [Entity(starts[start], ends[end - 1], label) for start, end, label in entities]
    return _build_example(reference, words, moved, unknown, unspaced)


def _list_names(names: Sequence[Span], unspaced: bool) -> Example:
    separator = layouts.choose_list_separator(unspaced)
    words, entities, offset = [], [], 0
    for name in names:
        shift = offset - name.start_char
        entities += [
            Entity(span.start_char + shift, span.end_char + shift, span.label_)
            for span in get_entity_spans(name.doc)
            if name.start <= span.start and span.end <= name.end
        ]
        words += [*(part for token in name for part in (token.text, token.whitespace_))][:-1]
        words.append(separator)
        offset += len(name.text + separator)
    return _build_example(names[0].doc, words[:-1], entities, [], unspaced)


def _build_example(
    source: Doc,
    words: list[str],
    entities: list[Entity],
    unknown: list[tuple[int, int]],
    unspaced: bool,
) -> Example:
    """Tokenize as `words`, or by character if `unspaced`. `source` gives the complete labels."""
    tokens: list[str] = []
    spaces: list[bool] = []
    for word in "".join(words) if unspaced else filter(None, words):
        if word == " " and tokens and not spaces[-1] and not tokens[-1].isspace():
            spaces[-1] = True
        else:
            tokens.append(word)
            spaces.append(False)
    predicted, reference = (Doc(source.vocab, words=tokens, spaces=spaces) for _ in range(2))
    reference = annotate_reference(
        reference, Record("", tuple(sort_entities(entities)), unknown=tuple(unknown))
    )
    if COMPLETE_LABELS in source.user_data:
        reference.user_data[COMPLETE_LABELS] = source.user_data[COMPLETE_LABELS]
    return Example(predicted, reference)
