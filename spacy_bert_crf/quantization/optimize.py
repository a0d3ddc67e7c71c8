"""`optimize_pipeline`: an int8 pipeline with early exits that agrees with its source."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from spacy.language import Language
from thinc.api import Model

from spacy_bert_crf.corpus.read import read_gold
from spacy_bert_crf.evaluation.dev_metrics import DevMetrics, evaluate_dev, sample_texts
from spacy_bert_crf.io.unlabeled import read_texts
from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.exits import choose_exit_layers
from spacy_bert_crf.models.shim import TorchShim
from spacy_bert_crf.models.transformer import find_transformer_nodes, get_encoder_shim
from spacy_bert_crf.models.vectors import find_listener
from spacy_bert_crf.pipeline.component import EntityTagger
from spacy_bert_crf.quantization.agreement import Reference
from spacy_bert_crf.quantization.exit_fitting import fit_exit_heads
from spacy_bert_crf.quantization.weights import Quantizer
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_directory
from spacy_bert_crf.util.loading import PIPELINE_OUTPUT, load_pipeline
from spacy_bert_crf.util.outputs import claim_output

logger = logging.getLogger(__name__)

DEFAULT_MAX_LOSS = 0.5
RAW_OPTION_NAMES = {"--text-column": "--raw-column", "--encoding": "--raw-encoding"}
# The text on which agreement is measured, and the part of it that sets the int8 input ranges.
SAMPLE_CHARACTERS, RANGE_CHARACTERS = 25_000, 8_000
# The sample grows up to this size while it has too few entities.
MAX_SAMPLE_CHARACTERS = 100_000
# With fewer entities in the sample, agreement says too little to enable early exits.
MIN_EXIT_ENTITIES = 400
# The fractions of the projections left in floats, tried in turn.
FLOAT_FRACTIONS = (0, 1 / 24, 1 / 12, 1 / 6, 1 / 3, 2 / 3, 1)
EXIT_THRESHOLDS = (0.005, 0.01, 0.02, 0.05, 0.1)


@dataclass(frozen=True)
class OptimizeResult:
    """The dev metrics before and after, or None without dev data, and the expected F1 loss."""

    before: DevMetrics | None
    after: DevMetrics | None
    expected_loss: float


def optimize_pipeline(
    model: str | Path,
    output: Path,
    dev: Path | None = None,
    *,
    raw: Path | None = None,
    max_loss: float = DEFAULT_MAX_LOSS,
    format: str | None = None,
    encoding: str | None = None,
    raw_format: str | None = None,
    raw_column: str = "text",
    raw_encoding: str | None = None,
) -> OptimizeResult:
    """Write the fastest version of `model` that agrees with it on the texts of `dev` and `raw`.

    Args:
        model: A pipeline's directory or package name.
        output: The directory of the new pipeline.
        dev: Labeled data. Its labels only serve the reported F1.
        raw: Unlabeled text, in any format that `tag` reads.
        max_loss: The points of expected F1 that may be lost. See `Reference`.
        format, encoding: Those of `dev`.
        raw_format, raw_column, raw_encoding: Those of `raw`.
    """
    if dev is None and raw is None:
        raise UserError("optimize needs sample text: pass labeled --dev, unlabeled --raw, or both")
    with claim_output(output, PIPELINE_OUTPUT, [model, dev, raw]):
        nlp = load_pipeline(model)
        nodes = [
            n
            for n in find_transformer_nodes(nlp)
            if isinstance(get_encoder_shim(n).module.network, Bert)
        ]
        if any(get_encoder_shim(node).module.is_quantized for node in nodes):
            raise UserError(f"{model} is already int8: pass the pipeline that it was made from")
        records = (
            read_gold(dev, lang=nlp.meta["lang"], format=format, encoding=encoding) if dev else []
        )
        texts = sample_texts([record.text for record in records], MAX_SAMPLE_CHARACTERS)
        if raw:
            options = {"format": raw_format, "encoding": raw_encoding}
            raw_texts = read_texts(raw, column=raw_column, option_names=RAW_OPTION_NAMES, **options)
            texts += sample_texts(raw_texts, MAX_SAMPLE_CHARACTERS - sum(map(len, texts)))
        before = evaluate_dev(nlp, records) if records else None
        loss = (
            _optimize_nodes(nlp, nodes, [text for text in texts if text.strip()], max_loss)
            if nodes
            else 0.0
        )
        if not nodes:
            logger.warning(
                "%s has no BERT in spacy-bert-crf.Transformer.v1: the copy is unchanged", model
            )
        elif loss is None:
            logger.warning("No setting loses under --max-loss %s: the copy is unchanged", max_loss)
            nlp = load_pipeline(model)
        after = evaluate_dev(nlp, records) if records else None
        with replace_directory(output) as temporary_path:
            nlp.to_disk(temporary_path)
    return OptimizeResult(before, after, loss or 0.0)


def create_quantizer(shim: TorchShim, nlp: Language, texts: Sequence[str]) -> Quantizer:
    """Calibrate the BERT of `shim`, a part of `nlp`, on a sample of `texts`."""
    return Quantizer(shim, partial(list, nlp.pipe(sample_texts(texts, RANGE_CHARACTERS))))


def _optimize_nodes(
    nlp: Language, nodes: list[Model], texts: list[str], max_loss: float
) -> float | None:
    """Quantize and enable exits. Return the expected loss, or None if every setting exceeds it."""
    reference = Reference(
        nlp, texts, min_characters=SAMPLE_CHARACTERS, min_entities=MIN_EXIT_ENTITIES
    )
    shims = list(map(get_encoder_shim, nodes))
    can_exit = len(nodes) == 1 and _can_exit(nlp, nodes[0])
    if can_exit and reference.entity_count < MIN_EXIT_ENTITIES:
        message = "Early exits need %d entities in the sample, got %d: pass more text with --raw"
        logger.warning(message, MIN_EXIT_ENTITIES, reference.entity_count)
        can_exit = False
    if can_exit and not ((exits := shims[0].module.network.exits) and exits.is_supervised):
        fit_exit_heads(shims[0], nlp, reference)
    quantizers = [create_quantizer(shim, nlp, texts) for shim in shims]
    for fraction in FLOAT_FRACTIONS:
        for quantizer in quantizers:
            quantizer.rebuild_module(round(fraction * len(quantizer.layers)))
        loss = reference.measure_loss(nlp)
        logger.info(
            "int8 with %.0f%% of the projections in floats: expected F1 loss %.2f",
            100 * fraction,
            loss,
        )
        if loss <= max_loss:
            return (
                _choose_exit_threshold(nlp, shims[0], reference, max_loss, loss)
                if can_exit
                else loss
            )
    return None


def _can_exit(nlp: Language, node: Model) -> bool:
    """Exited rows keep only the fact that they are outside entities, which suits no other task."""
    encoder = get_encoder_shim(node).module
    models = [
        (pipe, model)
        for _, pipe in nlp.components
        if isinstance(model := getattr(pipe, "model", None), Model)
    ]
    readers = [
        pipe
        for pipe, model in models
        if model is not node and (find_listener(model) or node in model.walk())
    ]
    is_deep = encoder.early_exit and choose_exit_layers(len(encoder.network.blocks))
    return bool(is_deep) and len(readers) == 1 and isinstance(readers[0], EntityTagger)


def _choose_exit_threshold(
    nlp: Language, shim: TorchShim, reference: Reference, max_loss: float, full_depth_loss: float
) -> float:
    """Set the highest of `EXIT_THRESHOLDS` within `max_loss`, by bisection, and return its loss."""
    thresholds = shim.module.network.exits.thresholds

    @cache
    def measure_loss(threshold: float) -> float:
        thresholds.fill_(threshold)
        loss = reference.measure_loss(nlp)
        logger.info("Early exit below probability %g: expected F1 loss %.2f", threshold, loss)
        return loss

    count = bisect_left(EXIT_THRESHOLDS, True, key=lambda value: measure_loss(value) > max_loss)
    threshold = EXIT_THRESHOLDS[count - 1] if count else 0.0
    loss = measure_loss(threshold) if count else full_depth_loss
    thresholds.fill_(threshold)
    logger.info("Chose the exit threshold %g", threshold)
    return loss
