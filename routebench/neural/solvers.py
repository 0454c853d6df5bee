"""The networks' solvers. They import numba and torch only when they solve."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, Self

from routebench.common.errors import InputError, Skip
from routebench.neural.learned import LearnedSolver
from routebench.neural.policy import BEAM, EVERY_START, SAMPLE, Policy
from routebench.problems import SDVRP, Instances, Routes
from routebench.solver.interface import Group

_MAX_BEAM_SIZE = 20_000_000
_MAX_LOADS_PER_NODE = 100
# Of which numbers are rounded to bfloat16. A change there leaves results in float32 valid.
_BF16_REVISION = 2


@dataclass(kw_only=True)
class _NetworkSolver(LearnedSolver):
    uses_device = True
    revision = 2

    precision: Literal["float32", "bf16"] = "float32"

    @abstractmethod
    def policy(self, instances: Instances) -> Policy: ...

    def bind(self, instances: Instances) -> Self:
        if instances.stochastic and self.group() is not Group.CONSTRUCTION:
            raise Skip("choosing the best of several routes would use hindsight")
        if isinstance(instances, SDVRP):
            loads = instances.demand.mean(axis=1) / instances.capacity
            if loads.max() > _MAX_LOADS_PER_NODE:
                raise Skip(f"it is limited to {_MAX_LOADS_PER_NODE} vehicle loads a customer")
        return super().bind(instances)

    def version(self) -> str:
        if self.precision == "bf16" and self.model == "attention":
            return f"{super().version()} bf16 {_BF16_REVISION}"
        return super().version()

    def solve(self, instances: Instances) -> Routes:
        from routebench.neural.decoding import best_routes, open_model

        assert self.file is not None
        model = open_model(self.file, self.checksum, self.device, self.precision)
        return best_routes(model, instances, self.policy(instances), self._seed(), self._views())

    def _seed(self) -> int:
        return 0

    def _views(self) -> int:
        return 1


class Greedy(_NetworkSolver):
    def group(self) -> Group:
        return Group.CONSTRUCTION

    def policy(self, instances: Instances) -> Policy:
        return Policy()


@dataclass(kw_only=True)
class Sampling(_NetworkSolver):
    samples: int = 1280
    temperature: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1e-6 <= self.temperature <= 1e6:
            raise InputError(f"temperature must be from 1e-6 to 1e6, not {self.temperature}")

    def group(self) -> Group:
        return Group.SEARCH if self.samples > 1 else Group.CONSTRUCTION

    def policy(self, instances: Instances) -> Policy:
        return Policy(SAMPLE, self.samples, float(self.temperature))

    def _seed(self) -> int:
        return self.seed


@dataclass(kw_only=True)
class Beam(_NetworkSolver):
    uses_device = False

    width: int = 1280

    def group(self) -> Group:
        return Group.SEARCH if self.width > 1 else Group.CONSTRUCTION

    def bind(self, instances: Instances) -> Self:
        if self.width * instances.nodes > _MAX_BEAM_SIZE:
            raise Skip(f"its width times the number of nodes is limited to {_MAX_BEAM_SIZE:,}")
        return super().bind(instances)

    def policy(self, instances: Instances) -> Policy:
        return Policy(BEAM, self.width)


@dataclass(kw_only=True)
class Multistart(_NetworkSolver):
    """Greedy from every first move, on each of the square's symmetries."""

    symmetries: int = 8

    def __post_init__(self) -> None:
        if not 1 <= self.symmetries <= 8:
            raise InputError(f"symmetries must be from 1 to 8, not {self.symmetries}")

    def policy(self, instances: Instances) -> Policy:
        return Policy(EVERY_START, instances.nodes)

    def _views(self) -> int:
        return self.symmetries


@dataclass(kw_only=True)
class Pointer(_NetworkSolver):
    """The Pointer Network: greedy, or the best of more than one sample."""

    problems = ("tsp",)
    max_n = 1000
    threaded = False
    model = "pointer"
    revision = 1

    weights: str = "bundled"
    samples: int = 1
    seed: int = 0

    def bind(self, instances: Instances) -> Self:
        if re.fullmatch(r"paper\d*", self.weights):
            raise Skip("the paper's authors published no Pointer Network; `routebench train` one")
        return super().bind(instances)

    def group(self) -> Group:
        return Group.SEARCH if self.samples > 1 else Group.CONSTRUCTION

    def policy(self, instances: Instances) -> Policy:
        return Policy(SAMPLE, self.samples) if self.samples > 1 else Policy()

    def _seed(self) -> int:
        return self.seed
