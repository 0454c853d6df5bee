"""Re-optimisation for SPCTSP: plan on expected prizes, follow some of the plan, and plan again."""

import time as clock
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from routebench.common.errors import InputError, NoSolution
from routebench.problems import PCTSP, SPCTSP, Routes
from routebench.solver.interface import ANY_GEOMETRY, Group, Solver
from routebench.solver.spec import Spec, parse_specs

_USUAL_ITERATIONS = {"ruin-recreate": 1000}


@dataclass(kw_only=True)
class Reopt(Solver[SPCTSP]):
    """`planner` solves PCTSP on a matrix. `iterations` are for each plan, `time` for all."""

    problems = ("spctsp",)
    handles = ANY_GEOMETRY
    max_n = 2000

    execute: Literal["all", "half", "first"] = "half"
    planner: str = "ruin-recreate"
    iterations: int | None = None
    time: float | None = None
    seed: int = 0
    _planner: Spec | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not self.time:
            self.iterations = self.iterations or _USUAL_ITERATIONS.get(self.planner)

    def group(self) -> Group:
        return Group.SEARCH

    def bind(self, instances: SPCTSP) -> Self:
        bound = self.changed()
        spec, *others = parse_specs(self.planner)
        if others or "pctsp" not in spec.solver.problems:
            raise InputError(f"reopt's planner must be one solver of pctsp, not {self.planner}")
        if foreign := bound._budgets().keys() - spec.solver.parameters().keys() - {"seed"}:
            raise InputError(f"reopt's planner, {spec.name}, takes no {min(foreign)}")
        first = instances[:1]
        bound._planner = spec.bind(_remainder(first, first.distance_matrix()[0], [1], 1.0)[0])
        return bound

    def version(self) -> str:
        assert self._planner
        # Results from when `time` was for each plan are of another revision.
        return f"{self._planner.version()}, whole time" if self.time else self._planner.version()

    def solve(self, instances: SPCTSP) -> Routes:
        journey, lengths = instances.journey(), instances.distance_matrix()[0]
        due = instances.min_prize[0] - instances.sealed_prize[0, 0]
        deadline, ahead = clock.monotonic() + (self.time or np.inf), instances.n
        while len(journey.route) < instances.n:
            # One more plan may be needed, if the real prizes fall short.
            plans = 1 + {"all": 1, "half": np.log2(ahead) + 1, "first": ahead}[self.execute]
            seconds = self.time and max(deadline - clock.monotonic(), 1e-4) / plans
            plan = self._plan(instances, lengths, journey.route, due, seconds)
            count = {"all": len(plan), "half": max(len(plan) // 2, 1), "first": 1}[self.execute]
            due -= sum(map(journey.visit, plan[:count]))
            ahead = max(len(plan) - count, 1)
            if count >= len(plan) and due <= 0:
                break
        return Routes.from_lists([journey.route])

    def _plan(
        self,
        instance: SPCTSP,
        lengths: np.ndarray,
        route: list[int],
        due: float,
        seconds: float | None,
    ) -> list[int]:
        """The customers to visit next. There are none only if it is best to go home."""
        assert self._planner
        rest, nodes = _remainder(instance, lengths, route, due)
        solver = self._planner.solver
        budgets = self.changed(time=seconds)._budgets()
        given = {key: value for key, value in budgets.items() if key in solver.parameters()}
        planned = replace(self._planner, solver=solver.changed(**given)).solve(rest).routes
        verdict = rest.check(planned)
        if verdict.faults:
            raise NoSolution(f"a plan was faulty: {verdict.faults[0]}")
        home = lengths[route[-1], 0] if route else 0.0
        if due <= 0 and home + rest.penalty.sum() <= verdict.objective[0]:
            return []
        return [int(nodes[stop]) for stop in planned.to_lists()[0] if stop]

    def _budgets(self) -> dict[str, Any]:
        given = {"iterations": self.iterations, "time": self.time, "seed": self.seed}
        return {key: value for key, value in given.items() if value is not None}


def _remainder(
    instance: SPCTSP, lengths: np.ndarray, route: list[int], due: float
) -> tuple[PCTSP, np.ndarray]:
    """What is left as a PCTSP whose depot is left from where the vehicle stands, and its nodes."""
    nodes = np.delete(np.arange(instance.nodes), route)
    matrix = lengths[np.ix_(nodes, nodes)]
    matrix[0, 1:] = lengths[route[-1] if route else 0, nodes[1:]]
    prize = instance.prize[0, nodes] * (nodes > 0)
    # An empty plan would seem to cost no travel, so some prize is always asked for.
    least = max(due, prize[prize > 0].min(initial=instance.min_prize[0] or 1.0))
    rest = PCTSP(
        matrix=matrix[None],
        prize=prize[None],
        penalty=instance.penalty[:, nodes],
        min_prize=np.array([least]),
    )
    return rest, nodes
