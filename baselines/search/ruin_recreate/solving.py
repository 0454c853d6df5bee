"""One instance, from its preparation to the answer."""

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.common.errors import NoSolution
from routebench.kernels.randomness import streams
from routebench.problems import OP, SDVRP, TSP, VRP, Instances, Routes
from routebench.solver.interface import Answer

from ...neighbors import spatial_order
from ..budget import Budget
from ..markers import with_modest_markers
from ..tours.search import search_tour
from .data import full_loads, is_ordered, problem_data
from .params import params_for
from .population import search_routes
from .rows import rows_for
from .starts import first_visits
from .timetable import timetable_for

_SPARE_ROUTES, _LEAST_SPARE_ROUTES = 1.2, 6


def solve_instance(
    given: Instances, started: float, seconds: float | None, iterations: int | None, seed: int
) -> Answer:
    budget, rng = Budget.of(started, seconds, iterations), streams(given, seed)[0]
    instance, order = with_modest_markers(given), spatial_order(given)
    instance = instance if order is None else instance.renumbered(order)
    if isinstance(instance, TSP):
        visits, quantities = search_tour(instance, order is not None, budget, rng), np.zeros(0)
        value = float(instance.distance(visits, np.roll(visits, -1)).sum())
    else:
        visits, quantities, value = _routes(instance, budget, rng)
    if value == np.inf:
        nearest = Routes.from_lists([visits if order is None else order[visits]])
        fault = given.check(nearest).faults.get(0) if isinstance(given, VRP) else None
        hint = f"; in the nearest, {fault}" if fault else ""
        raise NoSolution(f"no solution within the limits was found{hint}")
    trace = budget.incumbents(value)
    if isinstance(instance, OP):
        trace[:, 1] = instance.prize.sum() - trace[:, 1]
    if isinstance(instance, SDVRP):
        trips = np.repeat(np.arange(instance.nodes), full_loads(instance).astype(int))
        trace[:, 1] += (instance.distance(0, trips) + instance.distance(trips, 0)).sum()
        visits = np.append(np.column_stack([trips, 0 * trips]), visits)
        quantities = np.append(np.tile([instance.capacity[0], 0], len(trips)), quantities)
    nodes = visits if order is None else order[visits]
    nodes = nodes if instance.has_depot else np.roll(nodes, -int(nodes.argmin()))
    amounts = [quantities] if isinstance(instance, SDVRP) else None
    return Answer(Routes.from_lists([nodes], amounts), trace=[trace.tolist()])


def _routes(instance: Instances, budget: Budget, rng: Words) -> tuple[Ints, Floats, float]:
    data, start = problem_data(instance, budget.seconds), np.zeros(0, np.int32)
    route_size = min(data.max_load / (data.mean_amount or 1e-300), instance.n)
    params = params_for(instance.name, instance.n, route_size)
    if not is_ordered(instance):
        start = first_visits(instance, data, budget, rng) if data.is_large else start
    elif (
        not data.is_large
    ):  # Empty routes slow a population down, so a trial says how many to keep.
        trial, timetable = Budget.of(budget.started, None, 1), timetable_for(instance, data)
        visits, _, value = search_routes(data, None, timetable, params, start, trial, rng)
        enough = int(_SPARE_ROUTES * np.count_nonzero(visits == 0)) + _LEAST_SPARE_ROUTES
        data = data._replace(routes=min(data.routes, enough)) if value < np.inf else data
    rows, timetable = rows_for(instance, data, start), timetable_for(instance, data)
    return search_routes(data, rows, timetable, params, start, budget, rng)
