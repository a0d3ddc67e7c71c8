"""Fitting exit heads to a trained encoder, from its own predictions on unlabeled text."""

from collections import defaultdict

import numpy as np
import torch
from spacy.attrs import IDX, IS_SPACE
from spacy.language import Language
from torch import Tensor, nn

from spacy_bert_crf.layers.activations import capture_activations
from spacy_bert_crf.layers.encoder import MAX_ROWS
from spacy_bert_crf.layers.exits import ExitHead
from spacy_bert_crf.models.encoder_setup import add_exit_heads
from spacy_bert_crf.models.shim import TorchShim
from spacy_bert_crf.models.transformer_data import DocData, concatenate_windows
from spacy_bert_crf.quantization.agreement import Reference
from spacy_bert_crf.tokenization.characters import split_characters

STEPS, BATCH_ROWS, LEARNING_RATE = 300, 256, 2e-3
# Rows below this probability are averaged into the state of exited rows.
_OUTSIDE_PROBABILITY = 0.01


def fit_exit_heads(shim: TorchShim, nlp: Language, reference: Reference) -> None:
    """Add exit heads to the BERT of `shim`, and train them on the marginals in `reference`."""
    torch.manual_seed(0)
    shim.build(*add_exit_heads((shim.spec, shim.module.state_dict())))
    bert = shim.module.network
    depths = [*bert.exits.layers, len(bert.blocks)]
    states, targets = _collect_states(shim, nlp, reference, [f"blocks.{d - 1}" for d in depths])
    for head, inputs in zip(bert.exits.heads, states):
        _train_head(head, inputs, targets)
    is_outside = targets <= max(_OUTSIDE_PROBABILITY, float(targets.min()))
    bert.exits.outside_state.copy_(states[-1][is_outside].float().mean(dim=0))
    shim.module.eval()


def _collect_states(
    shim: TorchShim, nlp: Language, reference: Reference, blocks: list[str]
) -> tuple[list[Tensor], Tensor]:
    """Return the output (wordpieces, width) of each of `blocks`, and targets (wordpieces,)."""
    data, doc_targets = [], []
    for text, probabilities in zip(reference.texts, reference.inside_probabilities):
        doc = nlp.make_doc(text)
        item = DocData(shim, doc).by_character()
        units = split_characters(doc) if item.reads_characters else doc
        offsets, is_space = units.to_array([IDX, IS_SPACE]).T
        item.exit_targets = np.zeros(len(item.encoding.ids), np.float32)
        item.set_exit_targets(np.where(is_space, np.nan, probabilities[offsets]))
        data.append(item)
        doc_targets.append(item.exit_targets)
    batches = list(shim.module.pack_batches(*concatenate_windows(data), MAX_ROWS["cpu"]))
    outputs: dict[str, list[Tensor]] = defaultdict(list)
    bert = shim.module.network
    capture_activations(
        bert,
        blocks,
        lambda name, inputs, output: outputs[name].append(output.bfloat16()),
        torch.no_grad()(lambda: [len(bert(torch.from_numpy(b.ids), b.groups)) for b in batches]),
    )
    indices = torch.from_numpy(np.concatenate([batch.output_indices for batch in batches]))
    targets = torch.from_numpy(np.concatenate(doc_targets))[indices[indices >= 0]]
    return [torch.cat(outputs.pop(name))[indices >= 0] for name in blocks], targets


@torch.enable_grad()
def _train_head(head: ExitHead, inputs: Tensor, targets: Tensor) -> None:
    optimizer = torch.optim.AdamW(head.train().requires_grad_().parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, STEPS)
    for rows in torch.randint(len(targets), (STEPS, BATCH_ROWS)):
        # Dropout keeps the head from memorizing the text on which its threshold is chosen.
        logits = head(nn.functional.dropout(inputs[rows].float(), 0.2))
        nn.functional.binary_cross_entropy_with_logits(logits, targets[rows]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
