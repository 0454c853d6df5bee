"""Routes as rows of coordinates, so that vectors can try sixteen places at once.

This is several times as fast as the linked lists, and serves CVRP in the plane. While it is in use
a `Solution` still has each customer's route and each route's totals, but its links are stale.

A row has four fields. Place 0 is the depot, and so is the place after the last customer. A leg is
the length to the next place, and is minus infinity where there is none.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats, Ints, Singles, wide, wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.numerics import empty_array
from routebench.kernels.vectors import (
    Vec,
    lane_numbers,
    lane_sqrt,
    lanes_above,
    load,
    read,
    slide,
    splat,
    store,
    where_below,
)
from routebench.problems import CVRP, Instances, Metric

from .data import ProblemData
from .solution import Solution, clear, insert, reevaluate, touch, update_route

LANES = 16
X, Y, LEG, NODE = range(4)
LONGEST_REMOVAL = 15
MOST_PLACES = 1 << 16

_MARGIN = 2 + LONGEST_REMOVAL + LANES
_FEW_PLACES, _MOST_PLACES_IN_ALL = 500_000, 8_000_000
# Adding this and taking it away again rounds a smaller float32 to a whole number.
_ROUNDER = 1.5 * 2**23
_SPANS = 1e-9, 1e15


class Rows(NamedTuple):
    cells: Singles  # By route, field and place.
    kept: Singles  # As they were last accepted.
    width: int
    points: Singles
    rounder: np.float32
    # The routes that differ from `kept`. The last entry is their number.
    touched: Ints
    is_touched: Flags
    best: NDArray[np.uint32]  # The best solution's visits, with the depot after each route.


def rows_for(instance: Instances, data: ProblemData, start: Ints) -> Rows | None:
    """None if the instance is not of the kind that they serve."""
    if not isinstance(instance, CVRP) or instance.name != "cvrp" or instance.max_length is not None:
        return None
    if instance.metric not in (Metric.EXACT, Metric.ROUNDED):
        return None
    points: Floats = instance.geometry[0] - np.median(instance.geometry[0], axis=0).round()
    longest, span = instance.n, np.abs(points).max()
    if data.routes * longest > _FEW_PLACES:
        longest = min(longest, 2 * np.diff(np.flatnonzero(np.pad(start, 1) == 0)).max() + LANES)
    width = -(-(longest + _MARGIN) // LANES) * LANES
    is_too_wide = width > MOST_PLACES or data.routes * width > _MOST_PLACES_IN_ALL
    if is_too_wide or not _SPANS[0] < np.ptp(points, axis=0).max() <= span * 2 < _SPANS[1]:
        return None
    cells, kept = empty_array(2, data.routes, 4, width)
    for array in (cells, kept):
        array[:], array[:, LEG] = 0, -np.inf
    return Rows(
        cells.ravel(),
        kept.ravel(),
        int(width),
        points.astype(np.float32),
        np.float32(_ROUNDER if instance.metric == Metric.ROUNDED and span < _ROUNDER / 8 else 0),
        np.zeros(data.routes + 2, np.int32),
        np.zeros(data.routes, np.bool_),
        np.zeros(instance.nodes + data.routes + 1, np.uint32),
    )


@helper
def most_stops(rows: Rows) -> int:
    return rows.width - _MARGIN


@helper
def row_start(solution: Solution, rows: Rows, route: int) -> int:
    return (wide(route) - solution.depots) * 4 * rows.width


@helper
def node_at(rows: Rows, row: int, place: int) -> int:
    return wide(read(rows.cells, row + NODE * rows.width + place))


@helper
def leg_at(rows: Rows, row: int, place: int) -> float:
    return np.float64(read(rows.cells, row + LEG * rows.width + place))


@helper
def length_between(rows: Rows, a: int, b: int) -> np.float32:
    dx = read(rows.points, 2 * a) - read(rows.points, 2 * b)
    dy = read(rows.points, 2 * a + 1) - read(rows.points, 2 * b + 1)
    return np.float32(np.sqrt(dx * dx + dy * dy) + rows.rounder - rows.rounder)


@helper
def lengths_to(rows: Rows, at: int, node: int) -> Vec:
    dx = load(rows.cells, at + X * rows.width, LANES) - read(rows.points, 2 * node)
    dy = load(rows.cells, at + Y * rows.width, LANES) - read(rows.points, 2 * node + 1)
    return lane_sqrt(dx * dx + dy * dy) + rows.rounder - rows.rounder


@helper
def place_of(rows: Rows, row: int, node: int) -> int:
    start = 0
    while True:
        apart = load(rows.cells, row + NODE * rows.width + start, LANES) - np.float32(node)
        others = lanes_above(apart * apart, 0)
        if others != (1 << LANES) - 1:
            return start + wide(trailing_zeros(~others))
        start += LANES


@helper
def _touch_row(solution: Solution, rows: Rows, route: int) -> None:
    index = wide_unsigned(wide(route) - solution.depots)
    rows.touched[wide_unsigned(rows.touched[-1])] = route
    rows.touched[-1] += not rows.is_touched[index]
    rows.is_touched[index] = True


@helper
def _assign(solution: Solution, node: int, route: int) -> None:
    solution.stops[wide_unsigned(node)].route = route
    touch(solution, node)


@helper
def insert_after(
    data: ProblemData, solution: Solution, rows: Rows, node: int, route: int, place: int
) -> None:
    row, score, width = row_start(solution, rows, route), solution.scores[0], rows.width
    arriving = length_between(rows, node_at(rows, row, place), node)
    leaving = length_between(rows, node, node_at(rows, row, place + 1))
    detour = np.float64(arriving) + np.float64(leaving) - leg_at(rows, row, place)
    new = read(rows.points, 2 * node), read(rows.points, 2 * node + 1), leaving, np.float32(node)
    first = place & -LANES
    for start in range((solution.stops[route].size + 2) & -LANES, first - 1, -LANES):
        beyond = lane_numbers(LANES) + np.float32(start - place)
        for field in range(4):
            at = row + field * width + start
            own = load(rows.cells, at, LANES)
            moved = slide(load(rows.cells, at - min(start, LANES), LANES), own, 15)
            if field == LEG:
                own = where_below(beyond, 0, own, splat(arriving, LANES))
            moved = where_below(beyond, 2, splat(new[field], LANES), moved)
            store(rows.cells, at, where_below(beyond, 1, own, moved))
    _assign(solution, node, route)
    _touch_row(solution, rows, route)
    update_route(data, solution, route, detour, data.amount[wide_unsigned(node)], 1)
    score.routes_end = min(max(score.routes_end, wide(route) + 2), len(solution.stops))


@helper
def remove_range(
    data: ProblemData,
    solution: Solution,
    rows: Rows,
    route: int,
    first: int,
    count: int,
    absent: NDArray[np.uint32],
) -> None:
    """Take out the customers at these places, and write them to the start of `absent`."""
    row, width, amount = row_start(solution, rows, route), rows.width, 0.0
    bridge = length_between(rows, node_at(rows, row, first - 1), node_at(rows, row, first + count))
    change = np.float64(bridge) - leg_at(rows, row, first - 1)
    for k in range(count):
        absent[k] = node = node_at(rows, row, first + k)
        change, amount = change - leg_at(rows, row, first + k), amount + data.amount[node]
        _assign(solution, node, 0)
    for start in range((first - 1) & -LANES, solution.stops[route].size + 2, LANES):
        beyond = lane_numbers(LANES) + np.float32(start - first)
        for field in range(4):
            at = row + field * width + start
            own = load(rows.cells, at, LANES)
            if field == LEG:
                own = where_below(beyond, -1, own, splat(bridge, LANES))
            store(rows.cells, at, where_below(beyond, 0, own, load(rows.cells, at + count, LANES)))
    _touch_row(solution, rows, route)
    update_route(data, solution, route, change, -amount, -count)


@subroutine
def write_row(
    data: ProblemData, solution: Solution, rows: Rows, route: int, visits: NDArray[np.uint32]
) -> None:
    """Make these customers the route."""
    row, totals, width = row_start(solution, rows, route), solution.stops[route], rows.width
    length, amount, node = 0.0, 0.0, 0
    for place in range(len(visits) + 2):
        following = wide(visits[place]) if place < len(visits) else 0
        leg = length_between(rows, node, following)
        rows.cells[row + X * width + place] = rows.points[node, 0]
        rows.cells[row + Y * width + place] = rows.points[node, 1]
        rows.cells[row + LEG * width + place], rows.cells[row + NODE * width + place] = leg, node
        length, amount = length + np.float64(leg), amount + data.amount[node]
        if node and solution.stops[node].route != route:
            _assign(solution, node, route)
        node = following
    for place in range(len(visits) + 1, max(totals.size, len(visits)) + 2):
        rows.cells[row + LEG * width + place] = -np.inf
    _touch_row(solution, rows, route)
    changes = length - totals.length, amount - totals.load, len(visits) - totals.size
    update_route(data, solution, route, *changes)


@helper
def commit_or_undo_rows(solution: Solution, rows: Rows, accept: bool) -> None:
    """Call it before the solution's own changes are kept or undone."""
    source, target = (rows.cells, rows.kept) if accept else (rows.kept, rows.cells)
    for route in rows.touched[: rows.touched[-1]]:
        row = row_start(solution, rows, route)
        for start in range(
            0, max(solution.stops[route].size, solution.kept[route].size) + 2, LANES
        ):
            for field in range(4):
                at = row + field * rows.width + start
                store(target, at, load(source, at, LANES))
        rows.is_touched[route - solution.depots] = False
    rows.touched[-1] = 0


@subroutine
def fill_rows(data: ProblemData, solution: Solution, rows: Rows) -> bool:
    """From the solution's links. Return False if a route is too long for its row."""
    stops = solution.stops
    for route in range(solution.depots, len(stops)):
        if stops[route].size > most_stops(rows):
            return False
    for route in range(solution.depots, len(stops)):
        row, slot = row_start(solution, rows, route), wide(stops[route].next)
        for place in range(stops[route].size):
            rows.best[place], slot = slot, wide(stops[slot].next)
        end = stops[route].size + 1
        while leg_at(rows, row, end) > -np.inf:
            rows.cells[row + LEG * rows.width + end] = -np.inf
            rows.kept[row + LEG * rows.width + end], end = -np.inf, end + 1
        write_row(data, solution, rows, route, rows.best[: stops[route].size])
    commit_or_undo_rows(solution, rows, True)
    reevaluate(data, solution)
    return True


@subroutine
def save_rows(solution: Solution, rows: Rows) -> None:
    """Note the accepted solution as the best."""
    count = 0
    for route in range(solution.depots, len(solution.stops)):
        nodes = row_start(solution, rows, route) + NODE * rows.width + 1
        for place in range(solution.kept[route].size + 1):
            rows.best[wide_unsigned(count + place)] = read(rows.kept, nodes + place)
        count += solution.kept[route].size + 1


@subroutine
def link_best(data: ProblemData, solution: Solution, rows: Rows) -> None:
    """Make the best solution the present one, with its links and its exact cost."""
    clear(data, solution)
    route = solution.depots
    for node in rows.best[: len(data.amount) - 1 + data.routes]:
        if node:
            insert(data, solution, wide(node), solution.stops[route].previous, data.amount[node])
        elif route + 1 < len(solution.stops):
            route += solution.stops[route].size > 0
    reevaluate(data, solution)
