"""Tagging one batch, in this process and in Ray's workers alike."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from spacy.language import Language
from spacy.tokens import Doc

from spacy_bert_crf.io.rows import Result
from spacy_bert_crf.io.text import replace_surrogates
from spacy_bert_crf.pipeline.settings import Settings
from spacy_bert_crf.schemes.documents import get_entity_spans
from spacy_bert_crf.schemes.extensions import get_confidence

# Up to this size the vocabulary is a useful cache. Above it, a batch's new lexemes are freed.
_MAX_VOCAB_SIZE = 20_000


@dataclass(frozen=True)
class EntityExtractor:
    """Converts a processed Doc to its `Result`.

    Attributes:
        threshold: Entities with a lower confidence are dropped. None keeps the pipeline's setting.
        needs_tokens: Whether the result includes token offsets.
    """

    threshold: float | None = None
    needs_tokens: bool = False

    def configure_pipeline(self, nlp: Language) -> None:
        """Change the settings of `nlp` that the results depend on."""
        if self.threshold is not None:
            for settings in get_component_settings(nlp):
                settings.threshold, settings.confidence = self.threshold, True

    def extract_result(self, doc: Doc) -> Result:
        """Return the entities of `doc`. One that has no confidence is never dropped."""
        ents = []
        for span in get_entity_spans(doc):
            confidence = None if (value := get_confidence(span)) is None else float(value)
            if confidence is None or confidence >= (self.threshold or 0):
                ents.append((span.start_char, span.end_char, span.label_, confidence))
        tokens = [(token.idx, token.idx + len(token)) for token in doc] if self.needs_tokens else []
        return Result(ents, tokens)

    def format_error(self, error: Exception) -> str:
        """Return the description of an exception that the pipeline raised."""
        return replace_surrogates(f"{type(error).__name__}: {error}")


_DEFAULT_EXTRACTOR = EntityExtractor()


def get_component_settings(nlp: Language) -> Iterator[Settings]:
    """Yield the settings of each enabled `ner_crf` component."""
    for _, component in nlp.pipeline:
        if isinstance(settings := getattr(component, "settings", None), Settings):
            yield settings


def tag_batch(
    nlp: Language, texts: list[str], extractor: EntityExtractor = _DEFAULT_EXTRACTOR
) -> list[Result]:
    """Return one result for each text. That of a text on which `nlp` fails has an `error`.

    Args:
        nlp: The pipeline, after `extractor.configure_pipeline`.
        texts: The texts. An empty one is not processed.
        extractor: Converts each Doc to its result.
    """
    results = [Result([], []) for _ in texts]
    indices = []
    for index, text in enumerate(texts):
        if len(text) > nlp.max_length:
            error = f"{len(text):,} characters, over the limit of {nlp.max_length:,}: split it"
            results[index] = Result([], [], error)
        elif text:
            indices.append(index)
    # Zones cannot nest: leaving the inner one would free the outer one's strings.
    is_in_zone = nlp.vocab.in_memory_zone  # type: ignore[attr-defined]
    needs_zone = len(nlp.vocab) > _MAX_VOCAB_SIZE and not is_in_zone
    with nlp.memory_zone() if needs_zone else nullcontext():
        tagged = _tag_texts(nlp, [texts[index] for index in indices], extractor)
    for index, result in zip(indices, tagged, strict=True):
        results[index] = result
    return results


def _tag_texts(nlp: Language, texts: list[str], extractor: EntityExtractor) -> list[Result]:
    """Bisect a batch that raises until the failing text is isolated."""
    try:
        return [
            extractor.extract_result(doc)
            if doc and doc[-1].idx + len(doc[-1].text_with_ws) == len(text)
            else Result([], [], "the tokenizer changed the text, so offsets would be wrong")
            for doc, text in zip(nlp.pipe(texts), texts, strict=True)
        ]
    except MemoryError:
        raise
    except Exception as error:
        if len(texts) == 1:
            return [Result([], [], f"the pipeline raised {extractor.format_error(error)}")]
    middle = len(texts) // 2
    return _tag_texts(nlp, texts[:middle], extractor) + _tag_texts(nlp, texts[middle:], extractor)
