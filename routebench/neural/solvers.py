"""The networks' solvers. They import numba and torch only when they solve."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, Self

from routebench.common.errors import InputError, Skip
from routebench.neural.decoding.config import BEAM, MULTISTART_GREEDY, SAMPLE, DecodeConfig
from routebench.neural.learned import LearnedSolver
from routebench.neural.models.registry import FAMILIES
from routebench.problems import SDVRP, Instances, Routes
from routebench.solver.interface import Group, require_fleet

_MAX_BEAM_SIZE = 20_000_000
_MAX_LOADS_PER_NODE = 100
# Raise this when the rounding to bfloat16 changes. Results in float32 then stay valid.
_BF16_REVISION = 2


@dataclass(kw_only=True)
class NetworkSolver(LearnedSolver):
    uses_device = True
    revision = 2

    precision: Literal["float32", "bf16"] = "float32"

    @abstractmethod
    def config(self, instances: Instances) -> DecodeConfig: ...

    def bind(self, instances: Instances) -> Self:
        if instances.stochastic and self.group() is not Group.CONSTRUCTION:
            raise Skip("choosing the best of several routes would use hindsight")
        if isinstance(instances, SDVRP):
            loads = instances.demand.mean(axis=1) / instances.capacity
            if loads.max() > _MAX_LOADS_PER_NODE:
                raise Skip(f"it is limited to {_MAX_LOADS_PER_NODE} vehicle loads a customer")
        return super().bind(instances)

    def is_fast_on_cpu(self) -> bool:
        return FAMILIES[self.model].cpu_decoding is not None

    def version(self) -> str:
        if self.precision == "bf16":
            return f"{super().version()} bf16 {_BF16_REVISION}"
        return super().version()

    def solve(self, instances: Instances) -> Routes:
        from routebench.neural.decoding.backends import best_routes, open_backend

        assert self.file is not None
        backend = open_backend(self.file, self.checksum, self.device, self.precision)
        given = self.parameters()
        seed, augmentations = given.get("seed", 0), given.get("symmetries", 1)
        routes = best_routes(backend, instances, self.config(instances), seed, augmentations)
        require_fleet(instances, routes)
        return routes


class Greedy(NetworkSolver):
    def group(self) -> Group:
        return Group.CONSTRUCTION

    def config(self, instances: Instances) -> DecodeConfig:
        return DecodeConfig()


@dataclass(kw_only=True)
class Sampling(NetworkSolver):
    samples: int = 1280
    temperature: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1e-6 <= self.temperature <= 1e6:
            raise InputError(f"temperature must be from 1e-6 to 1e6, not {self.temperature}")

    def group(self) -> Group:
        return Group.SEARCH if self.samples > 1 else Group.CONSTRUCTION

    def config(self, instances: Instances) -> DecodeConfig:
        return DecodeConfig(SAMPLE, self.samples, float(self.temperature))


@dataclass(kw_only=True)
class Beam(NetworkSolver):
    uses_device = False

    width: int = 1280

    def group(self) -> Group:
        return Group.SEARCH if self.width > 1 else Group.CONSTRUCTION

    def bind(self, instances: Instances) -> Self:
        if not FAMILIES[self.model].cpu_decoding:
            raise Skip("beam search needs a compiled back end")
        if self.width * instances.nodes > _MAX_BEAM_SIZE:
            raise Skip(f"its width times the number of nodes is limited to {_MAX_BEAM_SIZE:,}")
        return super().bind(instances)

    def config(self, instances: Instances) -> DecodeConfig:
        return DecodeConfig(BEAM, self.width)


@dataclass(kw_only=True)
class Multistart(NetworkSolver):
    """POMO's inference: greedy from every first move, with ×8 augmentation."""

    symmetries: int = 8

    def __post_init__(self) -> None:
        if not 1 <= self.symmetries <= 8:
            raise InputError(f"symmetries must be from 1 to 8, not {self.symmetries}")

    def config(self, instances: Instances) -> DecodeConfig:
        return DecodeConfig(MULTISTART_GREEDY, instances.nodes)


@dataclass(kw_only=True)
class Pointer(NetworkSolver):
    """The Pointer Network: greedy, or the best of more than one sample."""

    problems = FAMILIES["pointer"].problems
    max_n = 1000
    threaded = False
    model = "pointer"
    revision = 1

    weights: str = "bundled"
    precision: Literal["float32"] = "float32"
    samples: int = 1
    seed: int = 0

    def group(self) -> Group:
        return Group.SEARCH if self.samples > 1 else Group.CONSTRUCTION

    def config(self, instances: Instances) -> DecodeConfig:
        return DecodeConfig(SAMPLE, self.samples) if self.samples > 1 else DecodeConfig()
