"""A network's family and options, and its weights."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from routebench.common.arrays import Singles
from routebench.common.errors import InputError, unknown
from routebench.neural.models.registry import FAMILIES, Family
from routebench.problems import PROBLEMS, ROUTING
from routebench.problems.variants import ALL_VARIANTS, VARIANTS

Norm = Literal["batch", "instance", "layer"]
NORMS = "batch", "instance", "layer"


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
        if self.model not in FAMILIES:
            raise unknown("model", self.model, FAMILIES)
        if self.problem not in (*PROBLEMS, ALL_VARIANTS):
            raise unknown("problem", self.problem, PROBLEMS)
        if self.problem not in self.family.problems:
            names = ", ".join(self.family.problems)
            raise InputError(f"the {self.model} model is for {names}, not {self.problem}")
        if self.norm not in NORMS:
            raise unknown("norm", self.norm, NORMS)
        if not (1 <= self.layers <= 64 and 0 < self.hidden <= 8192 and self.hidden % 64 == 0):
            raise InputError("layers must be from 1 to 64, and hidden a multiple of 64 up to 8,192")

    @property
    def family(self) -> Family:
        return FAMILIES[self.model]

    @property
    def has_depot(self) -> bool:
        return self.has_resources or ROUTING[self.problem].has_depot

    @property
    def has_resources(self) -> bool:
        return self.problem in (*VARIANTS, ALL_VARIANTS)

    def fits(self, problem: str) -> bool:
        """The variants have one network, which also serves for CVRP."""
        return problem in ("cvrp", *VARIANTS) if self.has_resources else problem == self.problem

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Those of all the network's tensors."""
        if self.family.shapes:
            return self.family.shapes(self)
        tensors = self.family.network_class()(self).state_dict()
        return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


class Weights(NamedTuple):
    architecture: Architecture
    tensors: dict[str, Singles]
