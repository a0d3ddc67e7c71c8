"""The `ner_crf` component. It coordinates the model, the masks and the lattice."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer

from spacy_bert_crf.crf.potentials import Potentials
from spacy_bert_crf.models.parts import TransitionConstraints
from spacy_bert_crf.models.views import validate_trf_data
from spacy_bert_crf.pipeline import targets
from spacy_bert_crf.pipeline.annotation import annotate_doc
from spacy_bert_crf.pipeline.constraints import apply_constraints
from spacy_bert_crf.pipeline.decoding import Prediction, decode_potentials
from spacy_bert_crf.pipeline.limits import split_batch
from spacy_bert_crf.pipeline.settings import Settings
from spacy_bert_crf.pipeline.structure import SchemePipe

Loss = tuple[float, Potentials]


class EntityTagger(SchemePipe):
    """Predicts entities by decoding the potentials of `model`.

    Args:
        vocab: The pipeline's vocabulary.
        model: A model from Docs to `Potentials`.
        name: The component's name.
        scheme: The tagging scheme of a new model.
        settings: The prediction and training options.
        scorer: The scoring function, or None.
    """

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        scheme: str,
        settings: Settings,
        scorer: Callable[..., dict[str, Any]] | None,
    ) -> None:
        settings.validate()
        super().__init__(vocab, model, name, scheme)
        self.settings, self.scorer = settings, scorer
        # Replaces `compute_gold_loss` when it is set.
        self.loss: Callable[[Sequence[Example], Potentials], Loss] | None = None

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Initialize the weights and `cfg` from the gold. `labels` replaces the gold labels."""
        validate_get_examples(get_examples, "EntityTagger.initialize")
        self._initialize_structure(get_examples(), labels)
        sample = next((example.x for example in get_examples() if len(example.x)), None)
        words = [token.text for token in sample[:8]] if sample else ["a"]
        self.model.initialize(X=[Doc(self.vocab, words=words)])
        if fit_counts := self.model.attrs.get("fit_counts"):
            fit_counts(self.model, get_examples(), targets.build_gold_mask)

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        """Return a prediction for each of `docs`, without modifying them."""
        docs = list(docs)
        self.settings.validate()
        validate_trf_data(self.model, docs)
        predictions = []
        for batch in split_batch(docs, self.scheme):
            scores = self.model.predict(batch)
            predictions += self.decode(batch, scores, self.settings, self.cfg["temperature"])
        return predictions

    def decode(
        self, docs: Sequence[Doc], scores: Potentials, settings: Settings, temperature: float
    ) -> list[Prediction]:
        """Decode `scores`, the model's output for `docs`. Its emissions are masked in place."""
        rules, legal_paths = self.cfg["pattern_rules"], self._constraints.in_decoding
        scores = apply_constraints(
            docs, scores, self.scheme, pattern_rules=rules, overwrite=settings.overwrite
        )
        return decode_potentials(
            docs, scores, self.scheme, settings, temperature=temperature, legal_paths=legal_paths
        )

    def set_annotations(self, docs: Iterable[Doc], predictions: Sequence[Prediction]) -> None:
        """Write the results of `predict` to `docs`."""
        for doc, prediction in zip(docs, predictions):
            annotate_doc(doc, prediction, self.settings, nested=self.scheme.depth > 1)

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from a batch, adding any new label."""
        examples = list(examples)
        validate_examples(examples, "EntityTagger.update")
        if self.loss is None:
            self._update_structure(examples)
        # The calibration was for the previous weights.
        self.cfg["temperature"] = 1.0
        return super().update(examples, drop=drop, sgd=sgd, losses=losses)

    def get_loss(self, examples: Iterable[Example], scores: Potentials) -> Loss:
        """Return the negative log likelihood per token, and its gradient."""
        compute_loss = self.loss or self.compute_gold_loss
        loss, gradient = compute_loss(list(examples), self.restrict_for_loss(scores))
        token_count = max(len(scores.get_alignment()), 1)
        return loss / token_count, gradient.scale_scores(1 / token_count)

    def compute_gold_loss(self, examples: Sequence[Example], scores: Potentials) -> Loss:
        """Return the negative log likelihood of the gold, summed, and its gradient."""
        return targets.compute_gold_loss(examples, scores, self.scheme, self.settings.marked_share)

    def restrict_for_loss(self, scores: Potentials) -> Potentials:
        """Return `scores` without illegal transitions, if the decoder is trained without them."""
        return scores.restrict_transitions(self.scheme) if self._constraints.in_loss else scores

    def get_transitions(self) -> tuple[list[str], np.ndarray] | None:
        """Return the tag names and the transition scores (tags, tags), -inf where illegal."""
        if not self._constraints.in_loss:
            return None
        scores = self.restrict_for_loss(self.model.predict([Doc(self.vocab)]))
        return self.scheme.names, scores.transitions

    @property
    def _constraints(self) -> TransitionConstraints:
        return self.model.get_ref("decoder").attrs["constraints"]
