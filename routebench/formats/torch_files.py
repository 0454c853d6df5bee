"""Files of `torch.save`, read without running code.

Today's torch refuses the format from before 1.6, which Kool et al. published their weights in,
unless it may run whatever code the file names. So that format is read here.
"""

import io
import pickle
from collections import Counter, OrderedDict
from math import prod
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from routebench.common.errors import InputError

_STORAGES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "LongStorage": torch.int64,
    "ByteStorage": torch.uint8,
}


def load_torch_file(path: Path) -> Any:
    content = path.read_bytes()
    try:
        if content.startswith(b"PK"):  # A zip file.
            return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        return _load_legacy(content)
    except Exception as error:  # torch raises many kinds, depending on where the file goes wrong.
        raise InputError("it is damaged, or holds more than plain tensors") from error


class _Unpickler(pickle.Unpickler):
    """It builds containers and tensors, and nothing else."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.storages: dict[str, Tensor] = {}
        self._bytes_left = len(file.getbuffer())

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "collections", "Counter":  # A scheduler's milestones.
                return Counter
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _tensor(*arguments)  # New, since a pickle can alter it.
            case "torch", _ if name in _STORAGES:
                return _STORAGES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is no tensor")

    def persistent_load(self, pid: Any) -> Tensor:
        _, dtype, key, _, size, view = pid
        if key not in self.storages:
            self._bytes_left -= size * dtype.itemsize
            if view is not None or self._bytes_left < 0:
                raise pickle.UnpicklingError("a tensor's data is not in the file")
            self.storages[key] = torch.full((size,), 0, dtype=dtype)
        return self.storages[key]


def _tensor(storage: Tensor, offset: int, shape: Any, strides: Any, *_: Any) -> Tensor:
    if prod(shape) > len(storage):
        raise pickle.UnpicklingError("a tensor is larger than its data")
    return storage.as_strided(shape, strides, offset)


def _load_legacy(content: bytes) -> Any:
    """Three pickles of header, the object, its storages' keys, and then each storage's bytes."""
    file = io.BytesIO(content)
    for _ in range(3):
        _Unpickler(file).load()
    reader = _Unpickler(file)
    saved = reader.load()
    for key in _Unpickler(file).load():
        storage = reader.storages.pop(key)
        # Its length comes first, again.
        if len(file.read(8)) < 8 or file.readinto(storage.numpy().data) != storage.nbytes:
            raise pickle.UnpicklingError("the file ends early")
    if reader.storages:
        raise pickle.UnpicklingError("a tensor's data is not in the file")
    return saved
