"""One instance, from its preparation to the answer."""

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.common.errors import NoSolution
from routebench.kernels.randomness import streams
from routebench.problems import OP, SDVRP, TSP, Instances, Routes
from routebench.solver.interface import Answer

from ...neighbors import spatial_order
from ..budget import Budget
from ..markers import with_modest_markers
from ..tours.search import search_tour
from .data import full_loads, problem_data
from .params import params_for
from .population import search_routes
from .rows import rows_for
from .starts import first_visits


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
        raise NoSolution("no solution within the limits was found")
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
    data = problem_data(instance, budget.seconds)
    start = first_visits(instance, data, budget, rng) if data.is_large else np.zeros(0, np.int32)
    route_size = min(data.max_load / (data.mean_amount or 1e-300), instance.n)
    rows, params = (
        rows_for(instance, data, start),
        params_for(instance.name, instance.n, route_size),
    )
    return search_routes(data, rows, params, start, budget, rng)
