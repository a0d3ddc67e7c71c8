"""Adversarial training (Miyato et al. 2017): a second update on perturbed hidden states."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from spacy.language import Language
from torch import Tensor, nn

from spacy_bert_crf.layers.packing import Groups
from spacy_bert_crf.models.transformer import find_transformer_nodes, get_encoder_shim
from spacy_bert_crf.util.errors import UserError

Callback = Callable[[Language, dict[str, Any]], None]


def build_adversary(size: float = 0.03, then: Callback | None = None) -> Callback:
    """Return a `[training.before_update]` callback that enables adversarial training.

    Args:
        size: Epsilon, the norm of the perturbation relative to that of the hidden states.
        then: Another such callback, called afterwards.
    """

    def before_update(nlp: Language, progress: dict[str, Any]) -> None:
        # No callback receives the batch, so `update` itself is replaced.
        nlp.update = partial(_update_adversarially, nlp, size)  # type: ignore[method-assign]
        if then:
            then(nlp, progress)

    return before_update


def _update_adversarially(nlp: Language, epsilon: float, examples: Any, **options: Any) -> Any:
    for node in find_transformer_nodes(nlp):
        # Both passes must compute the same rows.
        get_encoder_shim(node).module.early_exit = False
    with ExitStack() as hooks:
        for block in _find_first_trainable_blocks(nlp):
            hooks.enter_context(block.register_forward_pre_hook(Perturbation(epsilon)))
        update: Any = partial(type(nlp).update, nlp, examples, **options)
        losses = update(sgd=False)
        update(losses=None)
    return losses


def _find_first_trainable_blocks(nlp: Language) -> list[nn.Module]:
    first_blocks = []
    for node in find_transformer_nodes(nlp):
        blocks = getattr(get_encoder_shim(node).module.network, "blocks", [])
        first_blocks += [block for block in blocks if block.qkv.weight.requires_grad][:1]
    if not first_blocks:
        raise UserError(
            "adversarial training needs a BERT, RoBERTa, ERNIE, ELECTRA or DistilBERT with "
            "trainable layers: use one, or train with bert_bilstm_crf.cfg"
        )
    return first_blocks


class Perturbation:
    """A forward pre-hook for a transformer block, whose input has shape (wordpieces, width).

    Pass 1 records the input gradient; pass 2 adds it to the input, scaled by `epsilon`.
    """

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon
        self._offset: Tensor | None = None

    def __call__(self, block: nn.Module, inputs: tuple[Tensor, Groups]) -> tuple[Tensor, Groups]:
        hidden_states, groups = inputs
        if not block.training:
            return inputs
        if self._offset is not None:
            return hidden_states + self._offset, groups
        row_norm = self.epsilon * float(hidden_states.detach().norm()) / len(hidden_states) ** 0.5
        hidden_states.requires_grad_().register_hook(partial(self._store_offset, row_norm, groups))
        return inputs

    def _store_offset(self, row_norm: float, groups: Groups, gradient: Tensor) -> None:
        """Scale each window's gradient so that the root mean square of its row norms is given."""
        windows = gradient.split([length for count, length in groups for _ in range(count)])
        scaled = [rows * (row_norm * len(rows) ** 0.5 / (rows.norm() + 1e-12)) for rows in windows]
        self._offset = torch.cat(scaled)
