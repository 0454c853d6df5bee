"""The whole search: a first solution, then one long annealing or a population of short ones."""

import numpy as np

from routebench.common.arrays import Floats, Ints, Records, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.randomness import below, shuffle

from .anneal import Search, anneal, new_search, note, progress
from .assemble import cross, new_assembly
from .model import Model, gap
from .plan import (
    STOP,
    Plan,
    clear,
    copy_all,
    empty_plan,
    is_feasible,
    objective,
    reprice,
    restore,
)
from .recreate import recreate
from .ruin import Nodes
from .style import Style

_PROBE_SHARE = 0.005
_FEWEST_MEMBERS, _MOST_MEMBERS = 3, 128
_PROHIBITIVE = 1e5
# Parents are chosen by tournament. The mother's grows, so that the end goes to the best.
_LAST_ENTRANTS, _DONOR_ENTRANTS = 20, 3
# With fewer iterations for each customer, there is no time to cool down from full heat.
_BUDGET_FOR_HEAT = 40


@kernel
def search_routes(
    model: Model, style: Style, rng: Words, started: float, seconds: float, iterations: float
) -> tuple[Ints, Floats, Floats]:
    """The best solution's visits and quantities, and the trace, which is empty if there is none."""
    plan, search = (
        empty_plan(model, rng),
        new_search(len(model.amount), started, seconds, iterations),
    )
    best, nowhere = np.empty(len(plan.stops), STOP), search.absent[:0]
    _calibrate(model, plan, style, search)
    _construct(model, plan, style, search)
    before = progress(search)
    lowest = anneal(model, plan, style, search, before + _PROBE_SHARE, style.cold, nowhere, best)
    # The budget, in iterations for each customer.
    budget = search.gauges[0].iterations / (progress(search) - before) / len(model.amount)
    epochs = budget / style.first_epoch / max(len(model.amount) / 100, 1) ** style.growth
    members = min(int(epochs * style.founders_share), _MOST_MEMBERS)
    population = np.empty((members + 1, len(plan.stops)), STOP)
    if members >= _FEWEST_MEMBERS:
        values = _evolve(model, plan, style, search, epochs, population)
    else:
        heat = min(style.hot, style.cold + style.hot * budget / _BUDGET_FOR_HEAT)
        values = np.full(1, anneal(model, plan, style, search, 1.0, heat, nowhere, population[0]))
    if values.min() < lowest:
        best = population[values.argmin()]
    visits, quantities = _written(best, plan.depots)
    trace = search.trace[: search.gauges[0].traced]
    return visits, quantities, trace[trace[:, 1] < np.inf]


@kernel
def _calibrate(model: Model, plan: Plan, style: Style, search: Search) -> None:
    """Set the scales of cost from the instance, so that its units do not matter."""
    nodes, gauges, ledger = len(model.amount), search.gauges[0], plan.ledgers[0]
    leg = reach = 0.0
    for node in range(nodes):
        leg += gap(model, node, model.neighbors[node, min(3, nodes - 1)]) / nodes
        reach += gap(model, 0, node) / nodes
    leg = max(leg, reach / nodes, 1e-300)
    rate = (model.skip[1:].mean() or 1.0) / leg if model.collects else 1.0
    ledger.length_weight = rate * style.length_weight if model.collects else 1.0
    gauges.leg, gauges.length_price = rate * leg, rate
    gauges.load_price = max(leg, reach) / (model.amount[1:].mean() or 1.0)
    ledger.load_price, ledger.length_price = gauges.load_price, gauges.length_price


@kernel
def _construct(model: Model, plan: Plan, style: Style, search: Search) -> None:
    """Insert everyone in a random order, at prices that keep to the limits wherever possible."""
    ledger, gauges, count = plan.ledgers[0], search.gauges[0], len(model.amount) - 1
    prices = ledger.load_price, ledger.length_price
    ledger.load_price, ledger.length_price = (
        gauges.load_price * _PROHIBITIVE,
        gauges.length_price * _PROHIBITIVE,
    )
    clear(model, plan)
    if is_feasible(ledger) and model.optional:
        note(search, objective(model, ledger))
    for place in range(count):
        search.absent[place] = place + 1
    shuffle(plan.rng, search.absent, count)
    _place(model, plan, style, search.absent, count)
    ledger.load_price, ledger.length_price = prices
    reprice(model, plan)


@subroutine
def _place(model: Model, plan: Plan, style: Style, absent: Nodes, count: int) -> None:
    recreate(model, plan, style, absent, count, np.inf, 0.0)


@kernel
def _evolve(
    model: Model, plan: Plan, style: Style, search: Search, epochs: float, population: Records
) -> Floats:
    """The last row of `population` is room for the child."""
    members = len(population) - 1
    values, focus = np.full(members + 1, np.inf), np.empty(2 * len(model.amount), np.uint32)
    assembly = new_assembly(len(plan.stops))
    share = max(1 / epochs, style.founders_share / members)
    for member in range(members):
        _construct(model, plan, style, search)
        until = min(progress(search) + share, 1.0)
        values[member] = anneal(
            model, plan, style, search, until, style.hot, focus[:0], population[member]
        )
    while progress(search) < 1:
        entrants = 2 + int(_LAST_ENTRANTS * progress(search) ** 4)
        mother = _tournament(plan, values, entrants, -1)
        restore(model, plan, population[mother])
        donor = population[_tournament(plan, values, _DONOR_ENTRANTS, mother)]
        cross(model, plan, donor, assembly, style.boldness * search.gauges[0].leg)
        count = _mend(model, plan, style, population[mother], focus)
        until = min(progress(search) + share * style.epoch / style.first_epoch, 1.0)
        values[members] = anneal(
            model, plan, style, search, until, style.warm, focus[:count], population[members]
        )
        _admit(population, values, len(model.amount), style.kinship * (1 - progress(search)))
    return values


@helper
def _tournament(plan: Plan, values: Floats, entrants: int, barred: int) -> int:
    winner = -1
    while entrants or winner < 0:
        entrant, entrants = below(plan.rng, len(values) - 1), max(entrants - 1, 0)
        if entrant != barred and (winner < 0 or values[entrant] < values[winner]):
            winner = entrant
    return winner


@kernel
def _admit(population: Records, values: Floats, nodes: int, kinship: float) -> None:
    """The child challenges its closest relative if they are very alike, or else the worst."""
    child = len(values) - 1
    apart = np.array([_legs_apart(population[child], other, nodes) for other in population[:child]])
    rival = apart.argmin() if apart.min() <= kinship * nodes else values[:child].argmax()
    if values[child] < values[rival]:
        values[rival] = values[child]
        copy_all(population[child], population[rival])


@helper
def _legs_apart(one: Records, other: Records, nodes: int) -> int:
    count = 0
    for node in range(1, nodes):
        count += _differs(one, other, node)
    return count


@helper
def _differs(one: Records, other: Records, node: int) -> bool:
    if not one[node].route or not other[node].route:
        return bool(one[node].route or other[node].route)
    mine = one[one[node].next].node ^ one[one[node].previous].node
    return bool(mine != other[other[node].next].node ^ other[other[node].previous].node)


@subroutine
def _mend(model: Model, plan: Plan, style: Style, parent: Records, focus: Nodes) -> int:
    """Place those who were left out. Fill `focus` with those whose neighbours have changed."""
    count = 0
    for node in range(1, len(model.amount)):
        focus[count] = node
        count += not model.optional and plan.stops[node].route == 0
    _place(model, plan, style, focus, count)
    reprice(model, plan)
    count = 0
    for node in range(1, len(model.amount)):
        focus[count] = node
        count += _differs(plan.stops, parent, node)
    return count


@kernel
def _written(stops: Records, depots: int) -> tuple[Ints, Floats]:
    visits, quantities, size = np.zeros(len(stops), np.int32), np.zeros(len(stops)), 0
    for route in range(depots, len(stops)):
        size += size > 0 and stops[route].size > 0
        slot = stops[route].next
        while slot != route:
            visits[size], quantities[size] = stops[slot].node, stops[slot].load
            slot, size = stops[slot].next, size + 1
    return visits[:size], quantities[:size]
