"""The four problems in one form: routes from node 0, with limits, and a cost of skipping."""

from functools import singledispatch
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats
from routebench.kernels import distances
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.distances import Space
from routebench.kernels.hints import likely
from routebench.kernels.vectors import read
from routebench.problems import OP, PCTSP, SDVRP, VRP, Instances, Metric, Trait
from routebench.problems.deliveries import Deliveries
from routebench.solver.slack import TOUR_SLACK

from ...fleet import Limits
from ...neighbors import nearest_nodes, search_space
from .params import LARGE

_MOST_NEIGHBORS, _FEWEST_NEIGHBORS = 64, 12
_SECONDS_A_NEIGHBOR = 2e-7
_MOST_NEIGHBORS_IN_ALL = 3_000_000
_MOST_TABULATED = 1000
_MOST_VISITS = 4
_MIN_VIOLATION = 0.02


class ProblemData(NamedTuple):
    """One instance. A route's load is the sum of its customers' `amount`."""

    space: Space
    directed: bool
    neighbors: NDArray[np.uint32]
    amount: Floats
    # What leaving a customer out costs, if customers are `optional`.
    skip: Floats
    optional: bool = False
    # Whether the objective is the skipped prize alone, and length counts only as a guide.
    collects: bool = False
    min_load: float = 0.0
    max_load: float = np.inf
    # Added to any load violation, so that not even a tiny one is cheap.
    min_violation: float = 0.0
    max_length: float = np.inf
    service_time: float = 0.0
    routes: int = 1
    # The most routes that may share one customer.
    visits: int = 1
    is_large: bool = False
    mean_amount: float = 0.0
    # Whether the way back to the depot is free.
    is_open: bool = False


@helper
def distance(data: ProblemData, a: int, b: int) -> float:
    if likely(data.space.metric == Metric.MATRIX):
        return float(read(data.space.data, a * len(data.amount) + b))
    return 0.0 if data.is_open and b == 0 else _computed(data.space, a, b)


@subroutine
def _computed(space: Space, a: int, b: int) -> float:
    return distances.distance(space, a, b)


def problem_data(instance: Instances, seconds: float) -> ProblemData:
    """Finding the neighbours takes at most about a tenth of the `seconds`."""
    affordable = min(seconds / 10 / _SECONDS_A_NEIGHBOR, _MOST_NEIGHBORS_IN_ALL) / instance.nodes
    is_large, space = instance.nodes > LARGE, search_space(instance, _MOST_TABULATED)
    count = np.clip(affordable, _FEWEST_NEIGHBORS, _MOST_NEIGHBORS) if is_large else _MOST_NEIGHBORS
    neighbors, nothing = nearest_nodes(instance, space, int(count)), np.zeros(instance.nodes)
    tour = ProblemData(space, Trait.ASYMMETRIC in instance.traits(), neighbors, nothing, nothing)
    data = _specialise(instance, tour)
    mean = float(data.amount.mean())
    return data._replace(min_violation=_MIN_VIOLATION * mean, mean_amount=mean, is_large=is_large)


def full_loads(instance: SDVRP) -> Floats:
    """Each customer's trips with a full vehicle, which are set aside before the search."""
    return np.maximum(np.ceil(instance.demand[0] / instance.capacity[0] - 2), 0)  # type: ignore[no-any-return]


@singledispatch
def _specialise(instance: Instances, data: ProblemData) -> ProblemData:
    raise NotImplementedError


@_specialise.register
def _deliveries(instance: Deliveries, data: ProblemData) -> ProblemData:
    demand, capacity, max_length, service_time = (limit[0] for limit in Limits.of(instance))
    fleet = np.inf if instance.vehicles is None else instance.vehicles[0]
    visits = 1
    if isinstance(instance, SDVRP):
        demand = demand - full_loads(instance) * instance.capacity[0]
        visits, fleet = _MOST_VISITS, fleet - full_loads(instance).sum()
    # No two routes of a good solution are both less than half full, unless length forbids it.
    enough = 2 * demand.sum() / capacity + 3 + (2 * instance.n if np.isfinite(max_length) else 0)
    return data._replace(
        amount=demand,
        max_load=float(capacity),
        max_length=float(max_length),
        service_time=float(service_time),
        routes=int(min(fleet, enough + 8)),
        visits=visits,
    )


@_specialise.register
def _(instance: VRP, data: ProblemData) -> ProblemData:
    data = _deliveries(instance, data)
    if not is_ordered(instance):
        return data
    space, fleet = data.space, np.inf if instance.vehicles is None else instance.vehicles[0]
    if instance.is_open and space.metric == Metric.MATRIX:
        space = space._replace(data=space.data * (np.arange(instance.nodes) > 0))
    # Windows may call for routes that are nearly empty, and open ones cost little.
    enough = data.routes + 2 * instance.pickups().sum() / data.max_load
    enough += instance.n * (instance.time_windows is not None or instance.is_open)
    routes = int(min(fleet, enough, instance.n + 1))
    return data._replace(space=space, directed=True, is_open=instance.is_open, routes=routes)


def is_ordered(instance: Instances) -> bool:
    """Whether it has a constraint under which a route is not the same backwards."""
    return isinstance(instance, VRP) and instance.name not in ("cvrp", "vrpl")


@_specialise.register
def _(instance: OP, data: ProblemData) -> ProblemData:
    limit = float(instance.max_length[0]) * (1 + TOUR_SLACK)
    return data._replace(skip=instance.prize[0], optional=True, collects=True, max_length=limit)


@_specialise.register
def _(instance: PCTSP, data: ProblemData) -> ProblemData:
    prize = instance.prize[0]
    due = min(instance.min_prize[0], prize.sum()) - prize[0]
    min_load = float(due) * (1 - TOUR_SLACK)
    return data._replace(amount=prize, skip=instance.penalty[0], optional=True, min_load=min_load)
