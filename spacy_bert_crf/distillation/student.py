"""Converting a loaded pipeline to its student, in place."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass

from spacy.language import Language
from thinc.api import Model

from spacy_bert_crf.distillation.head import shrink_head
from spacy_bert_crf.distillation.shrink import shrink_bert
from spacy_bert_crf.distillation.states import Target
from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.models.shim import TorchShim
from spacy_bert_crf.models.transformer import find_transformer_nodes, get_encoder_shim
from spacy_bert_crf.models.vectors import find_listener
from spacy_bert_crf.pipeline.component import EntityTagger
from spacy_bert_crf.util.errors import UserError

# The default student has these fractions of the teacher's blocks, and of its width.
DEPTH_FRACTION, WIDTH_FRACTION = 1 / 4, 1 / 3


@dataclass(frozen=True)
class DistillationComponents:
    """A pipeline's `ner_crf`, its transformer, and the components that learn, in order."""

    tagger: EntityTagger
    transformer: Model
    trainable_components: list[str]

    @property
    def shim(self) -> TorchShim:
        return get_encoder_shim(self.transformer)

    @property
    def bert(self) -> Bert:
        return self.shim.module.network


def find_components(nlp: Language, name: object) -> DistillationComponents:
    """Return the components of `nlp` that distillation changes. `name` is for error messages."""
    taggers = [pipe for _, pipe in nlp.pipeline if isinstance(pipe, EntityTagger)]
    nodes = find_transformer_nodes(nlp)
    specs = [get_encoder_shim(node).spec for node in nodes]
    if len(taggers) != 1 or len(specs) != 1 or not specs[0].get("bert", {}).get("layers"):
        raise UserError(
            f"{name}: distill needs one enabled ner_crf on one BERT, RoBERTa, ERNIE, ELECTRA or "
            "DistilBERT in spacy-bert-crf.Transformer.v1, as the bert_ configs have"
        )
    (tagger,), (transformer,) = taggers, nodes
    models = {key: getattr(pipe, "model", None) for key, pipe in nlp.components}
    for key, model in models.items():
        is_reader = isinstance(model, Model) and (
            find_listener(model) or transformer in model.walk()
        )
        if is_reader and model not in (transformer, tagger.model):
            raise UserError(
                f"{name}: {key} reads the transformer too, and would not be retrained. "
                "Remove it, and add it to the student with a transformer of its own"
            )
    trainable_components = [
        key for key, model in models.items() if model in (transformer, tagger.model)
    ]
    return DistillationComponents(tagger, transformer, trainable_components)


def choose_size(
    components: DistillationComponents, layers: int | None, width: int | None
) -> tuple[int, int]:
    """Validate `layers` and `width`, and return them with defaults for None."""
    spec = components.shim.spec["bert"]
    head_width = spec["width"] // spec["heads"]
    layers = max(1, round(spec["layers"] * DEPTH_FRACTION)) if layers is None else layers
    width = head_width * max(1, round(spec["heads"] * WIDTH_FRACTION)) if width is None else width
    if not 1 <= layers <= spec["layers"]:
        raise UserError(f"--layers must be from 1 to {spec['layers']}, got {layers}")
    if not head_width <= width <= spec["width"] or width % head_width:
        raise UserError(
            f"--width must be a multiple of {head_width}, up to {spec['width']}, got {width}"
        )
    return layers, width


def initialize_student(
    components: DistillationComponents, run_forward: Callable[[], object], layers: int, width: int
) -> list[Target]:
    """Shrink the pipeline in place. `run_forward` feeds it typical text."""
    spec = components.shim.spec
    bert, weights, targets = shrink_bert(
        components.bert, spec["bert"], run_forward, layers=layers, width=width
    )
    components.shim.build(
        {**spec, "bert": bert, "width": width, "identity": uuid.uuid4().hex},
        {f"network.{name}": tensor for name, tensor in weights.items()},
    )
    components.tagger.model.attrs["identity"] = ""
    if width != spec["width"]:
        for node in (components.transformer, *components.tagger.model.get_ref("tok2vec").walk()):
            if node.has_dim("nO"):
                node.set_dim("nO", width, force=True)
        shrink_head(components.tagger.model.layers[1], targets[-1])
    return targets
