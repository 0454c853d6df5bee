"""Where a customer is cheapest to insert. The search spends most of its time here.

Which place wins cannot be foreseen, so the loops avoid branches: a detour and its stop share one
word, whose minimum is taken.
"""

import numpy as np

from routebench.common.arrays import unsigned, wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.hints import likely
from routebench.kernels.vectors import read

from .data import ProblemData, distance
from .nearby import nearby_count
from .params import LONG_ROUTE, SearchParams
from .solution import Solution, length_violation, load_violation

_LONGEST_WALK = 300
_STOP_BITS = 2**22 - 1
_FORBIDDEN = -1e200
_NONE = int(np.float64(-_FORBIDDEN).view(np.int64)) & ~_STOP_BITS

# On a route: the stop, the distance from it to the customer, and the best place so far.
Cursor = tuple[int, float, int]


@helper
def load_cost(data: ProblemData, solution: Solution, load: float, added: float) -> float:
    change = load_violation(data, load + added) - load_violation(data, load)
    return float(solution.scores[0].load_penalty * change)


@helper
def length_cost(
    data: ProblemData, solution: Solution, length: float, size: int, detour: float
) -> float:
    if likely(data.max_length == np.inf):
        return detour
    score, before = solution.scores[0], length_violation(data, length, size)
    violation = length_violation(data, length + detour, size + 1) - before
    return float(score.length_weight * detour + score.length_penalty * violation)


@helper
def cheapest_place(
    data: ProblemData, solution: Solution, params: SearchParams, node: int
) -> tuple[float, int]:
    """The cost, and the stop to go after. Routes with room come first: they rule out the rest."""
    stops, amount, score = solution.stops, data.amount[node], solution.scores[0]
    last = wide_unsigned(score.routes_end - 1)  # Unless the fleet is used up, it is empty.
    alone = _least_detour(data, solution, params, node, last)
    best = _with_penalties(data, solution, node, last, alone)
    above, up_to, nearby, long_routes = (
        -np.inf,
        data.max_load - amount,
        nearby_count(data, solution),
        0,
    )
    for _ in range(2):
        count = 0
        for route in solution.nearby[:nearby]:
            solution.candidates[wide_unsigned(count)] = route
            is_short = stops[route].size <= LONG_ROUTE
            count += (stops[route].load > above) & (stops[route].load <= up_to) & is_short
            long_routes += not is_short
        if long_routes and above == -np.inf:
            best = _cheapest_on_long_routes(data, solution, params, node, best)
        for place in range(0, count, 3):
            a = read(solution.candidates, place)
            b = read(solution.candidates, min(place + 1, count - 1))
            c = read(solution.candidates, min(place + 2, count - 1))
            best = min(best, _cheapest_of_three(data, solution, params, node, a, b, c))
        affordable = _unpacked(best)[0] / score.load_penalty
        above, up_to = up_to, up_to + affordable if affordable < amount else np.inf
    return _unpacked(best)


@helper
def _cheapest_of_three(
    data: ProblemData, solution: Solution, params: SearchParams, node: int, a: int, b: int, c: int
) -> int:
    """Each step along a route waits for the one before, so three routes are walked at once.

    The shorter ones go round again, which does no harm.
    """
    longest = max(solution.stops[a].size, solution.stops[b].size, solution.stops[c].size)
    x = _first_cursor(data, node, a)
    y = _first_cursor(data, node, b)
    z = _first_cursor(data, node, c)
    for _ in range(longest + 1):
        x = _advance(data, solution, node, x)
        y = _advance(data, solution, node, y)
        z = _advance(data, solution, node, z)
    best = _with_penalties(data, solution, node, a, x[2])
    best = min(best, _with_penalties(data, solution, node, b, y[2]))
    return min(best, _with_penalties(data, solution, node, c, z[2]))


@subroutine
def _cheapest_on_long_routes(
    data: ProblemData, solution: Solution, params: SearchParams, node: int, best: int
) -> int:
    """Beside the nearest customers, or beside the depot."""
    stops, amount = solution.stops, data.amount[node]
    for near in data.neighbors[node, 1 : int(params.near_on_any)]:
        route = stops[near].route
        if stops[route].size > LONG_ROUTE and (
            load_cost(data, solution, stops[route].load, amount) < _unpacked(best)[0]
        ):
            place = _beside(data, solution, node, near)
            best = min(best, _with_penalties(data, solution, node, route, place))
    for route in solution.nearby[: nearby_count(data, solution)]:
        if stops[route].size > LONG_ROUTE and stops[route].load + amount <= data.max_load:
            place = _beside(data, solution, node, route)
            best = min(best, _with_penalties(data, solution, node, route, place))
    return best


@helper
def _beside(data: ProblemData, solution: Solution, node: int, slot: int) -> int:
    before = solution.stops[slot].previous
    return min(_detour(data, solution, node, slot), _detour(data, solution, node, before))


@helper
def _with_penalties(
    data: ProblemData, solution: Solution, node: int, route: int, place: int
) -> int:
    totals, (detour, after) = solution.stops[route], _unpacked(place)
    penalty = load_cost(data, solution, totals.load, data.amount[node])
    return _packed(penalty + length_cost(data, solution, totals.length, totals.size, detour), after)


@helper
def _first_cursor(data: ProblemData, node: int, route: int) -> Cursor:
    return unsigned(route), distance(data, 0, node), _NONE


@helper
def _advance(data: ProblemData, solution: Solution, node: int, cursor: Cursor) -> Cursor:
    after, arriving, best = cursor
    stop = solution.stops[after]
    following = solution.stops[stop.next].node
    leaving = distance(data, node, following)
    best = min(best, _packed(arriving + leaving - stop.leg, after))
    returning = leaving if likely(not data.directed) else distance(data, following, node)
    return stop.next, returning, best


@helper
def forbid(solution: Solution, after: int) -> float:
    """Keep customers from going after this stop, until its leg is set back to what this returns."""
    leg, solution.stops[after].leg = solution.stops[after].leg, _FORBIDDEN
    return float(leg)


@helper
def least_detour(
    data: ProblemData, solution: Solution, params: SearchParams, node: int, route: int
) -> tuple[float, int]:
    return _unpacked(_least_detour(data, solution, params, node, route))


@helper
def _least_detour(
    data: ProblemData, solution: Solution, params: SearchParams, node: int, route: int
) -> int:
    stops, depot = solution.stops, unsigned(route)
    if stops[depot].size > LONG_ROUTE:
        best, found = _beside(data, solution, node, depot), 0
        for neighbor in data.neighbors[node]:
            if stops[neighbor].route == depot:
                best = min(best, _beside(data, solution, node, neighbor))
                found += 1
                if found >= params.near:
                    break
        if (
            found
            or stops[depot].size > _LONGEST_WALK
            or solution.scores[0].routes_end > solution.depots + 2
        ):
            return best
    cursor = _first_cursor(data, node, route)
    for _ in range(stops[depot].size + 1):
        cursor = _advance(data, solution, node, cursor)
    return cursor[2]


@helper
def _detour(data: ProblemData, solution: Solution, node: int, after: int) -> int:
    stop = solution.stops[after]
    arriving = distance(data, stop.node, node) if data.directed else distance(data, node, stop.node)
    leaving = distance(data, node, solution.stops[stop.next].node)
    return _packed(arriving + leaving - stop.leg, after)


@helper
def _packed(cost: float, stop: int) -> int:
    """Negative costs come before all others, though in no useful order among themselves."""
    return int(np.float64(cost).view(np.int64) & ~_STOP_BITS | np.int64(stop))


@helper
def _unpacked(word: int) -> tuple[float, int]:
    return np.int64(word & ~_STOP_BITS).view(np.float64), unsigned(word & _STOP_BITS)
