"""Any Hugging Face encoder, behind the interface of `layers.bert.Bert`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from spacy_bert_crf.layers.kernels import select_dtype


def create_config(settings: dict[str, Any]) -> Any:
    """Return the config of a class built into transformers, from the content of config.json."""
    from transformers import AutoConfig

    # A key such as attn_implementation can name a kernel that transformers downloads and runs.
    settings = {key: value for key, value in settings.items() if "implementation" not in key}
    settings["return_dict"] = True
    return AutoConfig.for_model(**settings)


class HuggingFaceEncoder(nn.Module):
    """A model of transformers, for architectures that `Bert` does not compute.

    Args:
        config: The content of the model's config.json.
        precision: The floating-point precision setting.
    """

    def __init__(self, *, config: dict[str, Any], precision: str) -> None:
        from transformers import AutoModel

        super().__init__()
        self.precision = precision
        # Buffers such as position_ids are not saved, so they cannot start on the meta device.
        with torch.device("cpu"):
            self.model = AutoModel.from_config(
                create_config(config), trust_remote_code=False, dtype=torch.float32
            )

    def freeze(self, fraction: float) -> None:
        """Freeze every parameter if `fraction` is 1, else none: the layer structure is unknown."""
        self.requires_grad_(fraction < 1)

    def forward(self, input_ids: Tensor, groups: Sequence[tuple[int, int]]) -> Tensor:
        """Encode packed windows.

        Args:
            input_ids: (rows,), the windows concatenated without padding.
            groups: (window count, window length) of each run of equally long windows.

        Returns:
            The hidden states, (rows, hidden_size), in float32.
        """
        dtype = select_dtype(self.precision, input_ids.device, training=self.training)
        batches = input_ids.split([count * length for count, length in groups])
        with (
            # Some encoders cache tensors, and training rejects those created in inference mode.
            torch.inference_mode(False),
            torch.set_grad_enabled(self.training),
            torch.autocast(input_ids.device.type, dtype, enabled=dtype != torch.float32),
        ):
            outputs = [self.model(input_ids=b.view(shape))[0] for b, shape in zip(batches, groups)]
        return torch.cat([output.flatten(0, 1) for output in outputs]).float()
