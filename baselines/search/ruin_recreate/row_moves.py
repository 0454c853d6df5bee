"""Ruin and recreate on rows."""

import numpy as np

from routebench.common.arrays import wide, wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.hints import likely
from routebench.kernels.randomness import below, uniform
from routebench.kernels.vectors import (
    fold_min,
    lane_min,
    lane_numbers,
    load,
    slide,
    splat,
    where_below,
)

from .data import ProblemData
from .insertion import load_cost
from .nearby import add_nearby, nearby_count
from .params import SearchParams
from .rows import (
    LANES,
    LEG,
    LONGEST_REMOVAL,
    Rows,
    insert_after,
    leg_at,
    length_between,
    lengths_to,
    most_stops,
    node_at,
    place_of,
    remove_range,
    row_start,
    write_row,
)
from .solution import Nodes, Solution

# A place and the number of its route among the candidates share one float32.
_MOST_CANDIDATES = 256


@helper
def remove_row_string(
    data: ProblemData,
    solution: Solution,
    rows: Rows,
    node: int,
    shape: tuple[int, int, int, int],
    absent: Nodes,
) -> int:
    """Take out the string's two parts, the later one first. Return how many customers they had."""
    length, spared, spare_from, back = shape
    route = wide(solution.stops[node].route)
    size, count = solution.stops[route].size, 0
    start = place_of(rows, row_start(solution, rows, route), node) - 1 - back
    start += size if start < 0 else 0
    head = spare_from if spared else 0
    first, left = start + head + spared, length - head
    first -= size if first >= size else 0
    while count < length:
        if not left:
            first, left = start, head
        some = min(left, size - first, LONGEST_REMOVAL)
        remove_range(data, solution, rows, route, first + 1, some, absent[count:])
        start -= some if first < start else 0
        size, left, count = size - some, left - some, count + some
        first, start = first if first < size else 0, start if start < size else 0
    return count


@helper
def recreate_rows(
    data: ProblemData,
    solution: Solution,
    rows: Rows,
    params: SearchParams,
    absent: Nodes,
    opening: bool,
    threshold: float,
) -> bool:
    """Give up once the cost is above `threshold`. Return whether everyone was placed."""
    score = solution.scores[0]
    for k in range(len(absent)):
        node, blink = wide(absent[k]), uniform(solution.rng) < params.blink_rate
        hidden, leg = -1, np.float32(0)
        while True:
            route, place = _cheapest_place(data, solution, rows, node, threshold - score.cost)
            if likely(not blink) or not route:
                break
            hidden = row_start(solution, rows, route) + LEG * rows.width + place
            leg, rows.cells[hidden], blink = rows.cells[hidden], -np.inf, False
        if hidden >= 0:
            rows.cells[hidden] = leg
        if opening and not k and not solution.stops[score.routes_end - 1].size:
            route, place = score.routes_end - 1, 0
        if not route:
            return False
        insert_after(data, solution, rows, node, route, place)
        if data.is_large:
            add_nearby(solution, route)
    return True


@helper
def _cheapest_place(
    data: ProblemData, solution: Solution, rows: Rows, node: int, most: float
) -> tuple[int, int]:
    """The route and the place to go after, or route 0 if all cost more than `most`.

    Routes with room come first: they rule out most others.
    """
    stops, amount, score = solution.stops, data.amount[wide_unsigned(node)], solution.scores[0]
    candidates, nothing, last = (
        solution.candidates,
        splat(np.float32(np.inf), LANES),
        score.routes_end - 1,
    )
    candidates[0], done, count = last, 0, 1 if stops[last].size else 0
    alone = np.float32(np.inf) if count else np.float32(2) * length_between(rows, 0, node)
    least = min(alone, np.float32(most))
    best, places = splat(least, LANES), nothing
    above, up_to = -np.inf, data.max_load - amount
    nearby = solution.nearby[: min(nearby_count(data, solution), _MOST_CANDIDATES - 1)]
    for _ in range(2):
        for route in nearby:
            candidates[wide_unsigned(count)] = route
            count += (stops[route].load > above) & (stops[route].load <= up_to)
        for k in range(done, count):
            totals, following = stops[candidates[wide_unsigned(k)]], nothing
            row = row_start(solution, rows, candidates[wide_unsigned(k)])
            fits = totals.load + amount <= data.max_load
            penalty = np.float32(0.0 if fits else load_cost(data, solution, totals.load, amount))
            end = (totals.size + 1) & -LANES if likely(totals.size < most_stops(rows)) else -1
            while end >= 0:
                lengths = lengths_to(rows, row + end, node)
                legs = load(rows.cells, row + LEG * rows.width + end, LANES)
                costs = lengths + slide(lengths, following, 1) + (penalty - legs)
                own = lane_numbers(LANES) * _MOST_CANDIDATES + np.float32(
                    end * _MOST_CANDIDATES + k
                )
                places, best = where_below(costs, best, own, places), lane_min(costs, best)
                following, end = lengths, end - LANES
        least, done = fold_min(best, 1), count
        affordable = least / score.load_penalty
        above = up_to
        up_to = up_to + affordable - data.min_violation if affordable < amount else np.inf
    found = fold_min(where_below(splat(least, LANES), best, nothing, places), 1)
    if found == np.inf:
        return last if alone < most else 0, 0
    return wide(candidates[wide(found) & (_MOST_CANDIDATES - 1)]), wide(found) >> 8


@subroutine
def reconnect(
    data: ProblemData,
    solution: Solution,
    rows: Rows,
    params: SearchParams,
    a: int,
    slack: float,
    room: Nodes,
) -> None:
    """Join `a` to a neighbour by 2-opt or 2-opt*, if that costs under `slack` and nearly fits.

    Reinsertion alone cannot reverse or move a long part of a route. The ruin that follows around
    `a` may take out what is too much.
    """
    stops, sides = solution.stops, below(solution.rng, 4)
    ours, route = 1 - (sides & 2), wide(stops[a].route)
    row = row_start(solution, rows, route)
    i = place_of(rows, row, a)
    b, old = node_at(rows, row, i + ours), leg_at(rows, row, min(i, i + ours))
    for c in data.neighbors[a, 1 : int(params.tail_neighbors)]:
        gain = old + slack - length_between(rows, a, wide(c))
        if not c or c == b:
            continue
        if gain <= 0:
            return
        other = wide(stops[c].route)
        theirs = -ours if other == route else 1 - 2 * (sides & 1)
        across = row_start(solution, rows, other)
        j = place_of(rows, across, wide(c))
        d = node_at(rows, across, j - theirs)
        if d == a or gain + leg_at(rows, across, min(j, j - theirs)) <= length_between(rows, b, d):
            continue
        if other == route:
            low, high = min(i, j) + (ours > 0), max(i, j) - (ours < 0)
            for place in range(1, stops[route].size + 1):
                room[place - 1] = node_at(
                    rows, row, low + high - place if low <= place <= high else place
                )
            write_row(data, solution, rows, route, room[: stops[route].size])
            return
        count = _copy_to_end(rows, row, i, -ours, room, 0, True)
        split = _copy_to_end(rows, across, j, theirs, room, count, False)
        load = 0.0
        for node in room[:split]:
            load += data.amount[node]
        size = stops[route].size + stops[other].size
        fullest = max(load, stops[route].load + stops[other].load - load)
        fits = max(split, size - split) <= most_stops(rows)
        if fits and fullest <= data.max_load + params.tail_excess * data.mean_amount:
            count = _copy_to_end(rows, across, j - theirs, -theirs, room, split, True)
            _copy_to_end(rows, row, i + ours, ours, room, count, False)
            write_row(data, solution, rows, route, room[:split])
            write_row(data, solution, rows, other, room[split:size])
            return


@subroutine
def _copy_to_end(
    rows: Rows, row: int, place: int, way: int, room: Nodes, count: int, inwards: bool
) -> int:
    """Append the customers from this place to the depot, or `inwards` from the depot to it."""
    size = 0
    while node_at(rows, row, place + way * size):
        size += 1
    for k in range(size):
        room[count + k] = node_at(rows, row, place + way * (size - 1 - k if inwards else k))
    return count + size
