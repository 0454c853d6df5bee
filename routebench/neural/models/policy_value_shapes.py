"""The sizes of the policy-value network, for its torch module and its kernels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from routebench.neural.models.architecture import Architecture

# How many numbers describe a move.
MOVE_FEATURES = {"pack2d": 48, "pack3d": 48, "tsp": 22}


def tensor_shapes(architecture: "Architecture") -> dict[str, tuple[int, ...]]:
    hidden, features = architecture.hidden, MOVE_FEATURES[architecture.problem]
    inputs = {"embed": features, "context": 2 * hidden, "judge": 2 * hidden}
    return {
        **{f"{name}.weight": (hidden, size) for name, size in (inputs | {"mix": hidden}).items()},
        **{f"{name}.bias": (hidden,) for name in inputs},
        **{f"{name}.weight": (1, hidden) for name in ("policy", "value")},
    }
