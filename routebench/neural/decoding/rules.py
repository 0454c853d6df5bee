"""The environment: the action mask and the state update of all routing problems.

A vehicle has a budget (of capacity, length, or prize still due), and has `used` some of it. The
functions below run on torch tensors and, compiled, on numbers and vectors, so the CPU and the GPU
decode by the same rules. The arithmetic is float32, in the order that Kool et al. use.

In the variants of VRP a route has three more resources: its time, its length and its pickups.
"""

from dataclasses import replace
from functools import singledispatch
from typing import Any, NamedTuple, cast

import numpy as np
from numba.extending import overload

from routebench.common.arrays import Floats, Singles
from routebench.common.errors import InputError
from routebench.kernels.compiling import helper
from routebench.kernels.vectors import VectorType, lane_max
from routebench.neural.models.architecture import Architecture
from routebench.problems import CVRP, OP, SDVRP, SPCTSP, VRP, Instances, Metric
from routebench.problems.deliveries import Deliveries
from routebench.problems.pctsp import PrizeCollecting
from routebench.problems.tolerances import TOLERANCE, whole_loads
from routebench.problems.variants import HORIZON
from routebench.solver.slack import PAPER_LENGTH_MARGIN

_EPSILON = float(np.finfo(np.float32).eps)
_LENGTH_MARGIN = np.float32(PAPER_LENGTH_MARGIN)
# Of a limit: more than float32 loses along a route, and less than the checker allows.
_LENIENCE, _ENDLESS = 2e-6, 1e30
_TURNS = 0.0, 0.3, -0.3, 0.6


class Kind(NamedTuple):
    has_depot: bool = True
    # The depot restores the budget, and everyone must be served. Otherwise it ends the route.
    refills: bool = False
    # A visit that exhausts the budget leaves the rest of the node's `use` for another.
    splits: bool = False
    # Travel spends the budget, and is no part of the cost.
    spends_length: bool = False
    has_resources: bool = False
    # The way back to the depot is free.
    is_open: bool = False


# The rows of `Rules.limits`. The first three are the most of each resource on arrival.
LATEST, REACH, MOST_PICKED, OPENS, SERVICE, PICKUP = range(6)


class Rules(NamedTuple):
    """Arrays over instances, and then over nodes. Lengths are multiplied by `scale`."""

    kind: Kind
    features: Singles
    need: Singles  # The room that a visit asks for,
    use: Singles  # and what it takes. This is read only once the visit is decided.
    ceiling: Singles  # The most that may be used, with this visit.
    gain: Singles  # The prize collected, or the penalty avoided.
    budget: Singles
    quota: Singles  # To be used before the route may end.
    unit: Singles  # Turns budget into what the network is shown.
    pace: Singles  # The time that a unit of length takes.
    limits: Singles  # By instance, row and node. It has no rows unless there are resources.
    scale: Floats

    def most_steps(self) -> int:
        loads = self.use.sum(axis=1) * self.unit if self.kind.splits else np.zeros(1)
        return (1 + self.kind.refills) * int(self.use.shape[1] + 1.01 * loads.max()) + 2

    def changed(self, kind: Kind, **arrays: Any) -> "Rules":
        singles: Any = {k: np.ascontiguousarray(v, np.float32) for k, v in arrays.items()}
        return self._replace(kind=kind, **singles)

    def rows(self, chosen: slice) -> "Rules":
        return Rules(self.kind, *(array[chosen] for array in self[1:]))  # type: ignore[arg-type]


def minimum_of(a: Any, b: Any) -> Any:
    return a.minimum(b)


def maximum_of(a: Any, b: Any) -> Any:
    return a.clamp(min=b)


overload(minimum_of, strict=False)(lambda a, b: lambda a, b: min(a, b))
overload(maximum_of, strict=False)(
    lambda a, b: (
        (lambda a, b: lane_max(a, b)) if isinstance(a, VectorType) else lambda a, b: max(a, b)
    )
)


@helper
def shows_left(kind: Kind) -> bool:
    """Whether the network is shown what is left at each node: of its demand, or until it opens."""
    return kind.splits or kind.has_resources


@helper
def overrun(resources: Any, leg: Any, pace: Any, latest: Any, reach: Any, most_picked: Any) -> Any:
    """The action mask excludes a node if this is above zero."""
    time, length, picked = resources
    worse = maximum_of(leg * pace + time - latest, leg + length - reach)
    return maximum_of(worse, picked - most_picked)


@helper
def waiting_time(time: Any, leg: Any, pace: Any, opens: Any) -> Any:
    return maximum_of(opens, leg * pace + time) - (leg * pace + time)


@helper
def resources_after(
    resources: Any, node: Any, leg: Any, pace: Any, opens: Any, service: Any, pickup: Any
) -> tuple[Any, Any, Any]:
    (time, length, picked), away = resources, node != 0
    leaving = maximum_of(opens, leg * pace + time) + service
    return leaving * away, (length + leg) * away, (picked + pickup) * away


@helper
def usage_after(kind: Kind, used: Any, need: Any, leg: Any) -> Any:
    """The action mask excludes a node if this is above its ceiling."""
    return used + (leg if kind.spends_length else need)


@helper
def may_return(kind: Kind, at_depot: Any, used: Any, quota: Any, stuck: Any) -> Any:
    return stuck | ((used >= quota) & ((at_depot & kind.refills) ^ True))


@helper
def advance(kind: Kind, node: Any, used: Any, budget: Any, due: Any, leg: Any) -> tuple[Any, Any]:
    """What is used after going to `node`, and how much of what is `due` there is left."""
    amount = minimum_of(leg if kind.spends_length else due, budget - used)
    return (used + amount) * ((node != 0) | (not kind.refills)), (due - amount) * kind.splits


@helper
def step_cost(kind: Kind, leg: Any, gain: Any) -> Any:
    return leg * (not kind.spends_length) - gain


@helper
def is_over(kind: Kind, node: Any, all_served: Any) -> Any:
    return (node == 0) if kind.has_depot and not kind.refills else all_served


def rules_for(instances: Instances, arch: Architecture, augmentation: int = 0) -> Rules:
    """`augmentation` is from 0 to 7. Each shows the network the same instances in another way."""
    coords, scale = _in_unit_square(instances)
    nothing, ones = np.zeros(coords.shape[:2], np.float32), np.ones(len(coords), np.float32)
    per_node = coords, nothing, nothing, nothing + 1, nothing
    no_limits = np.zeros((len(coords), 0, instances.nodes), np.float32)
    tour = Rules(Kind(has_depot=False), *per_node, ones, 0 * ones, ones, ones, no_limits, scale)
    variant = VRP.of(cast(CVRP, instances)) if arch.has_resources else None
    if variant is not None:  # Pickups are weighed like deliveries, and then told apart.
        instances = replace(variant, demand=variant.demand + variant.pickups())
    rules = _specialise(instances, tour, arch.exact_loads)
    if variant is not None:
        rules, more = _with_resources(variant, rules)
    if arch.centred and arch.has_depot:
        rules = rules.changed(rules.kind, features=_from_the_depot(rules, augmentation))
    elif augmentation:
        rules = rules._replace(features=_mirrored(rules.features, augmentation))
    if variant is not None:
        rules = rules.changed(rules.kind, features=np.dstack([rules.features, more]))
    return rules


def _with_resources(instances: VRP, rules: Rules) -> tuple[Rules, Floats]:
    """Also the features that a CVRP lacks. They are 0 for a constraint that is not there."""
    picks, budget, scale = instances.pickups() > 0, rules.budget[:, None], rules.scale[:, None]
    nodes, is_open = np.arange(instances.nodes), instances.is_open
    away, home = instances.distance(0, nodes) * scale, instances.distance(nodes, 0) * scale
    home = home * (not is_open)
    opens, closes = np.moveaxis(instances.windows() - instances.windows()[:, :1, :1], 2, 0)
    opens, ends = np.maximum(opens, 0), np.full_like(scale, np.inf) if is_open else closes[:, :1]
    # Times are shown in the units of length, unless that would make the day longer than usual.
    pace = (1 if instances.pace is None else instances.pace[:, None]) / scale
    day = np.minimum(closes.max(axis=1), 2 * (opens + instances.services() + away * pace).max(1))
    per_time = 1 / np.maximum(pace, day[:, None] / HORIZON)
    service = instances.services() * per_time
    latest = np.minimum(closes, ends - instances.services() - home * pace) * per_time
    limit = instances.length_limit()[:, None] * scale
    limits = [
        latest + _LENIENCE * np.minimum(closes * per_time, latest + service + home),
        limit * (1 + _LENIENCE) - home,
        np.where(picks, budget - rules.use, 0),
        opens * per_time,
        service,
        rules.use * picks,
    ]
    share, has_windows = rules.features[..., 2], instances.time_windows is not None
    window = (np.minimum(x * per_time, HORIZON) / 2 * has_windows for x in (opens, closes))
    more = [
        4 * share * picks,
        *window,
        4 * service,
        away * is_open,
        (away + home) / (limit + _EPSILON),
    ]
    changed = rules.changed(
        rules.kind._replace(has_resources=True, is_open=is_open),
        features=np.dstack([rules.features[..., :2], share * ~picks]),
        need=rules.need * ~picks,
        # After a pickup the network sees no room for deliveries.
        use=np.where(picks, budget, rules.use),
        pace=(pace * per_time)[:, 0],
        limits=np.minimum(np.stack(limits, axis=1), _ENDLESS),
    )
    return changed, np.dstack(more)


def _mirrored(features: Singles, augmentation: int) -> Singles:
    mirrored = features.copy()
    for axis in (0, 1):
        source = features[..., axis ^ (augmentation >> 2)]
        mirrored[..., axis] = 1 - source if augmentation >> axis & 1 else source
    return mirrored


def _from_the_depot(rules: Rules, augmentation: int) -> Singles:
    """Position, distance and direction, turned so that the nodes' centre is straight ahead.

    That undoes the square's symmetries, so augmentations mirror it and rotate it a little.
    """
    kind, features = rules.kind, rules.features
    points = features[..., 0] + 1j * features[..., 1]
    points = points - points[:, :1]
    angle = np.angle(points.mean(axis=1, keepdims=True))
    points *= np.exp(1j * (_TURNS[augmentation >> 1] - angle))
    points = points.conj() if augmentation & 1 else points
    away = np.abs(points)
    heading = points / np.maximum(2 * away, _EPSILON)
    # Two amounts of about 1 for every problem, so that one's network can go on with another.
    if kind.refills:
        amounts = np.dstack([4 * features[..., 2], 0 * away])
    elif kind.spends_length:
        reach = 2 * away / np.maximum(rules.budget[:, None], _EPSILON)
        amounts = np.dstack([features[..., 2], 2 * np.minimum(reach, 1)])
    else:
        amounts = features[..., 2:] * (points.shape[1] / 4)
    return np.dstack([points.real, points.imag, away, heading.real, heading.imag, amounts])


@singledispatch
def _specialise(instances: Instances, rules: Rules, exact_loads: bool) -> Rules:
    if instances.name != "tsp":
        raise InputError(f"the decoder has no rules for {instances.name}")
    return rules


@_specialise.register
def _(instances: Deliveries, rules: Rules, exact_loads: bool) -> Rules:
    demand, capacity = instances.demand, instances.capacity[:, None]
    whole = whole_loads(demand, instances.capacity)[:, None]
    share = use = demand.astype(np.float32) / capacity.astype(np.float32)
    # Where float32 could hide an overload, every demand is taken for a little larger.
    error = instances.nodes * _EPSILON
    coarse = (error >= np.where(whole, 1 / capacity, TOLERANCE)) & (demand > 0)
    use = np.where(coarse, np.maximum(demand / capacity * (1 + error), 2 * _EPSILON), use)
    exact = whole & exact_loads & (capacity < 2**23) & (demand.max(axis=1, keepdims=True) < 2**23)
    use, budget = np.where(exact, demand, use), np.where(exact, capacity, 1).astype(np.float32)
    splits = isinstance(instances, SDVRP)
    use = use if splits else np.minimum(use, budget)
    return rules.changed(
        kind=Kind(refills=True, splits=splits),
        features=np.dstack([rules.features, share]),
        need=rules.need if splits else use,
        use=use,
        ceiling=rules.ceiling * (np.nextafter(budget, np.float32(0)) if splits else budget),
        budget=budget[:, 0],
        unit=1 / budget[:, 0],
    )


@_specialise.register
def _(instances: OP, rules: Rules, exact_loads: bool) -> Rules:
    home = instances.distance(np.arange(instances.nodes), 0) * rules.scale[:, None]
    limit = np.minimum(instances.max_length * rules.scale, 1e9).astype(np.float32)
    prize = instances.prize / _divisor(instances.prize[:, 1:].max(axis=1, initial=0))[:, None]
    return rules.changed(
        kind=Kind(spends_length=True),
        features=np.dstack([rules.features, prize]),
        ceiling=limit[:, None] - home.astype(np.float32) - _LENGTH_MARGIN,
        gain=prize,
        budget=np.maximum(limit - _LENGTH_MARGIN, 0),
    )


@_specialise.register
def _(instances: PrizeCollecting, rules: Rules, exact_loads: bool) -> Rules:
    due = instances.min_prize > 0
    minimum = np.where(due, instances.min_prize, np.inf)[:, None]
    penalty = np.minimum(instances.penalty * rules.scale[:, None], 1e3)
    real = instances.sealed_prize if isinstance(instances, SPCTSP) else instances.prize
    return rules.changed(
        kind=Kind(),
        features=np.dstack([rules.features, np.minimum(instances.prize / minimum, 1e3), penalty]),
        use=np.minimum(real / minimum, 1),
        gain=penalty,
        budget=due,
        quota=due,
    )


def _in_unit_square(instances: Instances) -> tuple[Singles, Floats]:
    """Coordinates like those that the network was trained on, and the factor for distances."""
    coords = instances.plane()
    by_axis = coords.mT.copy()  # NumPy reduces ten times as fast along the last axis.
    low, high = by_axis.min(axis=2)[:, None], by_axis.max(axis=2)[:, None]
    extent = (high - low).max(axis=2, keepdims=True)
    fits = ((low >= 0) & (high <= 1)).all(axis=2, keepdims=True) & (_divisor(extent) == 1)
    side = np.where(fits | (extent == 0), 1, extent)
    coords = np.where(fits, coords, (coords - low) / side)
    scale = 1 / side[:, 0, 0]
    if instances.metric != Metric.EXACT:
        real = instances.distance(0, np.arange(instances.nodes)).sum(axis=1)
        seen = np.linalg.norm(coords - coords[:, :1], axis=2).sum(axis=1)
        scale = np.where(seen > 0, seen, 1) / np.where(real > 0, real, 1)
    return np.ascontiguousarray(coords, np.float32), scale


def _divisor(largest: Floats) -> Floats:
    """Values that already reach most of the way to 1, as in the standard sets, stay as they are."""
    return np.where((largest == 0) | ((largest >= 0.25) & (largest <= 1)), 1, largest)
