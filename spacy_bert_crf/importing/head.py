"""Copying a checkpoint's linear classifier into the output layer and CRF of `ner_crf`."""

from typing import Any

import torch
from torch import nn

from spacy_bert_crf.importing.labels import CheckpointTags
from spacy_bert_crf.models.pretrained_loading import Checkpoint
from spacy_bert_crf.util.errors import UserError

# The score of what the checkpoint cannot express. It is finite so that training can change it.
UNTRAINED_SCORE = -15.0
# In IOB1, adjacent tokens of one label are two entities if B's logit exceeds I's by this much.
IOB1_BOUNDARY_SCORE = -4.0


def get_classifier(checkpoint: Checkpoint) -> nn.Linear:
    """Return the checkpoint's head, or raise `UserError` unless it is one linear layer."""
    model = checkpoint.model
    for architecture in model.config.architectures or ():
        if architecture.endswith(("SequenceClassification", "MultipleChoice")):
            raise UserError(f"it is a {architecture}. Pass a token-classification model")
    known_modules = {model.base_model_prefix, "classifier", "dropout"}
    extra_names = [name for name, _ in model.named_children() if name not in known_modules]
    extra_names += [
        key
        for key in checkpoint.unused_weights
        if not key.startswith((f"{model.base_model_prefix}.", "cls.", "lm_head."))
    ]
    if extra_names or not isinstance(getattr(model, "classifier", None), nn.Linear):
        cause = extra_names[0] if extra_names else "no classifier"
        raise UserError(
            f"its head is not one linear layer: it has {cause}. Pass a model "
            "that AutoModelForTokenClassification saved"
        )
    return model.classifier


@torch.no_grad()
def copy_head(classifier: nn.Linear, tags: CheckpointTags, tagger: Any, *, is_iob1: bool) -> None:
    """Give the initialized `ner_crf` component `tagger` the scores of `classifier`.

    With zero transition scores, the CRF is the checkpoint's per-token softmax conditioned on the
    tag sequence being legal.
    """
    scheme, sources = tagger.scheme, tags.map_tags(tagger.scheme)
    output = tagger.model.get_ref("output").shims[0].module.linear
    crf = tagger.model.get_ref("decoder").shims[0].module
    rows = [source.row for source in sources]
    output.weight.copy_(classifier.weight[rows])
    output.bias.copy_(classifier.bias[rows])
    output.bias[[not source.is_trained for source in sources]] += UNTRAINED_SCORE
    for parameter in crf.parameters():
        parameter.zero_()
    for index in range(len(scheme.labels)):
        ends = {int(scheme.last[index]), int(scheme.single[index])}
        for start in {int(scheme.first[index]), int(scheme.single[index])}:
            for end in ends:
                # I after I continues an entity, even where I can also open one.
                if sources[start].role == "I" and sources[end].role in "BI":
                    crf.transitions[end, start] = UNTRAINED_SCORE
                    if is_iob1:
                        output.bias[start] = output.bias[scheme.middle[index]] + UNTRAINED_SCORE
                elif is_iob1 and sources[scheme.middle[index]].is_trained:
                    crf.transitions[end, start] = IOB1_BOUNDARY_SCORE
