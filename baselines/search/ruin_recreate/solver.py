"""The `ruin-recreate` solver."""

import time as clock
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from routebench.common.errors import NoSolution
from routebench.problems import OP, SDVRP, Instances, Routes, Trait
from routebench.solver.interface import ANY_GEOMETRY, Answer

from ...compiled import CompiledSolver
from .params import PARAMS, params_for

_USUAL_ITERATIONS = 100_000
# By problem, so that a change to one's search leaves the others' stored results in use.
_REVISIONS = {"cvrp": 2, "sdvrp": 2}


@dataclass(kw_only=True)
class RuinRecreate(CompiledSolver[Instances]):
    """Stops after `time` or `iterations`. Only a run without `time` can be repeated exactly."""

    problems = tuple(PARAMS)
    handles = ANY_GEOMETRY | {Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT}
    batched = False

    time: float | None = None
    iterations: int | None = None
    seed: int = 0
    revision: int = field(default=1, init=False)

    def __post_init__(self) -> None:
        if not self.time:
            self.iterations = self.iterations or _USUAL_ITERATIONS

    def bind(self, instances: Instances) -> Self:
        bound = self.changed()
        bound.revision = _REVISIONS.get(instances.name, 1)
        return bound

    def version(self) -> str:
        return str(self.revision)

    def solve(self, instances: Instances) -> Answer:
        # These import numba, which only a worker needs.
        from routebench.kernels.randomness import streams

        from .data import full_loads, problem_data
        from .population import search_routes

        started = clock.clock_gettime(clock.CLOCK_MONOTONIC)
        budget = started, float(self.time or np.inf), float(self.iterations or np.inf)
        if instances.nodes == 1:
            return Answer(Routes.from_lists([[0]]))
        data, rng = problem_data(instances), streams(instances, self.seed)[0]
        params = params_for(instances.name, instances.n)
        visits, quantities, trace = search_routes(data, params, rng, *budget)
        if not len(trace):
            raise NoSolution("no solution within the limits was found")
        if isinstance(instances, OP):
            trace[:, 1] = instances.prize.sum() - trace[:, 1]
        if isinstance(instances, SDVRP):
            trips = np.repeat(np.arange(instances.nodes), full_loads(instances).astype(int))
            trace[:, 1] += (instances.distance(0, trips) + instances.distance(trips, 0)).sum()
            visits = np.append(np.column_stack([trips, 0 * trips]), visits)
            quantities = np.append(np.tile([instances.capacity[0], 0], len(trips)), quantities)
        routes = [visits if instances.has_depot else np.append(0, visits)]
        amounts = [quantities] if isinstance(instances, SDVRP) else None
        return Answer(Routes.from_lists(routes, amounts), trace=[trace.tolist()])
