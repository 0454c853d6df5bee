"""The compiled constructions as solvers. Only a worker that solves has to import numba."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

from routebench.common.errors import Skip
from routebench.problems import CVRP, OP, TSP, VARIANTS, Routes, Trait
from routebench.solver.interface import ANY_FLEET, ANY_GEOMETRY, require_positive

from ..compiled import MOST_FOR_ALL_PAIRS, BestOfMany, Construction, preload_scipy

_MAX_SAMPLED_N = 5_000


class NearestNeighbor(Construction[TSP]):
    problems = ("tsp",)

    def solve(self, instances: TSP) -> Routes:
        from .nearest_neighbor import construct

        return construct(instances)


class _Insertion(Construction[TSP]):
    problems = ("tsp",)
    rule: ClassVar[str]

    def solve(self, instances: TSP) -> Routes:
        from .insertion import construct

        return construct(instances, self.rule, **self.parameters())


@dataclass(kw_only=True)
class RandomInsertion(_Insertion):
    """Without a seed it takes the nodes as they are listed, which is random on a generated set."""

    rule = "random"

    seed: int | None = None


class NearestInsertion(_Insertion):
    rule = "nearest"


class FarthestInsertion(_Insertion):
    rule = "farthest"


class SequentialInsertion(Construction[CVRP]):
    """It gives no solution if its routes are more than the fleet."""

    problems = ("cvrp", *VARIANTS)
    handles = ANY_GEOMETRY | ANY_FLEET
    max_n = 20_000
    batched = False

    def solve(self, instances: CVRP) -> Routes:
        from .sequential_insertion import construct

        return construct(instances)


@dataclass(kw_only=True)
class Savings(BestOfMany[CVRP]):
    problems = ("cvrp", "vrpl")
    handles = ANY_GEOMETRY | {Trait.LENGTH_LIMIT}

    depth: int = 10
    is_sparse: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive({"depth": self.depth})

    def bind(self, instances: CVRP) -> Self:
        bound = self.changed()
        bound.is_sparse = instances.nodes > MOST_FOR_ALL_PAIRS
        return bound

    def version(self) -> str:
        return "2" if self.is_sparse else "1"

    def warm_up(self, instances: CVRP) -> None:
        preload_scipy(instances)
        super().warm_up(instances)

    def solve(self, instances: CVRP) -> Routes:
        from .savings import construct

        return construct(instances, self.samples, self.depth, self.seed)


class Sweep(BestOfMany[CVRP]):
    problems = ("cvrp",)
    handles = frozenset({Trait.ASYMMETRIC})

    def solve(self, instances: CVRP) -> Routes:
        from .sweep import construct

        return construct(instances, self.samples, self.seed)


class Tsiligirides(BestOfMany[OP]):
    problems = ("op",)

    def bind(self, instances: OP) -> Self:
        if self.samples > 1 and instances.n > _MAX_SAMPLED_N:
            raise Skip(f"with more than one sample it is limited to n={_MAX_SAMPLED_N:,}")
        return super().bind(instances)

    def solve(self, instances: OP) -> Routes:
        from .tsiligirides import construct

        return construct(instances, self.samples, self.seed)
