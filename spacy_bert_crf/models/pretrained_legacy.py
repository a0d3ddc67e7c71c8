"""Reading a pytorch_model.bin saved before PyTorch 1.6, without executing its pickles.

Many Chinese encoders, such as RoBERTa-wwm, were published in that format, and `torch.load` reads
it only with `weights_only=False`. The file holds five pickles: a magic number, a version, system
information, the state dict and its storage keys. Each storage follows, after its element count.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

_STORAGE_DTYPES = {
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "DoubleStorage": "<f8",
    "LongStorage": "<i8",
}


class _StateDictUnpickler(pickle.Unpickler):
    """Builds only containers, numbers and strings. A tensor becomes its tuple of arguments."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: arguments
        if module == "torch" and name in _STORAGE_DTYPES:
            return _STORAGE_DTYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a state dict")

    def persistent_load(self, storage_id: Any) -> tuple[str, str]:
        _, dtype, key, *_ = storage_id
        return key, dtype


def read_legacy_weights(path: Path) -> dict[str, Tensor]:
    """Return the state dict in `path`. Any other object raises `pickle.UnpicklingError`."""
    with path.open("rb") as file:
        *_, state, keys = [_StateDictUnpickler(file).load() for _ in range(5)]
        dtypes = dict(arguments[0] for arguments in state.values())
        storages = {}
        for key in keys:
            count = int.from_bytes(file.read(8), "little")
            storages[key] = torch.from_numpy(np.fromfile(file, dtypes[key], count))
    return {
        name: storages[key].as_strided(shape, strides, offset)
        for name, ((key, _), offset, shape, strides, *_) in state.items()
    }
