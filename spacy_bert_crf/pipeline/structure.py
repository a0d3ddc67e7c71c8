"""The part of `ner_crf` that is fitted to the gold and saved besides the weights."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from spacy.pipeline import TrainablePipe
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model

from spacy_bert_crf.pipeline.limits import MAX_LABELS
from spacy_bert_crf.pipeline.statistics import GoldStatistics
from spacy_bert_crf.pipeline.targets import collect_gold_labels
from spacy_bert_crf.schemes.patterns import DEFAULT_RULES
from spacy_bert_crf.schemes.scheme import Scheme
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import UNSPACED_LANGUAGES

FORMAT_VERSION = 2
# `update` adds a tag sequence only after this many entities have needed one.
MIN_STREAMED_OVERLAPS = 20


class SchemePipe(TrainablePipe):
    """A component whose `model` is resized to the `Scheme` that its `cfg` describes.

    `cfg` holds `labels`, `scheme`, `depth` (the number of tag sequences), `pattern_rules` and
    `temperature`.

    Args:
        vocab: The pipeline's vocabulary.
        model: A model with the attribute `set_scheme`.
        name: The component's name.
        scheme: The tagging scheme of a new model.
    """

    def __init__(self, vocab: Vocab, model: Model, name: str, scheme: str) -> None:
        super().__init__(vocab, model, name, format=FORMAT_VERSION, labels=[], scheme=scheme)
        self.cfg.update(temperature=1.0, depth=1, pattern_rules={})
        # The statistics of the examples seen so far. None after `fit_structure` has seen them all.
        self._statistics: GoldStatistics | None = GoldStatistics()
        self._update_scheme()

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> tuple[str, ...]:
        return self.labels

    @property
    def scheme(self) -> Scheme:
        return self.model.attrs["scheme"]

    def add_label(self, label: str) -> int:
        """Add `label`, keeping the learned weights. Return 1 if it is new, and otherwise 0."""
        return self._extend_scheme([label])

    def fit_structure(self, examples: Iterable[Example]) -> None:
        """Prepare a trained model to learn `examples`, keeping its weights.

        This adds their labels and the tag sequences that their nesting needs, and relaxes the
        pattern rules that their entities violate.
        """
        statistics = self._fit_depth_and_rules(examples)
        self._extend_scheme(sorted(statistics.labels))
        self._statistics = None

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._load_state(super().from_bytes, bytes_data, list(exclude))

    def from_disk(self, path: Any, *, exclude: Iterable[str] = ()) -> Self:
        return self._load_state(super().from_disk, path, list(exclude))

    def _load_state(self, load: Callable[..., Any], source: Any, exclude: list[str]) -> Self:
        if "cfg" not in exclude:
            # The values of format 1, which lacks these keys.
            self.cfg.update(depth=1, pattern_rules={})
        load(source, exclude=[*exclude, "model", "vocab"])
        if self.cfg["format"] > FORMAT_VERSION:
            raise UserError(
                f"this pipeline has format {self.cfg['format']}, and this spacy-bert-crf reads up "
                f"to {FORMAT_VERSION}: run pip install --upgrade spacy-bert-crf"
            )
        load(source, exclude=exclude)
        self.cfg["format"] = FORMAT_VERSION
        self._update_scheme()
        return self

    def _initialize_structure(
        self, examples: Iterable[Example], labels: Sequence[str] | None
    ) -> None:
        """Fit `cfg` to `examples`, which may be only a sample of the training data."""
        self.cfg.update(temperature=1.0, pattern_rules=dict(DEFAULT_RULES))
        statistics = self._statistics = self._fit_depth_and_rules(examples)
        if not statistics.entity_count or self.vocab.lang not in UNSPACED_LANGUAGES:
            self.cfg["pattern_rules"] = {}
        self._extend_scheme(sorted(statistics.labels) if labels is None else labels)
        if not self.labels:
            raise UserError(
                f"{self.name} has no labels: give training data that has entities, call "
                f"add_label, or set labels in [initialize.components.{self.name}]"
            )

    def _update_structure(self, examples: Sequence[Example]) -> None:
        """Fit `cfg` to one more training batch."""
        depth = 1
        if (statistics := self._statistics) is not None:
            statistics.add_examples(examples, self.cfg["pattern_rules"])
            if statistics.sequence_counts[self.scheme.depth :].sum() >= MIN_STREAMED_OVERLAPS:
                depth = statistics.choose_depth()
        self._extend_scheme(collect_gold_labels(examples), depth)

    def _fit_depth_and_rules(self, examples: Iterable[Example]) -> GoldStatistics:
        statistics = GoldStatistics()
        statistics.add_examples(examples, self.cfg["pattern_rules"])
        self._extend_scheme([], statistics.choose_depth())
        # `train` passes the same examples to `initialize` and to `fit_structure`.
        if self._statistics is None or self._statistics.entity_count != statistics.entity_count:
            statistics.log_omissions(self.scheme.depth)
        return statistics

    def _extend_scheme(self, labels: Iterable[str], depth: int = 1) -> int:
        """Add the new `labels` and grow to `depth` sequences. Return the number of new labels."""
        new_labels = []
        for label in labels:
            if not isinstance(label, str) or not label:
                raise UserError(f"a label must be a non-empty string, got {label!r}")
            if label not in self.scheme.index:
                new_labels.append(label)
        all_labels = [*self.labels, *dict.fromkeys(new_labels)]
        if new_labels and len(all_labels) > MAX_LABELS:
            raise UserError(
                f"{self.name} supports up to {MAX_LABELS} labels, got {len(all_labels)}: "
                "merge or remove rare labels"
            )
        if new_labels or depth > self.scheme.depth:
            self.cfg.update(labels=all_labels, depth=max(depth, self.scheme.depth))
            self._update_scheme()
        return len(new_labels)

    def _update_scheme(self) -> None:
        for label in self.labels:
            # Strings first added inside a memory zone would be freed with it.
            self.vocab.strings.add(label, allow_transient=False)
        scheme = Scheme(self.cfg["scheme"], self.labels, self.cfg["depth"])
        self.model.attrs["set_scheme"](self.model, scheme)
