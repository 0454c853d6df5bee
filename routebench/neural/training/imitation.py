"""Solutions from the built-in search, for imitation learning and for validation."""

import numpy as np

from routebench.common.arrays import Ints
from routebench.neural.decoding.rules import Rules
from routebench.neural.training.threads import in_threads
from routebench.problems import CVRP, Instances, Routes
from routebench.problems.routes import by_route, join_routes
from routebench.solver.interface import Answer
from routebench.solver.registry import find_solver

_EXPERT_EFFORT = 20


def search_solutions(instances: Instances, effort: int) -> Routes:
    """`effort` is in iterations for each customer. In SPCTSP, each plan gets a fifth of that."""
    name, share = ("reopt", 5) if instances.stochastic else ("ruin-recreate", 1)
    solver = find_solver(name)().changed(iterations=effort * instances.n // share).bind(instances)

    def work(rows: slice) -> tuple[np.ndarray]:
        found = np.empty(len(range(len(instances))[rows]), object)
        for place, row in enumerate(range(len(instances))[rows]):
            answer = solver.solve(instances[[row]])
            found[place] = answer.routes if isinstance(answer, Answer) else answer
        return (found,)

    return Routes.concatenate(in_threads(work, len(instances))[0].tolist())


def expert_moves(instances: Instances, rules: Rules) -> Ints:
    """A good solution of each instance, as the moves that the decoder would make."""
    if rules.kind.splits:  # The decoder cannot choose its quantities, so it learns whole ones.
        instances = CVRP(**instances.arrays())  # type: ignore[arg-type]
    solutions = search_solutions(instances, _EXPERT_EFFORT).to_lists()
    if rules.kind.refills:
        solutions = [
            _by_angle(visits, points)
            for visits, points in zip(solutions, instances.plane(), strict=True)
        ]
    ends = [0] if rules.kind.has_depot and not rules.kind.refills else []
    return Routes.from_lists([[*visits, *ends] for visits in solutions]).visits


def _by_angle(visits: list[int], points: np.ndarray) -> list[int]:
    """Any order of the routes is as good, but only a regular one can be learned."""

    def angle(route: list[int]) -> float:
        x, y = points[route].mean(axis=0) - points[0]
        return float(np.arctan2(y, x))

    return join_routes(sorted(by_route(visits, visits), key=angle))
