"""From constrained potentials to each Doc's prediction."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from spacy.tokens import Doc

from spacy_bert_crf.crf.posterior import Posterior
from spacy_bert_crf.crf.potentials import Ints, Potentials
from spacy_bert_crf.crf.spans import compute_span_probabilities, find_candidates
from spacy_bert_crf.crf.viterbi import Viterbi
from spacy_bert_crf.pipeline.marginals import CharacterMarginals, compute_character_marginals
from spacy_bert_crf.pipeline.settings import Settings
from spacy_bert_crf.schemes.entity import Entity, sort_entities
from spacy_bert_crf.schemes.scheme import OUTSIDE, Scheme

# An entity that the model finds less probable than this without the word boundaries, such as a
# name merged with a verb, exists only because of them. A lower `threshold` takes precedence.
MIN_UNSEGMENTED_PROBABILITY = 0.01


@dataclass
class Prediction:
    """One Doc's results, with token offsets. `entities` are sorted, outer before inner."""

    entities: list[tuple[Entity, float | None]] = field(default_factory=list)
    candidates: list[tuple[Entity, float]] = field(default_factory=list)
    n_best: list[tuple[float, list[Entity]]] = field(default_factory=list)
    marginals: CharacterMarginals | None = None
    ill_formed: bool = False


def decode_potentials(
    docs: Sequence[Doc],
    potentials: Potentials,
    scheme: Scheme,
    settings: Settings,
    *,
    temperature: float,
    legal_paths: bool,
) -> list[Prediction]:
    """Return a prediction for each of `docs`. Entities start and end at token boundaries.

    Args:
        docs: The Docs that `potentials` scores.
        potentials: The result of `apply_constraints`.
        scheme: The tag set.
        settings: The outputs to compute.
        temperature: The divisor of all scores in probabilities.
        legal_paths: If false, take each row's best tag and repair illegal transitions.
    """
    alignment, predictions = potentials.get_alignment(), [Prediction() for _ in docs]
    segmented = potentials.join_rows(np.concatenate([alignment.continues_token] * scheme.depth))
    viterbi = Viterbi(segmented)
    path = viterbi.best_path
    if not legal_paths:
        path = _choose_greedy_path(segmented, path, scheme)
        for index, tags in enumerate(np.split(path, potentials.offsets[1:-1])):
            predictions[index % len(docs)].ill_formed |= not scheme.is_legal(tags)

    def convert_to_tokens(span: Entity, offset: int = 0) -> Entity:
        get_token = alignment.token_indices.item
        return Entity(
            get_token(offset + span.start), get_token(offset + span.end - 1) + 1, span.label
        )

    def find_prediction(span: Entity) -> Prediction:
        return predictions[bisect_right(alignment.offsets, span.start) - 1]

    doc_starts = alignment.offsets
    sequences = path.reshape(scheme.depth, len(alignment))
    spans = sort_entities(span for tags in sequences for span in scheme.decode(tags, doc_starts))
    if not settings.requires_posterior:
        for span in spans:
            find_prediction(span).entities.append((convert_to_tokens(span), None))
        return predictions

    unsegmented = Posterior(potentials, temperature)
    if settings.marginals:
        marginals = compute_character_marginals(docs, unsegmented, scheme)
        for prediction, doc_marginals in zip(predictions, marginals):
            prediction.marginals = doc_marginals
    posterior = unsegmented
    if segmented is not potentials:
        minimum = min(settings.threshold, MIN_UNSEGMENTED_PROBABILITY)
        is_plausible = compute_span_probabilities(unsegmented, scheme, spans) >= minimum
        spans = [span for span, is_retained in zip(spans, is_plausible) if is_retained]
        posterior = Posterior(segmented, temperature)

    for span, confidence in zip(
        spans, compute_span_probabilities(posterior, scheme, spans).tolist()
    ):
        if confidence >= settings.threshold:
            find_prediction(span).entities.append((convert_to_tokens(span), min(confidence, 1.0)))
    if settings.candidates:
        for span, probability in find_candidates(posterior, scheme, settings.candidates):
            find_prediction(span).candidates.append(
                (convert_to_tokens(span), min(probability, 1.0))
            )
    if settings.n_best:
        log_partitions = posterior.compute_log_partitions()
        for index, prediction in enumerate(predictions):
            sequence_indices = range(index, len(log_partitions), len(docs))
            log_partition = log_partitions[sequence_indices].sum()
            for score, tagging in viterbi.find_joint_n_best(sequence_indices, settings.n_best):
                spans = sort_entities(span for tags in tagging for span in scheme.decode(tags))
                entities = [convert_to_tokens(span, doc_starts[index]) for span in spans]
                probability = min(float(np.exp(score / temperature - log_partition)), 1.0)
                prediction.n_best.append((probability, entities))
    return predictions


def _choose_greedy_path(potentials: Potentials, legal_path: Ints, scheme: Scheme) -> Ints:
    """Return each row's best tag, or `legal_path` in a sequence where that splits joined rows."""
    path = potentials.emissions.argmax(axis=1)
    (rows,) = potentials.is_joined.nonzero()
    is_outside = (path[rows - 1] == OUTSIDE) & (path[rows] == OUTSIDE)
    violations = rows[~(is_outside | scheme.continues[path[rows - 1], path[rows]])]
    has_violation = np.diff(violations.searchsorted(potentials.offsets)) > 0
    return np.where(has_violation.repeat(potentials.lengths), legal_path, path)
