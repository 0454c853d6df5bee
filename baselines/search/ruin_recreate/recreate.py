"""Putting customers back, one at a time, where each costs least."""

import numpy as np

from routebench.common.arrays import Floats, unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.hints import likely
from routebench.kernels.randomness import below, shuffle, uniform

from .data import ProblemData, distance
from .insertion import cheapest_place, forbid, least_detour, length_cost, load_cost
from .nearby import add_nearby, nearby_count
from .params import SearchParams
from .solution import Nodes, Solution, insert, remove

_FORCED_SPLITS = 5


@helper
def order(data: ProblemData, solution: Solution, absent: Nodes, count: int, keys: Floats) -> None:
    """At random, or by falling amount or prize, or from far to near, or from near to far."""
    rule = below(solution.rng, 11)
    shuffle(solution.rng, absent, count)
    if rule < 4:
        return
    for place in range(count):
        node, at = absent[place], place
        if rule < 8:
            key = -(data.skip[node] if data.optional else data.amount[node])
        else:
            key = distance(data, 0, node) * (1 if rule == 10 else -1)
        while at and keys[at - 1] > key:
            keys[at], absent[at], at = keys[at - 1], absent[at - 1], at - 1
        keys[at], absent[at] = key, node


@helper
def opens_a_route(data: ProblemData, solution: Solution, params: SearchParams) -> bool:
    """One more vehicle may pay only once several customers ride in it, so none of them opens it."""
    return data.routes > 1 and uniform(solution.rng) * len(data.amount) < params.openings


@helper
def recreate(
    data: ProblemData,
    solution: Solution,
    params: SearchParams,
    absent: Nodes,
    count: int,
    threshold: float,
    blinks: float,
) -> bool:
    """Give up once the cost is above `threshold`. Return whether everyone was dealt with."""
    sharing = data.visits > 1 and uniform(solution.rng) < params.share_rate
    prize_factor = (
        1 + params.optimism * (1 / (1 - uniform(solution.rng)) - 1) if data.optional else 1.0
    )
    opening = opens_a_route(data, solution, params)
    for place in range(count):
        node = absent[place]
        if data.visits > 1 and data.amount[node] == 0:
            continue
        cost, after = _place_for(data, solution, params, node, uniform(solution.rng) < blinks)
        if opening and not place:
            after = unsigned(solution.scores[0].routes_end - 1)
        must_split = data.visits > 1 and data.amount[node] > data.max_load
        # Now and then a split is made that does not pay, since it may leave room for a later one.
        rival = np.inf if sharing and uniform(solution.rng) < _FORCED_SPLITS * blinks else cost
        if (sharing or must_split) and _split(data, solution, params, node, rival):
            pass
        elif (
            not data.optional
            or cost < data.skip[node] * prize_factor
            or (prize_factor > 3 and not place)
        ):
            insert(data, solution, node, after, data.amount[node])
            if data.is_large:
                add_nearby(solution, solution.stops[node].route)
        if solution.scores[0].cost > threshold:
            return False
    return True


@helper
def _place_for(
    data: ProblemData, solution: Solution, params: SearchParams, node: int, blink: bool
) -> tuple[float, int]:
    """The cheapest place, or the second cheapest. One loop keeps the compiled code small."""
    excluded, leg = unsigned(0), 0.0
    while True:
        cost, after = cheapest_place(data, solution, params, node)
        if likely(not blink):
            solution.stops[excluded].leg = leg
            return cost, after if after else excluded
        excluded, leg, blink = after, forbid(solution, after), False


@helper
def drop_losses(data: ProblemData, solution: Solution, absent: Nodes, count: int) -> None:
    """Take out those of these customers that cost more than they bring."""
    for place in range(count):
        node = absent[count - 1 - place]
        stop = solution.stops[node]
        if stop.route:
            before, totals = solution.stops[stop.previous], solution.stops[stop.route]
            direct = distance(data, before.node, solution.stops[stop.next].node)
            detour = direct - before.leg - stop.leg
            change = load_cost(data, solution, totals.load, -stop.load) + data.skip[node]
            if change + length_cost(data, solution, totals.length, totals.size, detour) < 0:
                remove(data, solution, node)


@subroutine
def _split(
    data: ProblemData, solution: Solution, params: SearchParams, node: int, whole: float
) -> bool:
    """Share a customer among routes with some room, if that costs less than `whole`."""
    start, due = solution.scores[0].cost, data.amount[node]
    for visit in range(data.visits):
        best, best_after, part = np.inf, unsigned(0), 0.0
        nearby = nearby_count(data, solution)
        for k in range(nearby + 1):
            route = (
                solution.nearby[k] if k < nearby else unsigned(solution.scores[0].routes_end - 1)
            )
            totals = solution.stops[route]
            room = min(data.max_load - totals.load, due)
            first_of_several, last = visit == 0, visit == data.visits - 1
            if room <= 1e-9 * data.max_load or (first_of_several if room == due else last):
                continue
            detour, after = least_detour(data, solution, params, node, route)
            cost = length_cost(data, solution, totals.length, totals.size, detour)
            if solution.scores[0].cost + cost < start + whole and cost / room < best:
                best, best_after, part = cost / room, after, room
        if not best_after:
            break
        insert(data, solution, node + visit * len(data.amount), best_after, part)
        due -= part
        if due == 0:
            return True
    remove(data, solution, node)
    return False
