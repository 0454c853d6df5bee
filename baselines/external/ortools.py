"""The routing library of Google's OR-Tools."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from routebench.common.errors import NoSolution
from routebench.problems import CVRP, OP, PCTSP, VARIANTS, VRP, Instances, Routes, Trait
from routebench.problems.routes import join_routes
from routebench.solver.interface import ANY_FLEET, ANY_GEOMETRY, Answer, Group
from routebench.solver.slack import INTEGER_SLACK

from .adapter import Adapter, Incumbents, seconds_until
from .scaling import (
    Lengths,
    Scale,
    Wholes,
    fleet_size,
    out_of_order,
    scaled_lengths,
    scaled_loads,
    scaled_times,
)

_TOP = 2e7
_AMOUNT_TOP = 1e12
_FAILURES_EACH = 1000
# Guided search fines legs by their length, which in OP is slight beside any prize. At the usual
# rate it ends about 15% short on OP20, and at this one under 1%.
_OP_FINE_PER_NODE = 300


@dataclass(kw_only=True)
class ORTools(Adapter[Instances]):
    """Local search to the first local optimum. With `time`, or `iterations` (a number of
    solutions), guided local search goes on from there.
    """

    problems = ("tsp", "cvrp", "op", "pctsp", *VARIANTS)
    handles = ANY_GEOMETRY | ANY_FLEET
    max_n = 5000
    licence = "Apache-2.0"
    package = "ortools"
    fewest_nodes = 2

    time: float | None = None
    iterations: int | None = None

    def group(self) -> Group:
        return Group.SEARCH

    def version(self) -> str:
        return f"{super().version()}, settings 2"

    def solve_one(self, instance: Instances, deadline: float) -> Answer:
        from ortools.constraint_solver import pywrapcp

        trace = Incumbents()
        lengths = scaled_lengths(instance, _TOP)
        trace.factor = lengths.scale.factor
        loads = scaled_loads(instance, _AMOUNT_TOP) if isinstance(instance, CVRP) else None
        fleet = fleet_size(instance, *loads) if isinstance(instance, CVRP) and loads else 1
        manager = pywrapcp.RoutingIndexManager(instance.nodes, fleet, 0)
        model = pywrapcp.RoutingModel(manager)
        model.SetArcCostEvaluatorOfAllVehicles(model.RegisterTransitMatrix(lengths.matrix.tolist()))
        if isinstance(instance, VRP) and instance.backhaul is not None and loads:
            _add_backhauls(model, manager, instance, *loads)
        elif loads:
            model.AddVectorDimension(loads[0].tolist(), loads[1], True, "load")
        if isinstance(instance, VRP) and instance.time_windows is not None:
            _add_windows(model, manager, instance)
        if lengths.limit is not None:
            spans = lengths.matrix + lengths.service_time * (np.arange(instance.nodes) > 0)
            model.AddMatrixDimension(spans.tolist(), lengths.limit, True, "length")
        if isinstance(instance, PCTSP):
            _require_prize(model, instance)
        if isinstance(instance, OP | PCTSP):
            for node, price in enumerate(_skip_prices(instance, lengths).tolist()[1:], 1):
                model.AddDisjunction([manager.NodeToIndex(node)], price)
        if self.iterations:  # Where there are few solutions, it would look for more without end.
            model.AddSearchMonitor(model.solver().FailuresLimit(_FAILURES_EACH * self.iterations))
        if not isinstance(instance, OP):  # There its cost is not the objective.
            model.AddAtSolutionCallback(lambda: trace.note(model.CostVar().Min()))
        solution = model.SolveWithParameters(self._settings(instance, deadline))
        if solution is None:
            raise NoSolution("OR-Tools found no solution")
        routes: list[list[int]] = [[] for _ in range(fleet)]
        for vehicle, route in enumerate(routes):
            index = model.Start(vehicle)
            while not model.IsEnd(index := solution.Value(model.NextVar(index))):
                route.append(manager.IndexToNode(index))
        visits = join_routes(routes) if instance.has_depot else [0, *routes[0]]
        return Answer(Routes.from_lists([visits]), trace=[list(trace)] if trace else None)

    def _settings(self, instance: Instances, deadline: float) -> Any:
        from ortools.constraint_solver import pywrapcp
        from ortools.constraint_solver import routing_enums_pb2 as enums

        settings, starts = pywrapcp.DefaultRoutingSearchParameters(), enums.FirstSolutionStrategy
        # Following the cheapest arc does not look ahead, and so runs into a limit and gets stuck.
        limits = instance.traits() & {Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT}
        limited = limits or instance.name in ("op", *VARIANTS)
        settings.first_solution_strategy = (
            starts.LOCAL_CHEAPEST_INSERTION if limited else starts.PATH_CHEAPEST_ARC
        )
        if self.time or self.iterations:
            settings.local_search_metaheuristic = enums.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
            if isinstance(instance, OP):
                settings.guided_local_search_lambda_coefficient = _OP_FINE_PER_NODE * instance.nodes
        if self.time:
            settings.time_limit.FromMicroseconds(int(min(seconds_until(deadline), 1e9) * 1e6))
        if self.iterations:
            settings.solution_limit = self.iterations
        return settings


def _add_backhauls(model: Any, manager: Any, instance: VRP, amounts: Wholes, capacity: int) -> None:
    picks = instance.pickups()[0] > 0
    for name, own in ("load", ~picks), ("pickups", picks):
        model.AddVectorDimension((amounts * own).tolist(), capacity, True, name)
    starts = [model.Start(vehicle) for vehicle in range(model.vehicles())]
    for node, wrong in enumerate(out_of_order(instance)):
        targets = [manager.NodeToIndex(target) for target in np.flatnonzero(wrong).tolist()]
        for index in [manager.NodeToIndex(node)] if node else starts:
            model.NextVar(index).RemoveValues(targets)


def _add_windows(model: Any, manager: Any, instance: VRP) -> None:
    matrix, opens, closes, service = scaled_times(instance, _TOP)
    transit, end = model.RegisterTransitMatrix((matrix + service[:, None]).tolist()), int(closes[0])
    model.AddDimension(transit, end, end, True, "time")
    clock = model.GetDimensionOrDie("time")
    for node in range(1, instance.nodes):
        clock.CumulVar(manager.NodeToIndex(node)).SetRange(int(opens[node]), int(closes[node]))


def _require_prize(model: Any, instance: PCTSP) -> None:
    prize = np.minimum(instance.prize[0], instance.min_prize[0])
    scale = Scale.of(np.append(prize, instance.min_prize), _AMOUNT_TOP)
    whole = scale.down(prize)
    due = min(scale.up(instance.min_prize[0] * (1 - INTEGER_SLACK)), int(whole.sum()))
    model.AddVectorDimension(whole.tolist(), int(whole.sum()), True, "prize")
    model.GetDimensionOrDie("prize").CumulVar(model.End(0)).SetMin(due)


def _skip_prices(instance: OP | PCTSP, lengths: Lengths) -> Any:
    longest = 2.0 * max(int(lengths.matrix.max()), 1) * instance.nodes
    if isinstance(instance, PCTSP):
        return np.minimum(lengths.scale.nearest(instance.penalty[0]), int(longest))
    # Length is kept as a cost, since it leads the search to tours with room for more.
    return Scale.fitting(instance.prize[0].max(), 10 * longest).up(instance.prize[0])
