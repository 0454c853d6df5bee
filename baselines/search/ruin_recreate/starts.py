"""A first solution for a large instance, on which random insertion would leave too much to do."""

from dataclasses import replace

import numpy as np

from routebench.common.arrays import Ints, Words
from routebench.kernels.compiling import kernel
from routebench.kernels.distances import Space
from routebench.problems import CVRP, TSP, Instances
from routebench.problems.deliveries import Deliveries

from ...construction.savings import construct_with
from ...construction.sweep import by_angle
from ..budget import Budget
from ..tour_moves import two_opt
from ..tours.search import search_tour
from .data import ProblemData
from .params import LONG_ROUTE

# Of the budget, and at most, in iterations for each node.
_TOUR_SHARE, _TOUR_ITERATIONS = 0.3, 8
# What 2-opt takes for each customer and each other one on its route.
_SECONDS_A_PAIR, _MOST_SECONDS = 2e-8, 3


def first_visits(instance: Instances, data: ProblemData, budget: Budget, rng: Words) -> Ints:
    """Routes with the depot between them. Customers that they leave out are inserted later."""
    if isinstance(instance, Deliveries):
        whole = replace(CVRP(**instance.arrays(), metric=instance.metric), demand=data.amount[None])
        _two_opt(data.space, np.zeros(1, np.int32))  # So that any warm-up compiles it.
        starts = [construct_with(whole, data.neighbors)]
        if _may_pay_to_sweep(whole, data, budget.seconds):
            starts.append(_wedges(whole, data))
        return min(starts, key=lambda v: whole.distance(np.pad(v, (1, 0)), np.pad(v, (0, 1))).sum())
    everyone = TSP(coords=instance.coords, matrix=instance.matrix, metric=instance.metric)
    part = Budget.of(
        budget.started, _TOUR_SHARE * budget.seconds, _TOUR_ITERATIONS * instance.nodes
    )
    tour = search_tour(everyone, instance.matrix is None, part, rng)
    tour = np.roll(tour, -int(tour.argmin()))[1:]
    return _richest_stretch(instance, data, tour) if data.collects else tour


def _may_pay_to_sweep(instance: CVRP, data: ProblemData, seconds: float) -> bool:
    """Long routes can serve customers on their way out and back, which savings does not see."""
    size = data.max_load / (data.mean_amount or 1e-300)
    is_plain = instance.matrix is None and instance.max_length is None
    is_quick = size * instance.n * _SECONDS_A_PAIR < min(seconds * _TOUR_SHARE, _MOST_SECONDS)
    return is_plain and LONG_ROUTE < size < instance.n and is_quick


def _wedges(instance: CVRP, data: ProblemData) -> Ints:
    """As the sweep heuristic, but 2-opt starts from out on one side and back on the other."""
    order, reach = by_angle(instance)[0], instance.distance(0, np.arange(instance.nodes))[0]
    loads, first, routes = np.append(0, data.amount[order].cumsum()), 0, []
    while first < len(order):
        end = max(int(np.searchsorted(loads, loads[first] + data.max_load, "right")) - 1, first + 1)
        out, back = (side[reach[side].argsort()] for side in np.array_split(order[first:end], 2))
        routes.append(np.concatenate([[0], out, back[::-1]], dtype=np.int32))
        _two_opt(data.space, routes[-1])
        first = end
    return np.concatenate(routes)[1:]


@kernel
def _two_opt(space: Space, route: Ints) -> None:
    two_opt(space, route, len(route), False)


def _richest_stretch(instance: Instances, data: ProblemData, tour: Ints) -> Ints:
    """The part of the tour with the most prize that one route can cover."""
    along = np.append(0, instance.distance(tour[:-1], tour[1:])[0].cumsum())
    out, home = instance.distance(0, tour)[0], instance.distance(tour, 0)[0]
    prize, starts = np.append(0, data.skip[tour].cumsum()), np.arange(len(tour))
    needed = np.maximum.accumulate(along + home)
    ends = np.maximum(np.searchsorted(needed, data.max_length + along - out, "right"), starts)
    best = int((prize[ends] - prize[starts]).argmax())
    return tour[best : ends[best]]
