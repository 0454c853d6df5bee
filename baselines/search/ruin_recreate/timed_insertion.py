"""Putting customers back where there is a timetable. Eight legs are priced at once."""

import numpy as np

from routebench.common.arrays import unsigned, wide, wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.hints import likely
from routebench.kernels.numerics import ZERO
from routebench.kernels.randomness import uniform
from routebench.kernels.vectors import (
    Vec,
    fold_min,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sqrt,
    load,
    read,
    splat,
    where_below,
)

from ...schedule import duration, may_follow
from .data import ProblemData, distance
from .params import SearchParams
from .solution import Nodes, Solution, insert, remove
from .timetable import (
    ABSENT,
    BLOCK,
    COUNTS,
    DEPARTURE,
    ENDLESS,
    FORBIDDEN,
    LANES,
    LATEST,
    LEG,
    LENGTH_ROOM,
    LENIENCE,
    NEXT_X,
    NEXT_Y,
    ROOM,
    WARP,
    Timetable,
    X,
    Y,
    cell_of,
    mark_stale,
    set_legs,
    update,
)

_HUGE = np.float32(3e38)
# An attempt is given up on the float32 price only if that is clearly too high, in legs.
_PRICE_MARGIN = 1e-2


@helper
def note_ruin(data: ProblemData, solution: Solution, timetable: Timetable, absent: Nodes) -> None:
    """Routes that have swapped tails are stale already, and either may have lost any of these."""
    for node in absent:
        set_legs(timetable, wide(node), ABSENT, ABSENT)
        mark_stale(solution, timetable, wide(solution.kept[node].route))
    for route in timetable.stale[1 : timetable.stale[0] + 1]:
        update(data, solution, timetable, wide(route))


@subroutine
def swap_tails(
    data: ProblemData,
    solution: Solution,
    timetable: Timetable,
    params: SearchParams,
    centre: int,
    slack: float,
) -> None:
    """2-opt*: go on from `centre` to a neighbour, if that is in time and costs at most `slack`."""
    stops, cells, schedule = solution.stops, timetable.cells, timetable.schedule
    own = stops[centre]
    for near in data.neighbors[centre, 1 : int(params.tail_neighbors)]:
        if stops[near].route == own.route or not near:
            continue
        before = wide(stops[near].previous)
        tail, head = wide(stops[before].node), wide(stops[own.next].node)
        there, back = distance(data, centre, wide(near)), distance(data, tail, head)
        ours = duration(schedule, centre, wide(near), there) * timetable.per_length
        theirs = duration(schedule, tail, head, back) * timetable.per_length
        a, b = cell_of(centre), cell_of(before)
        is_in_time = read(cells, a + DEPARTURE) + ours <= read(cells, b + LATEST)
        is_in_time &= read(cells, b + DEPARTURE) + theirs <= read(cells, a + LATEST)
        is_in_order = may_follow(schedule, centre, wide(near)) & may_follow(schedule, tail, head)
        if not (is_in_time and is_in_order and there + back - own.leg - stops[before].leg < slack):
            continue
        (mine, count), (other, more) = _tail(solution, centre), _tail(solution, before)
        fuller = max(
            stops[own.route].load - mine + other, stops[stops[near].route].load - other + mine
        )
        if fuller <= data.max_load + params.tail_excess * data.mean_amount:
            _move(data, solution, before, centre, more)
            _move(data, solution, _after(solution, centre, more), before, count)
            mark_stale(solution, timetable, wide(own.route))
            mark_stale(solution, timetable, wide(stops[before].route))
            return


@helper
def _tail(solution: Solution, slot: int) -> tuple[float, int]:
    """The load and the number of the customers after a stop."""
    total, count, slot = 0.0, 0, wide(solution.stops[slot].next)
    while slot < solution.depots:
        stop = solution.stops[slot]
        total, count, slot = total + stop.load, count + 1, wide(stop.next)
    return total, count


@helper
def _after(solution: Solution, slot: int, steps: int) -> int:
    for _ in range(steps):
        slot = wide(solution.stops[slot].next)
    return slot


@subroutine
def _move(data: ProblemData, solution: Solution, source: int, target: int, count: int) -> None:
    """The customers that follow one stop, to after another."""
    for _ in range(count):
        node = solution.stops[source].next
        remove(data, solution, node)
        insert(data, solution, node, unsigned(target), data.amount[node])
        target = wide(node)


@subroutine
def recreate_timed(
    data: ProblemData,
    solution: Solution,
    timetable: Timetable,
    params: SearchParams,
    absent: Nodes,
    opening: bool,
    threshold: float,
) -> bool:
    """Give up once the cost is above `threshold`. Return whether everyone was dealt with."""
    score = solution.scores[0]
    for node in absent:
        count = _choose_blocks(data, solution, timetable, params, node)
        blink = threshold < np.inf and uniform(solution.rng) < params.blink_rate
        passed_over = -1
        while True:
            price, after = _cheapest_leg(data, solution, timetable, node, count)
            if likely(not blink):
                break
            passed_over, blink = wide(solution.stops[after].route), False
            set_legs(timetable, after, FORBIDDEN, FORBIDDEN)
        if passed_over >= 0:
            update(data, solution, timetable, passed_over)
        if opening:
            after, opening = wide(score.routes_end - 1), False
        elif score.cost + (price - _PRICE_MARGIN) / timetable.per_length > threshold:
            return False
        insert(data, solution, node, unsigned(after), data.amount[node])
        update(data, solution, timetable, wide(solution.stops[node].route))
    return True


@helper
def _choose_blocks(
    data: ProblemData, solution: Solution, timetable: Timetable, params: SearchParams, node: int
) -> int:
    """All blocks, or those with the legs from and to the neighbours, and an empty route's."""
    last, chosen = solution.scores[0].routes_end - 1, timetable.chosen
    if not timetable.blocks.size:
        return int(last // LANES + 1)
    count = wide(timetable.blocks[node, 0])
    for place in range(count):
        chosen[place] = timetable.blocks[node, place + 1]
    for near in data.neighbors[node, 1 : int(params.near_on_any)]:
        chosen[wide_unsigned(count)] = solution.stops[near].previous // LANES
        count += solution.stops[near].route != 0
    chosen[wide_unsigned(count)] = last // LANES
    return count + 1


@helper
def _cheapest_leg(
    data: ProblemData, solution: Solution, timetable: Timetable, node: int, count: int
) -> tuple[float, int]:
    """The price in legs, and the stop to go after."""
    cells, own, score = timetable.cells, timetable.schedule.nodes[node], solution.scores[0]
    unit, kind = timetable.per_length, LANES * (own.pickup > 0)
    opens, service = np.float32(own.opens * unit), np.float32(own.service * unit)
    closes = np.float32(min(own.closes * unit * LENIENCE, ENDLESS))
    amount = np.float32((data.amount[node] + own.pickup) * timetable.per_load / LENIENCE)
    load_penalty = np.float32(score.load_penalty * unit / timetable.per_load)
    length_penalty = np.float32(score.length_penalty)
    best, places = splat(_HUGE, LANES), splat(ZERO, LANES)
    for place in range(count):
        block = wide(read(timetable.chosen, place))
        at = block * BLOCK
        arriving, leaving, coming, going = _legs_by(data, solution, timetable, node, block)
        detour = arriving + leaving - load(cells, at + LEG + kind, LANES)
        violation = load(cells, at + WARP, LANES)
        if timetable.schedule.has_windows:
            arrival = load(cells, at + DEPARTURE, LANES) + coming
            start = lane_min(arrival, closes)
            onward = lane_max(start, opens) + service + going - load(cells, at + LATEST, LANES)
            violation += arrival - start + lane_max(onward, ZERO)
        if data.max_length < np.inf:
            room = lane_max(load(cells, at + LENGTH_ROOM, LANES), ZERO)
            violation += lane_max(detour - room, ZERO)
        excess = lane_min(lane_max(amount - load(cells, at + ROOM + kind, LANES), ZERO), amount)
        price = detour + violation * length_penalty + excess * load_penalty
        places = where_below(price, best, lane_numbers(LANES) + np.float32(block * LANES), places)
        best = lane_min(price, best)
    least = fold_min(best, 1)
    winners = where_below(splat(least, LANES), best, splat(_HUGE, LANES), places)
    return float(least), int(fold_min(winners, 1))


@helper
def _legs_by(
    data: ProblemData, solution: Solution, timetable: Timetable, node: int, block: int
) -> tuple[Vec, Vec, Vec, Vec]:
    """The distances from a block's tails to the node and on to its heads, and the travel times."""
    cells, at, work = timetable.cells, block * BLOCK, timetable.work
    if likely(timetable.points.size > 0):
        arriving = _from_node(timetable, node, at + X, at + Y)
        leaving = _from_node(timetable, node, at + NEXT_X, at + NEXT_Y)
        leaving *= load(cells, at + COUNTS, LANES)
        return arriving, leaving, arriving, leaving
    _look_up(data, solution, timetable, node, block)
    return (
        load(work, 0, LANES),
        load(work, LANES, LANES),
        load(work, 2 * LANES, LANES),
        load(work, 3 * LANES, LANES),
    )


@helper
def _from_node(timetable: Timetable, node: int, xs: int, ys: int) -> Vec:
    dx = load(timetable.cells, xs, LANES) - read(timetable.points, 2 * node)
    dy = load(timetable.cells, ys, LANES) - read(timetable.points, 2 * node + 1)
    length, factor = lane_sqrt(dx * dx + dy * dy), read(timetable.rounding, 0)
    if factor:
        rounder = read(timetable.rounding, 2)
        whole = length * factor + read(timetable.rounding, 1) + rounder - rounder
        return whole * (np.float32(1) / factor)
    return length


@subroutine
def _look_up(
    data: ProblemData, solution: Solution, timetable: Timetable, node: int, block: int
) -> None:
    stops, work, unit = solution.stops, timetable.work, timetable.per_length
    for lane in range(LANES):
        stop = stops[wide_unsigned(min(block * LANES + lane, len(stops) - 1))]
        tail, head = stop.node, stops[stop.next].node
        arriving, leaving = distance(data, tail, node), distance(data, node, head)
        work[lane], work[LANES + lane] = arriving * unit, leaving * unit
        work[2 * LANES + lane] = duration(timetable.schedule, tail, node, arriving) * unit
        work[3 * LANES + lane] = duration(timetable.schedule, node, head, leaving) * unit
