"""PyVRP's iterated local search for CVRP (Wouda, Lan and Kool 2024)."""

import time as clock
import warnings
from dataclasses import dataclass
from typing import Any

from routebench.common.errors import NoSolution
from routebench.problems import CVRP, Routes, Trait
from routebench.problems.routes import join_routes
from routebench.solver.interface import ANY_GEOMETRY, Answer

from .adapter import Adapter, Incumbents
from .scaling import Lengths, fleet_size, scaled_lengths, scaled_loads

# Its penalty for a unit of excess is at most 100,000, which must outweigh any saving in length.
_TOP, _LOAD_TOP = 4e4, 1e7
_USUAL_ITERATIONS = 10_000
_INFEASIBLE = 2**63 - 1


@dataclass(kw_only=True)
class PyVRP(Adapter[CVRP]):
    problems = ("cvrp",)
    handles = ANY_GEOMETRY | {Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT}
    max_n = 10_000
    package, extra = "pyvrp", "hgs"

    time: float | None = None
    iterations: int | None = None
    seed: int = 1

    def solve_one(self, instance: CVRP, deadline: float) -> Answer:
        import pyvrp
        from pyvrp.stop import MaxIterations, MultipleCriteria

        trace = Incumbents()
        lengths = scaled_lengths(instance, _TOP)
        trace.factor = lengths.scale.factor

        def is_late(best: int) -> bool:
            """PyVRP's own clock starts only once it has a first solution."""
            if best < _INFEASIBLE:
                trace.note(best)
            return clock.monotonic() >= deadline

        stops: list[Any] = [is_late]
        if self.iterations or not self.time:
            stops.append(MaxIterations(self.iterations or _USUAL_ITERATIONS))
        with warnings.catch_warnings(action="ignore"):
            best = pyvrp.solve(
                problem_data(instance, lengths),
                MultipleCriteria(stops),
                self.seed,
                collect_stats=False,
            ).best
        if not best.is_feasible():
            raise NoSolution("PyVRP found no solution within the limits")
        routes = [[stop.idx + 1 for stop in route if stop.is_client()] for route in best.routes()]
        return Answer(Routes.from_lists([join_routes(routes)]), trace=[list(trace)])


def problem_data(instance: CVRP, lengths: Lengths) -> Any:
    import pyvrp

    demand, capacity = scaled_loads(instance, _LOAD_TOP)
    limit: dict[str, Any] = {} if lengths.limit is None else {"shift_duration": lengths.limit}
    matrix: Any = lengths.matrix
    points = [(0, 0)] * instance.nodes if instance.coords is None else instance.plane()[0].tolist()
    clients = [
        pyvrp.Client(node, delivery=[amount], service_duration=lengths.service_time)
        for node, amount in enumerate(demand.tolist()[1:], 1)
    ]
    return pyvrp.ProblemData(
        locations=[pyvrp.Location(*point) for point in points],
        clients=clients,
        depots=[pyvrp.Depot(0)],
        vehicle_types=[
            pyvrp.VehicleType(fleet_size(instance, demand, capacity), [capacity], **limit)
        ],
        distance_matrices=[matrix],
        duration_matrices=[matrix * bool(limit)],
    )
