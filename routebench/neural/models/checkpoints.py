"""Converting the checkpoint of a model's authors, with no tensor left over."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.neural.models.architecture import Architecture, Weights


@dataclass
class Checkpoint:
    """`tensors` are those not yet taken. They are in float64, so that folding loses nothing."""

    path: Path
    tensors: dict[str, Floats]

    @classmethod
    def within(cls, saved: Any, key: str, telltale: str, path: Path) -> Self | None:
        """The state dict under `key`, or a bare one. None unless it has the `telltale` tensor."""
        state = saved.get(key, saved) if isinstance(saved, dict) else None
        if not isinstance(state, dict) or telltale not in state:
            return None
        return cls(path, {name: value.double().numpy(force=True) for name, value in state.items()})

    def count(self, prefix: str) -> int:
        """How many layers are numbered under it."""
        own = (name.removeprefix(f"{prefix}.").partition(".")[0] for name in self.tensors)
        return len(set(filter(str.isdecimal, own)))

    def take(self, name: str) -> Floats:
        return self.tensors.pop(name)

    def weight_and_bias(self, module: str) -> tuple[Floats, Floats]:
        return self.take(f"{module}.weight"), self.take(f"{module}.bias")

    def affine(self, source: str, target: str) -> dict[str, Floats]:
        weight, bias = self.weight_and_bias(source)
        return {f"{target}.weight": weight, f"{target}.bias": bias}

    def finish(self, architecture: Architecture, ours: dict[str, Any]) -> Weights:
        if self.tensors:
            extra = min(self.tensors)
            raise InputError(f"{self.path} has a tensor that the network does not: '{extra}'")
        return Weights(architecture, ours)
