"""The networks' shapes: the attention model of Kool et al. with its options, and the others."""

from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

from routebench.common.arrays import Singles
from routebench.common.errors import InputError, unknown
from routebench.problems import PROBLEMS, ROUTING

WIDTH, HEADS, HEAD_WIDTH = 128, 8, 16
CLIP = 10.0
NORM_EPSILON = 1e-5

Norm = Literal["batch", "instance", "layer"]
NORMS = "batch", "instance", "layer"
# The options that each model heeds.
OPTIONS = {
    "attention": (
        "model",
        "layers",
        "hidden",
        "norm",
        "distance",
        "exact_loads",
        "shortcut",
        "centred",
    ),
    "pointer": ("model",),
    "r2": ("model", "hidden"),
}

# What the decoder needs of each node, side by side. Only TSP has anchors: its first node's query.
KEYS, VALUES, LOGIT_KEYS, QUERIES, ANCHORS = range(5)

_FEATURES = {"tsp": 2, "cvrp": 3, "sdvrp": 3, "op": 3, "pctsp": 4, "spctsp": 4}
_CENTRED_FEATURES = 7
SUPPORTED = tuple(_FEATURES)
# What the tree search's network is shown of each move.
MOVE_FEATURES = {"pack2d": 48, "pack3d": 48, "tsp": 22}


@dataclass(frozen=True)
class Architecture:
    """The options beyond the paper's are off by default."""

    problem: str
    layers: int = 3
    hidden: int = 512
    norm: Norm = "batch"
    # Scores and logits fall by a learned multiple of distance × √nodes.
    distance: bool = False
    exact_loads: bool = False
    # The query is added to its glimpse, so that a logit depends directly on where the vehicle is.
    shortcut: bool = False
    # Nodes are shown as they lie from the depot, where there is one.
    centred: bool = False
    model: str = "attention"

    def __post_init__(self) -> None:
        if self.model not in OPTIONS:
            raise unknown("model", self.model, OPTIONS)
        if self.problem not in PROBLEMS:
            raise unknown("problem", self.problem, PROBLEMS)
        problems = {"attention": SUPPORTED, "pointer": ("tsp",), "r2": MOVE_FEATURES}[self.model]
        if self.problem not in problems:
            names = ", ".join(problems)
            raise InputError(f"the {self.model} model is for {names}, not {self.problem}")
        if self.norm not in NORMS:
            raise unknown("norm", self.norm, NORMS)
        if not (1 <= self.layers <= 64 and 0 < self.hidden <= 8192 and self.hidden % 64 == 0):
            raise InputError("layers must be from 1 to 64, and hidden a multiple of 64 up to 8,192")

    @property
    def features(self) -> int:
        return _CENTRED_FEATURES if self.centred and self.has_depot else _FEATURES[self.problem]

    @property
    def has_depot(self) -> bool:
        return ROUTING[self.problem].has_depot

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor of the network. Matrices are output by input."""
        if self.model == "pointer":
            return _pointer_shapes()
        if self.model == "r2":
            return _guide_shapes(MOVE_FEATURES[self.problem], self.hidden)
        statistics = ("running_mean", "running_var") if self.norm == "batch" else ()
        layer = {
            "qkv.weight": (3 * WIDTH, WIDTH),
            "out.weight": (WIDTH, WIDTH),
            "up.weight": (self.hidden, WIDTH),
            "up.bias": (self.hidden,),
            "down.weight": (WIDTH, self.hidden),
            "down.bias": (WIDTH,),
            **{
                f"norm{k}.{name}": (WIDTH,)
                for k in "12"
                for name in ("weight", "bias", *statistics)
            },
            **({"distance": (HEADS,)} if self.distance else {}),
        }
        return {
            "embed.weight": (WIDTH, self.features),
            "embed.bias": (WIDTH,),
            **({"depot.weight": (WIDTH, 2), "depot.bias": (WIDTH,)} if self.has_depot else {}),
            **{f"layers.{k}.{n}": shape for k in range(self.layers) for n, shape in layer.items()},
            "project.weight": ((5 - self.has_depot) * WIDTH, WIDTH),
            "graph.weight": (WIDTH, WIDTH),
            # The query of TSP's first step; otherwise that of one unit of budget left.
            "step": (WIDTH,),
            # What a unit of remaining demand adds to a key, a value and a logit key.
            **({"remaining": (3, WIDTH)} if self.problem == "sdvrp" else {}),
            # One for each head, and one for the logits.
            **({"distance": (HEADS + 1,)} if self.distance else {}),
        }


def _pointer_shapes() -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {"embed.weight": (WIDTH, 2), "start": (WIDTH,)}
    for lstm, part in product(("encoder", "decoder"), ("ih", "hh")):
        shapes[f"{lstm}.weight_{part}_l0"] = 4 * WIDTH, WIDTH
        shapes[f"{lstm}.bias_{part}_l0"] = (4 * WIDTH,)
    for attention in ("glimpse", "pointer"):
        shapes |= {f"{attention}.{part}.weight": (WIDTH, WIDTH) for part in ("query", "key")}
        shapes |= {f"{attention}.{part}": (WIDTH,) for part in ("query.bias", "key.bias", "mix")}
    return shapes


def _guide_shapes(features: int, hidden: int) -> dict[str, tuple[int, ...]]:
    inputs = {"embed": features, "context": 2 * hidden, "judge": 2 * hidden}
    return {
        **{f"{name}.weight": (hidden, size) for name, size in (inputs | {"mix": hidden}).items()},
        **{f"{name}.bias": (hidden,) for name in inputs},
        **{f"{name}.weight": (1, hidden) for name in ("policy", "value")},
    }


class Weights(NamedTuple):
    architecture: Architecture
    tensors: dict[str, Singles]
