"""PyVRP's iterated local search for CVRP and its variants (Wouda, Lan and Kool 2024)."""

import time as clock
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from routebench.common.errors import NoSolution
from routebench.problems import CVRP, VARIANTS, VRP, Routes
from routebench.problems.routes import join_routes
from routebench.solver.interface import ANY_FLEET, ANY_GEOMETRY, Answer

from .adapter import Adapter, Incumbents
from .scaling import Lengths, fleet_size, out_of_order, scaled_lengths, scaled_loads, scaled_times

# Its penalty for a unit of excess is at most 100,000, which must outweigh any saving in length.
_TOP, _LOAD_TOP = 4e4, 1e7
_USUAL_ITERATIONS = 10_000
_INFEASIBLE = 2**63 - 1


@dataclass(kw_only=True)
class PyVRP(Adapter[CVRP]):
    problems = ("cvrp", *VARIANTS)
    handles = ANY_GEOMETRY | ANY_FLEET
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
                problem_data(VRP.of(instance), lengths),
                MultipleCriteria(stops),
                self.seed,
                collect_stats=False,
            ).best
        if not best.is_feasible() or best.distance() >= pyvrp.constants.MAX_VALUE:
            raise NoSolution("PyVRP found no solution within the limits")
        routes = [[stop.idx + 1 for stop in route if stop.is_client()] for route in best.routes()]
        return Answer(Routes.from_lists([join_routes(routes)]), trace=[list(trace)])


def problem_data(instance: VRP, lengths: Lengths) -> Any:
    import pyvrp

    amounts, capacity = scaled_loads(instance, _LOAD_TOP)
    matrix: Any = lengths.matrix
    durations, limits = 0 * matrix, dict[str, Any]()
    fields = {"delivery": amounts[:, None]}
    if instance.backhaul is not None:
        picks = instance.backhaul[0, :, None] > 0
        fields = {"delivery": amounts[:, None] * ~picks, "pickup": amounts[:, None] * picks}
    if instance.time_windows is not None:
        durations, opens, closes, service = scaled_times(instance, _TOP)
        fields |= {"tw_early": opens, "tw_late": closes, "service_duration": service}
        limits["tw_late"] = int(closes[0])
    if lengths.limit is not None and instance.service_time is not None:  # Then service counts.
        durations, limits["shift_duration"] = matrix, lengths.limit
        fields["service_duration"] = np.full(instance.nodes, lengths.service_time)
    elif lengths.limit is not None:
        limits["max_distance"] = lengths.limit
    if instance.backhaul is not None:  # As PyVRP's own reader does.
        matrix = np.where(out_of_order(instance), pyvrp.constants.MAX_VALUE, matrix)
    points = [(0, 0)] * instance.nodes if instance.coords is None else instance.plane()[0].tolist()
    clients = [
        pyvrp.Client(node, **{name: values[node].tolist() for name, values in fields.items()})
        for node in range(1, instance.nodes)
    ]
    return pyvrp.ProblemData(
        locations=[pyvrp.Location(*point) for point in points],
        clients=clients,
        depots=[pyvrp.Depot(0)],
        vehicle_types=[
            pyvrp.VehicleType(fleet_size(instance, amounts, capacity), [capacity], **limits)
        ],
        distance_matrices=[matrix],
        duration_matrices=[durations],
    )
