"""Putting customers back, one at a time, where each costs least."""

import numpy as np

from routebench.common.arrays import Floats, unsigned, wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.hints import likely
from routebench.kernels.randomness import below, shuffle, uniform

from .model import Model, gap
from .places import bar, cheapest_place, least_detour, length_cost, load_fine
from .plan import Plan, insert, remove
from .ruin import Nodes
from .style import Style

_DARING_SPLITS = 5


@helper
def order(model: Model, plan: Plan, absent: Nodes, count: int, keys: Floats) -> None:
    """At random, or by falling amount or prize, or from far to near, or from near to far."""
    rule = below(plan.rng, 11)
    shuffle(plan.rng, absent, count)
    if rule < 4:
        return
    for place in range(count):
        node, at = absent[place], place
        if rule < 8:
            key = -(model.skip[node] if model.optional else model.amount[node])
        else:
            key = gap(model, 0, node) * (1 if rule == 10 else -1)
        while at and keys[at - 1] > key:
            keys[at], absent[at], at = keys[at - 1], absent[at - 1], at - 1
        keys[at], absent[at] = key, node


@helper
def recreate(
    model: Model, plan: Plan, style: Style, absent: Nodes, count: int, ceiling: float, blinks: float
) -> bool:
    """Give up once the cost is above `ceiling`. Return whether everyone was dealt with."""
    sharing = model.visits > 1 and uniform(plan.rng) < style.share_rate
    daring = 1 + style.optimism * (1 / (1 - uniform(plan.rng)) - 1) if model.optional else 1.0
    # One more vehicle may pay only once several customers ride in it, so no one of them opens it.
    opening = model.routes > 1 and uniform(plan.rng) * len(model.amount) < style.openings
    for place in range(count):
        node = absent[place]
        if model.visits > 1 and model.amount[node] == 0:
            continue
        cost, after = _place_for(model, plan, style, node, uniform(plan.rng) < blinks)
        if opening and not place:
            after = unsigned(plan.ledgers[0].routes_end - 1)
        must_split = model.visits > 1 and model.amount[node] > model.max_load
        # Now and then a split is made that does not pay, since it may leave room for a later one.
        rival = np.inf if sharing and uniform(plan.rng) < _DARING_SPLITS * blinks else cost
        if (sharing or must_split) and _split(model, plan, style, node, rival):
            pass
        elif not model.optional or cost < model.skip[node] * daring or (daring > 3 and not place):
            insert(model, plan, node, after, model.amount[node])
        if plan.ledgers[0].cost > ceiling:
            return False
    return True


@helper
def _place_for(model: Model, plan: Plan, style: Style, node: int, blink: bool) -> tuple[float, int]:
    """The cheapest place, or the second cheapest. One loop keeps the compiled code small."""
    barred, leg = unsigned(0), 0.0
    while True:
        cost, after = cheapest_place(model, plan, style, node)
        if likely(not blink):
            plan.stops[barred].leg = leg
            return cost, after if after else barred
        barred, leg, blink = after, bar(plan, after), False


@helper
def drop_losses(model: Model, plan: Plan, absent: Nodes, count: int) -> None:
    """Take out those of these customers that cost more than they bring."""
    for place in range(count):
        node = absent[count - 1 - place]
        stop = plan.stops[node]
        if stop.route:
            before, totals = plan.stops[stop.previous], plan.stops[stop.route]
            detour = gap(model, before.node, plan.stops[stop.next].node) - before.leg - stop.leg
            change = load_fine(model, plan, totals.load, -stop.load) + model.skip[node]
            if change + length_cost(model, plan, totals.length, totals.size, detour) < 0:
                remove(model, plan, node)


@subroutine
def _split(model: Model, plan: Plan, style: Style, node: int, whole: float) -> bool:
    """Share a customer among routes with some room, if that costs less than `whole`."""
    start, due = plan.ledgers[0].cost, model.amount[node]
    for visit in range(model.visits):
        best, best_after, part = np.inf, unsigned(0), 0.0
        for route in range(wide_unsigned(plan.depots), wide_unsigned(plan.ledgers[0].routes_end)):
            totals = plan.stops[route]
            room = min(model.max_load - totals.load, due)
            first_of_several, last = visit == 0, visit == model.visits - 1
            if room <= 1e-9 * model.max_load or (first_of_several if room == due else last):
                continue
            detour, after = least_detour(model, plan, style, node, route)
            cost = length_cost(model, plan, totals.length, totals.size, detour)
            if plan.ledgers[0].cost + cost < start + whole and cost / room < best:
                best, best_after, part = cost / room, after, room
        if not best_after:
            break
        insert(model, plan, node + visit * len(model.amount), best_after, part)
        due -= part
        if due == 0:
            return True
    remove(model, plan, node)
    return False
