"""Where a customer is cheapest to insert. The search spends most of its time here.

Which place wins cannot be foreseen, so the loops avoid branches: a detour and its stop share one
word, whose minimum is taken.
"""

import numpy as np

from routebench.common.arrays import unsigned, wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.hints import likely
from routebench.kernels.vectors import read

from .model import Model, gap
from .plan import Plan, length_fault, load_fault
from .style import LONG_ROUTE, Style

_STOP_BITS = 2**22 - 1
_BARRED = -1e200
_NONE = int(np.float64(-_BARRED).view(np.int64)) & ~_STOP_BITS

# On a route: the stop, the distance from it to the customer, and the best place so far.
Walker = tuple[int, float, int]


@helper
def load_fine(model: Model, plan: Plan, load: float, added: float) -> float:
    change = load_fault(model, load + added) - load_fault(model, load)
    return float(plan.ledgers[0].load_price * change)


@helper
def length_cost(model: Model, plan: Plan, length: float, size: int, detour: float) -> float:
    if likely(model.max_length == np.inf):
        return detour
    fault = length_fault(model, length + detour, size + 1) - length_fault(model, length, size)
    return float(plan.ledgers[0].length_weight * detour + plan.ledgers[0].length_price * fault)


@helper
def cheapest_place(model: Model, plan: Plan, style: Style, node: int) -> tuple[float, int]:
    """The cost, and the stop to go after. Routes with room come first: they rule out the rest."""
    stops, amount, ledger = plan.stops, model.amount[node], plan.ledgers[0]
    last = wide_unsigned(ledger.routes_end - 1)  # Unless the fleet is used up, it is empty.
    best = _priced(model, plan, node, last, _least_detour(model, plan, style, node, last))
    above, up_to = -np.inf, model.max_load - amount
    for _ in range(2):
        count = 0
        for route in range(wide_unsigned(plan.depots), last):
            plan.candidates[wide_unsigned(count)] = route
            count += (stops[route].load > above) & (stops[route].load <= up_to)
        for place in range(0, count, 3):
            a, b = read(plan.candidates, place), read(plan.candidates, min(place + 1, count - 1))
            c = read(plan.candidates, min(place + 2, count - 1))
            best = min(best, _cheapest_of_three(model, plan, style, node, a, b, c))
        affordable = _unpacked(best)[0] / ledger.load_price
        above, up_to = up_to, up_to + affordable if affordable < amount else np.inf
    return _unpacked(best)


@helper
def _cheapest_of_three(
    model: Model, plan: Plan, style: Style, node: int, a: int, b: int, c: int
) -> int:
    """Each step along a route waits for the one before, so three routes are walked at once.

    The shorter ones go round again, which does no harm.
    """
    longest = max(plan.stops[a].size, plan.stops[b].size, plan.stops[c].size)
    if not likely(longest <= LONG_ROUTE):
        return _cheapest_of_long(model, plan, style, node, (a, b, c))
    x, y, z = _set_out(model, node, a), _set_out(model, node, b), _set_out(model, node, c)
    for _ in range(longest + 1):
        x, y, z = (
            _walk(model, plan, node, x),
            _walk(model, plan, node, y),
            _walk(model, plan, node, z),
        )
    best = min(_priced(model, plan, node, a, x[2]), _priced(model, plan, node, b, y[2]))
    return min(best, _priced(model, plan, node, c, z[2]))


@subroutine
def _cheapest_of_long(
    model: Model, plan: Plan, style: Style, node: int, routes: tuple[int, int, int]
) -> int:
    best = _NONE
    for k in range(1 + (routes[0] != routes[1]) + (routes[1] != routes[2])):
        place = _least_detour(model, plan, style, node, routes[k])
        best = min(best, _priced(model, plan, node, routes[k], place))
    return best


@helper
def _priced(model: Model, plan: Plan, node: int, route: int, place: int) -> int:
    totals, (detour, after) = plan.stops[route], _unpacked(place)
    fine = load_fine(model, plan, totals.load, model.amount[node])
    return _packed(fine + length_cost(model, plan, totals.length, totals.size, detour), after)


@helper
def _set_out(model: Model, node: int, route: int) -> Walker:
    return unsigned(route), gap(model, 0, node), _NONE


@helper
def _walk(model: Model, plan: Plan, node: int, walker: Walker) -> Walker:
    after, arriving, best = walker
    stop = plan.stops[after]
    following = plan.stops[stop.next].node
    leaving = gap(model, node, following)
    best = min(best, _packed(arriving + leaving - stop.leg, after))
    return stop.next, leaving if likely(not model.directed) else gap(model, following, node), best


@helper
def bar(plan: Plan, after: int) -> float:
    """Keep customers from going after this stop, until its leg is set back to what this returns."""
    leg, plan.stops[after].leg = plan.stops[after].leg, _BARRED
    return float(leg)


@helper
def least_detour(
    model: Model, plan: Plan, style: Style, node: int, route: int
) -> tuple[float, int]:
    return _unpacked(_least_detour(model, plan, style, node, route))


@helper
def _least_detour(model: Model, plan: Plan, style: Style, node: int, route: int) -> int:
    stops, depot = plan.stops, unsigned(route)
    if stops[depot].size > LONG_ROUTE:
        best, found = (
            min(
                _detour(model, plan, node, depot), _detour(model, plan, node, stops[depot].previous)
            ),
            0,
        )
        for neighbor in model.neighbors[node]:
            if stops[neighbor].route == depot:
                before = stops[neighbor].previous
                best = min(
                    best, _detour(model, plan, node, neighbor), _detour(model, plan, node, before)
                )
                found += 1
                if found >= style.near:
                    break
        if found or plan.ledgers[0].routes_end > plan.depots + 2:
            return best
    walker = _set_out(model, node, route)
    for _ in range(stops[depot].size + 1):
        walker = _walk(model, plan, node, walker)
    return walker[2]


@helper
def _detour(model: Model, plan: Plan, node: int, after: int) -> int:
    stop = plan.stops[after]
    arriving = gap(model, stop.node, node) if model.directed else gap(model, node, stop.node)
    return _packed(arriving + gap(model, node, plan.stops[stop.next].node) - stop.leg, after)


@helper
def _packed(cost: float, stop: int) -> int:
    """Negative costs come before all others, though in no useful order among themselves."""
    return int(np.float64(cost).view(np.int64) & ~_STOP_BITS | np.int64(stop))


@helper
def _unpacked(word: int) -> tuple[float, int]:
    return np.int64(word & ~_STOP_BITS).view(np.float64), unsigned(word & _STOP_BITS)
