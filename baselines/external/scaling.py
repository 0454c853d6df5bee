"""Whole numbers for solvers that take nothing else.

The scale follows from the instance and the solver's range. Rounding never admits a solution that
the checker would refuse: lengths and demands go up, and limits down.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from routebench.common.arrays import Flags, Floats
from routebench.problems import OP, TSP, VRP, Instances
from routebench.problems.deliveries import Deliveries
from routebench.solver.slack import INTEGER_SLACK

from ..search.markers import with_modest_markers

Wholes = NDArray[np.int64]

# 0.07 * 100 is 7.000000000000001, which must not be rounded up to 8.
_NOISE = 1e-13
_MOST_LEGS = 1000


@dataclass(frozen=True)
class Scale:
    factor: float
    exact: bool = False

    @classmethod
    def fitting(cls, largest: float, top: float, *, whole: bool = False) -> Self:
        """Whole numbers within range stay as they are. Other values fill at least half of it."""
        if largest == 0 or (whole and largest <= top):
            return cls(1.0, exact=True)
        decimal = 10.0 ** np.floor(np.log10(top / largest))
        return cls(float(decimal * 2.0 ** np.floor(np.log2(top / largest / decimal))))

    @classmethod
    def of(cls, values: Floats, top: float) -> Self:
        return cls.fitting(values.max(), top, whole=bool((values == np.trunc(values)).all()))

    def nearest(self, values: ArrayLike) -> Any:
        return _whole(np.floor(np.multiply(values, self.factor) + 0.5))

    def up(self, values: ArrayLike) -> Any:
        return _whole(np.ceil(np.multiply(values, self.factor * (1 - _NOISE * (not self.exact)))))

    def down(self, values: ArrayLike) -> Any:
        return _whole(np.floor(np.multiply(values, self.factor * (1 + _NOISE * (not self.exact)))))


def _whole(values: Any) -> Any:
    whole = np.minimum(values, 2.0**62).astype(np.int64)
    return whole if whole.ndim else int(whole)


class Lengths(NamedTuple):
    matrix: Wholes
    scale: Scale
    limit: int | None = None
    service_time: int = 0


def scaled_lengths(instance: Instances, top: float) -> Lengths:
    matrix = useful_distances(instance)
    if not isinstance(instance, Deliveries | OP) or instance.max_length is None:
        scale = Scale.of(matrix, top)
        return Lengths(scale.nearest(matrix), scale)
    service = instance.stop_time()[0] if isinstance(instance, Deliveries) else 0.0
    limit = min(instance.max_length[0], (matrix.max() + service) * instance.nodes * 2)
    matrix = np.minimum(matrix, np.ceil(2 * limit) if limit >= 1 else 2 * limit or np.inf)
    scale = Scale.of(np.append(matrix, service), top)
    roomy = limit if scale.exact else limit * (1 + INTEGER_SLACK)
    return Lengths(scale.up(matrix), scale, scale.down(roomy), scale.up(service))


class Times(NamedTuple):
    """From the depot's opening on. The depot of open routes closes after any route's end."""

    matrix: Wholes
    opens: Wholes
    closes: Wholes
    service: Wholes


def scaled_times(instance: VRP, top: float) -> Times:
    nodes = np.arange(instance.nodes)
    opens, closes = np.maximum(instance.windows()[0] - instance.windows()[0, 0, 0], 0).T
    matrix = np.array([instance.duration(node, nodes)[0] for node in nodes])
    matrix[:, 0] *= not instance.is_open
    service = instance.services()[0]
    # An arc that takes longer than any window stays open is as good as missing.
    matrix = np.minimum(matrix, np.ceil(2 * closes.max()) if closes.max() >= 1 else np.inf)
    closes = np.minimum(closes, np.ceil(opens.max() + service.sum() + matrix.max(axis=0).sum()))
    largest = max(np.median(matrix.max(axis=1)), service.max(), closes.max() / _MOST_LEGS)
    values = np.concatenate([matrix.ravel(), opens, closes, service])
    scale = Scale.fitting(largest, top, whole=bool((values == np.trunc(values)).all()))
    ends = scale.down(closes if scale.exact else closes * (1 + INTEGER_SLACK))
    if instance.is_open:
        ends[0] = ends.max() + scale.up(service.max())
    # A window that is narrower than a unit opens early, and its service makes up for that.
    starts = np.minimum(scale.up(opens), ends)
    return Times(scale.up(matrix), starts, ends, scale.up(service) + scale.up(opens) - starts)


def out_of_order(instance: VRP) -> Flags:
    """The arcs that backhauls rule out, by origin and target."""
    picks = instance.pickups()[0] > 0
    wrong = picks[:, None] & ~picks
    wrong[:, 0], wrong[0] = False, picks & (instance.linehaul_required is not None)
    return np.asarray(wrong)


def useful_distances(instance: Instances) -> Floats:
    """The matrix, without the huge entries for missing roads, which would crush the rest."""
    matrix: Floats = instance.distance_matrix()[0]
    if isinstance(instance, VRP) and instance.is_open:
        matrix[:, 0] = 0
    if instance.matrix is None:
        return matrix
    if isinstance(instance, VRP) and instance.name != "cvrp":  # Any road may be the only way.
        return np.asarray(with_modest_markers(replace(instance, matrix=matrix[None])).geometry[0])
    if not isinstance(instance, TSP):
        return np.minimum(matrix, 2 * (matrix[0].sum() + matrix[:, 0].sum()) or np.inf)
    from ..construction.insertion import construct

    tour = construct(instance, "farthest")
    return np.minimum(matrix, 2 * instance.check(tour).objective[0] or np.inf)


def scaled_loads(instance: Deliveries, top: float) -> tuple[Wholes, int]:
    """Demands, or for backhauls their pickups, and the capacity."""
    demand = instance.demand[0] + (instance.pickups()[0] if isinstance(instance, VRP) else 0)
    capacity = min(instance.capacity[0], demand.sum()) or 1.0
    if not instance.load_slack()[0] and capacity < 2**62:
        common = (
            np.gcd.reduce(np.append(demand, capacity).astype(np.int64)) if capacity > top else 1
        )
        demand, capacity = demand / common, capacity / common
    scale = Scale.of(np.append(demand, capacity), top)
    room = scale.down(capacity * (1 + INTEGER_SLACK) if instance.load_slack()[0] else capacity)
    return np.minimum(scale.up(demand), room), room


def fleet_size(instance: Deliveries, demand: Wholes, capacity: int) -> int:
    """The instance's own fleet, or else one that is certain to suffice, and not much larger."""
    if instance.vehicles is not None:
        return int(min(instance.vehicles[0], instance.n))
    if instance.max_length is not None or instance.name not in ("cvrp", "sdvrp"):
        return instance.n
    room = np.full(instance.n, capacity)
    for amount in np.sort(demand)[::-1]:  # First fit, decreasing.
        room[np.argmax(room >= amount)] -= amount
    return min(int(1.3 * np.count_nonzero(room < capacity)) + 3, instance.n)
