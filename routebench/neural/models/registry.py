"""The model families. A new one is a file with its torch module, and a row here.

A row holds what must be known without importing torch, which takes seconds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from routebench.neural.models import attention_shapes, policy_value_shapes

if TYPE_CHECKING:
    from routebench.neural.models.base import Network


@dataclass(frozen=True)
class Family:
    """Classes are named as `module:Class` within `routebench.neural`, and imported on first use."""

    network: str
    problems: tuple[str, ...]
    # The fields of `Architecture` that it reads.
    options: tuple[str, ...] = ()
    # A file beside its authors' checkpoints that is needed to read them.
    settings_file: str | None = None
    # Whether `train` can make one.
    is_trainable: bool = True
    # If not, a direct move that overloads becomes one by the depot.
    masks_overloads: bool = True
    tensor_decoding: str = "decoding.tensors.backend:TensorBackend"
    # Compiled back ends are optional. The CPU's decodes without torch, so it needs the shapes.
    cpu_decoding: str | None = None
    cpu_training: str | None = None
    shapes: Callable[[Any], dict[str, tuple[int, ...]]] | None = None

    def network_class(self) -> "type[Network]":
        network: type[Network] = load_class(self.network)
        return network


_on_subproblems = partial(
    Family,
    problems=("tsp", "cvrp"),
    is_trainable=False,
    tensor_decoding="decoding.tensors.scorer:TensorScorer",
)
FAMILIES = {
    "attention": Family(
        "models.attention:AttentionModel",
        attention_shapes.PROBLEMS,
        ("layers", "hidden", "norm", "distance", "exact_loads", "shortcut", "centred"),
        settings_file=attention_shapes.SETTINGS_FILE,
        cpu_decoding="decoding.cpu.backend:CompiledBackend",
        cpu_training="training.cpu.backend:CompiledTraining",
        shapes=attention_shapes.tensor_shapes,
    ),
    "pomo": Family(
        "models.pomo:POMO",
        ("tsp", "cvrp"),
        is_trainable=False,
        cpu_decoding="decoding.cpu.backend:CompiledBackend",
        shapes=attention_shapes.tensor_shapes,
    ),
    "lehd": _on_subproblems(
        "models.lehd:LEHD", masks_overloads=False, cpu_decoding="decoding.cpu.lehd:CompiledLEHD"
    ),
    "bq": _on_subproblems("models.bq:BQ"),
    "bq-perceiver": _on_subproblems("models.bq_perceiver:BQPerceiver"),
    "pointer": Family("models.pointer:PointerNetwork", ("tsp",)),
    "r2": Family(
        "models.policy_value:PolicyValueNetwork",
        tuple(policy_value_shapes.MOVE_FEATURES),
        ("hidden",),
        shapes=policy_value_shapes.tensor_shapes,
    ),
}


def load_class(name: str) -> Any:
    return resolve_name(f"routebench.neural.{name}")
