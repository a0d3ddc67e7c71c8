"""The options of the component, set in its config or later through `pipe.settings`."""

from dataclasses import dataclass

from spacy_bert_crf.util.errors import UserError

_RANGES = {
    "threshold": (0, 1),
    "candidates": (1e-6, 1),
    "n_best": (0, 1000),
    "marked_share": (0, 0.99),
}


@dataclass(slots=True)
class Settings:
    """The options of `ner_crf`.

    Attributes:
        threshold: The minimum confidence of a predicted entity.
        overwrite: Whether to replace preset entities instead of decoding around them.
        confidence: Whether to set `ent._.confidence`.
        candidates: The minimum probability of a span in `doc.spans[spans_key]`, or None.
        spans_key: The span group of the candidates.
        n_best: The number of taggings in `doc._.n_best`.
        marginals: Whether to store each character's probability of being inside an entity.
        marked_share: The fraction of its entities that a partially labeled file marks.
    """

    threshold: float
    overwrite: bool
    confidence: bool
    candidates: float | None
    spans_key: str
    n_best: int
    marginals: bool
    marked_share: float

    @property
    def requires_posterior(self) -> bool:
        """Whether any output needs probabilities."""
        return any((self.confidence, self.threshold, self.candidates, self.n_best, self.marginals))

    def validate(self) -> None:
        """Raise UserError if a number is out of range."""
        for name, (minimum, maximum) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not minimum <= value <= maximum:
                raise UserError(
                    f"ner_crf's {name} must be from {minimum} to {maximum}, got {value}"
                )
