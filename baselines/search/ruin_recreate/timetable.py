"""What each leg of a solution allows, for time windows and backhauls.

A leg keeps a summary of its route before it and after it, so an insertion there is priced in
constant time, by the time warp of Nagata, Bräysy and Dullaert (2010). The summaries are float32
and lie in blocks of eight legs. They only choose the place: a route's cost is exact.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Flags, Floats, Ints, Singles, unsigned, wide, wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.numerics import empty_array
from routebench.problems import VRP, Instances, Metric

from ...schedule import Schedule, duration, may_follow, serve, serve_backwards
from .data import ProblemData, is_ordered
from .solution import Nodes, Solution, larger, rescore

LANES = 8
# A block's rows. Those in pairs are for a delivery and for a pickup.
X, Y, NEXT_X, NEXT_Y, COUNTS, DEPARTURE, LATEST, WARP, LENGTH_ROOM, LEG, _, ROOM, _ = range(
    0, 13 * LANES, LANES
)
BLOCK = 13 * LANES
# As a `LEG`, these make a place a last resort, and no place at all.
FORBIDDEN, ABSENT = -1e22, -1e28
ENDLESS = 1e15
# An arc against the order of backhauls counts as this many legs of time warp.
_DISORDER = 5
# float32 must not make a route late that is just in time.
LENIENCE = 1 + 1e-6
_ROUNDER = 1.5 * 2**23
# A factor and a shift, after which a distance is rounded to the nearest whole number.
_ROUNDINGS = {Metric.ROUNDED: (1, 0), Metric.CEILING: (1, 0.499), Metric.DIMACS: (10, -0.499)}
ALL_LEGS_UP_TO = 400


class Timetable(NamedTuple):
    schedule: Schedule
    cells: Singles
    # Lengths, times and loads in `cells` are in these units, which keeps them within float32.
    per_length: float
    per_load: float
    # Empty unless distances and travel times follow from positions on a plane.
    points: Singles
    rounding: Singles
    # For each customer: how many blocks hold its neighbours, and then those. Empty for all blocks.
    blocks: Ints
    # By route: the time warp, and the pickups beyond the capacity.
    violations: Floats
    # The routes that have changed since the last accepted solution, after their number.
    stale: Ints
    is_stale: Flags
    # What the time warp of a route is at least, if it has any.
    least_warp: float
    disorder: float
    # Room for the blocks to look at, and for one block's distances.
    chosen: Ints
    work: Singles


def timetable_for(instance: Instances, data: ProblemData) -> Timetable | None:
    """None if no constraint depends on the order of the visits."""
    if not is_ordered(instance):
        return None
    assert isinstance(instance, VRP)
    nodes, slots = np.arange(instance.nodes), instance.nodes + data.routes
    leg = float(np.median(instance.distance(nodes, data.neighbors[:, min(3, instance.n)])))
    leg = leg or float(instance.distance(0, nodes).max()) or 1.0
    per_length, points, rounding = 1 / leg, np.empty((0, 2), np.float32), np.zeros(3, np.float32)
    if instance.duration_matrix is None and instance.metric in (Metric.EXACT, *_ROUNDINGS):
        points = ((instance.geometry[0] - instance.geometry[0, 0]) * per_length).astype(np.float32)
        factor, shift = _ROUNDINGS.get(instance.metric, (0, 0))
        if factor and factor * np.abs(points).max() * leg < _ROUNDER / 8:
            rounding[:] = factor * leg, shift, _ROUNDER
    cells = empty_array(-(-slots // LANES), BLOCK)
    cells[:], cells[:, LEG : LEG + 2 * LANES] = 0, ABSENT
    return Timetable(
        Schedule.of(instance),
        cells.ravel(),
        per_length,
        1 / data.max_load,
        points,
        rounding,
        _blocks_near(data.neighbors if instance.nodes > ALL_LEGS_UP_TO else data.neighbors[:0]),
        np.zeros((data.routes, 2)),
        np.zeros(data.routes + 2, np.int32),
        np.zeros(data.routes, np.bool_),
        0.02 * leg,
        _DISORDER * leg,
        np.arange(len(cells) + 2 * data.neighbors.shape[1] + 2, dtype=np.int32),
        empty_array(4 * LANES),
    )


def _blocks_near(neighbors: Nodes) -> Ints:
    blocks = np.sort(neighbors // LANES, axis=1).astype(np.int32)
    repeats = np.diff(blocks, axis=1, prepend=-1) == 0
    blocks[repeats] = np.iinfo(np.int32).max
    blocks.sort(axis=1)
    return np.column_stack([(~repeats).sum(axis=1), blocks]).astype(np.int32)


@helper
def cell_of(slot: int) -> int:
    return wide_unsigned((slot >> 3) * BLOCK + (slot & 7))


@helper
def set_legs(timetable: Timetable, slot: int, delivery: float, pickup: float) -> None:
    timetable.cells[wide_unsigned(cell_of(slot) + LEG)] = delivery
    timetable.cells[wide_unsigned(cell_of(slot) + LEG + LANES)] = pickup


@subroutine
def retime(data: ProblemData, solution: Solution, timetable: Timetable) -> None:
    """Like `rescore`, with the timetable's violations."""
    rescore(data, solution)
    timetable.violations[:] = 0.0
    for slot in range(solution.depots):
        set_legs(timetable, slot, ABSENT, ABSENT)
    for route in range(solution.depots, len(solution.stops)):
        update(data, solution, timetable, route)
    settle(data, solution, timetable, True)
    solution.scores[1] = solution.scores[0]


@subroutine
def update(data: ProblemData, solution: Solution, timetable: Timetable, route: int) -> None:
    """After a change to a route."""
    score, index = solution.scores[0], wide_unsigned(route - solution.depots)
    old_warp, old_load = timetable.violations[index, 0], timetable.violations[index, 1]
    warp, overload = _summarise(data, solution, timetable, route)
    score.cost += score.length_penalty * (warp - old_warp)
    score.cost += score.load_penalty * (overload - old_load)
    score.overruns += int(warp > 0) - int(old_warp > 0)
    score.overloads += int(overload > 0) - int(old_load > 0)
    mark_stale(solution, timetable, route)


@helper
def mark_stale(solution: Solution, timetable: Timetable, route: int) -> None:
    index = wide_unsigned(route - solution.depots)
    timetable.stale[wide_unsigned(timetable.stale[0] + 1)] = route
    timetable.stale[0] += not timetable.is_stale[index]
    timetable.is_stale[index] = True


@helper
def settle(data: ProblemData, solution: Solution, timetable: Timetable, accepted: bool) -> None:
    """After `commit_or_undo`."""
    for route in timetable.stale[1 : timetable.stale[0] + 1]:
        timetable.is_stale[wide_unsigned(route - solution.depots)] = False
        if not accepted:
            _summarise(data, solution, timetable, wide(route))
    timetable.stale[0] = 0


@subroutine
def _summarise(
    data: ProblemData, solution: Solution, timetable: Timetable, route: int
) -> tuple[float, float]:
    """Fill in the legs of a route, and return its violations."""
    stops, schedule, cells = solution.stops, timetable.schedule, timetable.cells
    nodes, unit, totals = schedule.nodes, timetable.per_length, stops[wide_unsigned(route)]
    slot, time, warp, picked = wide_unsigned(route), 0.0, 0.0, 0.0
    for _ in range(totals.size + 1):
        stop, at = stops[slot], cell_of(slot)
        head, slot = stops[stop.next].node, wide_unsigned(stop.next)
        cells[wide_unsigned(at + DEPARTURE)] = time * unit
        cells[wide_unsigned(at + WARP)] = warp * unit
        time, late = serve(nodes[head], time + duration(schedule, stop.node, head, stop.leg))
        warp, picked = warp + late, picked + nodes[head].pickup
    length_room = min((data.max_length - totals.length) * unit * LENIENCE, ENDLESS)
    delivery_room = (data.max_load - totals.load) * timetable.per_load
    pickup_room = (data.max_load - picked) * timetable.per_load
    latest, rest, disorder, head = nodes[0].closes, -warp, 0.0, unsigned(0)
    for _ in range(totals.size + 1):
        slot = wide_unsigned(stops[slot].previous)
        stop, at = stops[slot], cell_of(slot)
        tail, leg = stop.node, stop.leg * unit
        wrong = 0.0
        if schedule.has_backhauls:
            wrong = 0.0 if may_follow(schedule, tail, head) else timetable.disorder
            takes_pickup = (head == 0) | (nodes[head].pickup > 0)
            takes_pickup &= (tail != 0) | (not schedule.linehaul_required)
            cells[wide_unsigned(at + LEG + LANES)] = leg if takes_pickup else FORBIDDEN
            cells[wide_unsigned(at + ROOM + LANES)] = pickup_room
        cells[wide_unsigned(at + LEG)] = FORBIDDEN if nodes[tail].pickup > 0 else leg
        cells[wide_unsigned(at + ROOM)] = delivery_room
        cells[wide_unsigned(at + LENGTH_ROOM)] = length_room
        cells[wide_unsigned(at + LATEST)] = min(latest * unit * LENIENCE, ENDLESS)
        cells[wide_unsigned(at + WARP)] += (rest - wrong) * unit
        cells[wide_unsigned(at + COUNTS)] = (head != 0) | (not schedule.is_open)
        if timetable.points.size:
            for axis in range(2):
                cells[wide_unsigned(at + X + axis * LANES)] = timetable.points[tail, axis]
                cells[wide_unsigned(at + NEXT_X + axis * LANES)] = timetable.points[head, axis]
        departure = latest - duration(schedule, tail, head, stop.leg)
        latest, early = serve_backwards(nodes[tail], departure)
        rest, disorder, head = rest + early, disorder + wrong, tail
    warp += disorder + (timetable.least_warp if warp > 0 else 0.0)
    overload = larger(picked - data.max_load, 0.0)
    overload += data.min_violation if overload > 0 else 0.0
    index = wide_unsigned(route - solution.depots)
    timetable.violations[index, 0], timetable.violations[index, 1] = warp, overload
    return warp, overload
