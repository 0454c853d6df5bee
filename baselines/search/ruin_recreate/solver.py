"""The `ruin-recreate` solver."""

import time as clock
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from routebench.common.errors import Skip
from routebench.problems import SDVRP, VARIANTS, Instances, Routes
from routebench.solver.interface import ANY_FLEET, ANY_GEOMETRY, Answer

from ...compiled import CompiledSolver, preload_scipy
from .params import LARGE

_USUAL_ITERATIONS = 100_000
# By problem, so that a change to one's search leaves the others' stored results in use.
_REVISIONS = {"tsp": 2, "cvrp": 3, "sdvrp": 3, "op": 2, "pctsp": 2} | dict.fromkeys(VARIANTS, 1)
_MOST_FULL_LOADS = 1_000_000


@dataclass(kw_only=True)
class RuinRecreate(CompiledSolver[Instances]):
    """Stops after `time` or `iterations`. Only a run without `time` can be repeated exactly."""

    problems = tuple(_REVISIONS)
    handles = ANY_GEOMETRY | ANY_FLEET
    batched = False
    stops_on_request = True

    time: float | None = None
    iterations: int | None = None
    seed: int = 0
    revision: int = field(default=1, init=False)

    def __post_init__(self) -> None:
        if not self.time:
            self.iterations = self.iterations or _USUAL_ITERATIONS

    def bind(self, instances: Instances) -> Self:
        if isinstance(instances, SDVRP):
            loads = (instances.demand.sum(axis=1) / instances.capacity).max()
            if loads > _MOST_FULL_LOADS:
                raise Skip(f"it is limited to {_MOST_FULL_LOADS:,} vehicle loads in an instance")
        bound = self.changed()
        bound.revision = _REVISIONS[instances.name]
        return bound

    def version(self) -> str:
        return str(self.revision)

    def warm_up(self, instances: Instances) -> None:
        preload_scipy(instances)
        # Which code runs depends on the instance's metric, limits and size.
        nodes = min(instances.nodes, LARGE + 1)
        self.on_small_budget().solve(instances[:1].renumbered(np.arange(nodes)))

    def solve(self, instances: Instances) -> Answer:
        started = clock.clock_gettime(clock.CLOCK_MONOTONIC)
        if instances.nodes == 1:
            return Answer(Routes.from_lists([[0]]))
        from .solving import solve_instance  # It imports numba, which only a worker needs.

        return solve_instance(instances, started, self.time, self.iterations, self.seed)
