"""A VRP's constraints that depend on the order of the visits, in the form that kernels take."""

from typing import Any, NamedTuple, Self

import numpy as np

from routebench.common.arrays import Floats, Records
from routebench.kernels.compiling import helper
from routebench.kernels.vectors import read
from routebench.problems import VRP
from routebench.solver.slack import ROUTE_LENGTH_SLACK

_NODE = np.dtype([(name, np.float64) for name in ("opens", "closes", "service", "pickup")])


class Schedule(NamedTuple):
    """Of one instance. Times count from the depot's opening, and are in the units of distance."""

    nodes: Records
    # Empty where a travel time is the distance.
    durations: Floats
    is_open: bool
    has_windows: bool
    has_backhauls: bool
    linehaul_required: bool

    @classmethod
    def of(cls, instance: VRP) -> Self:
        nodes, durations = np.zeros(instance.nodes, _NODE), np.empty((0, 0))
        speed: Any = 1.0 if instance.pace is None else 1 / instance.pace[0]
        if instance.duration_matrix is not None:
            everyone = np.arange(instance.nodes)
            far, long = (np.median(f(0, everyone)) for f in (instance.distance, instance.duration))
            speed = far / long if far and long else 1.0
            durations = instance.duration_matrix[0] * speed
            np.fill_diagonal(durations, 0)
        opens, closes = (instance.windows()[0] - instance.windows()[0, 0, 0]).T * speed
        nodes["opens"], nodes["closes"] = opens, closes * (1 + ROUTE_LENGTH_SLACK)
        nodes["service"], nodes["pickup"] = instance.services()[0] * speed, instance.pickups()[0]
        if instance.is_open:
            nodes["closes"][0] = np.inf
        given = instance.time_windows, instance.backhaul, instance.linehaul_required
        return cls(nodes, durations, instance.is_open, *(field is not None for field in given))


@helper
def duration(schedule: Schedule, a: int, b: int, distance: float) -> float:
    if schedule.durations.size:
        return float(read(schedule.durations, a * len(schedule.nodes) + b))
    return distance


@helper
def serve(node: Any, arrival: float) -> tuple[float, float]:
    """When the vehicle leaves, and its time warp: a late one is taken back to the closing time."""
    start = arrival if arrival < node.closes else node.closes
    return (start if start > node.opens else node.opens) + node.service, arrival - start


@helper
def serve_backwards(node: Any, latest_departure: float) -> tuple[float, float]:
    """The latest arrival that adds no time warp, and the warp that no arrival avoids."""
    start = latest_departure - node.service
    possible, warp = (start, 0.0) if start > node.opens else (node.opens, node.opens - start)
    return possible if possible < node.closes else node.closes, warp


@helper
def may_follow(schedule: Schedule, a: int, b: int) -> bool:
    """Whether `b` may come right after `a`, as far as backhauls are concerned."""
    picked, picks = schedule.nodes[a].pickup > 0, schedule.nodes[b].pickup > 0
    is_early = schedule.linehaul_required & (a == 0) & picks
    return not (is_early | (picked & (not picks) & (b != 0)))
