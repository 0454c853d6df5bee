"""One stretch of annealing, from a high temperature to a low one."""

from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Records
from routebench.kernels.clock import now
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.randomness import below, uniform

from .model import Model
from .plan import Plan, copy_all, is_feasible, objective, reprice, settle
from .recreate import drop_losses, order, recreate
from .ruin import Nodes, ruin
from .style import LONG_ROUTE, Style
from .untangle import untangle

ROUND = 32
_PRICE_STEP = 1.1
_PRICE_RANGE = 1e5
_MOST_BETWEEN_PRICES = 2000
_TRACE_SIZE = 256

GAUGES = np.dtype(
    [
        ("iterations", np.float64),
        ("traced", np.int64),
        ("leg", np.float64),  # What a typical leg costs.
        ("load_price", np.float64),  # The usual prices, around which the real ones move.
        ("length_price", np.float64),
        # The iterations at the present prices, and those of them that ended beyond a limit.
        ("tried", np.int64),
        ("bad_loads", np.int64),
        ("bad_lengths", np.int64),
    ]
)


class Search(NamedTuple):
    """The budget, what has been spent of it, and room to work."""

    started: float
    seconds: float
    iterations: float
    gauges: Records
    trace: Floats
    absent: Nodes
    keys: Floats


@kernel
def new_search(nodes: int, started: float, seconds: float, iterations: float) -> Search:
    room = np.zeros(2 * nodes + 8, np.uint32), np.zeros(nodes)
    return Search(
        started, seconds, iterations, np.zeros(1, GAUGES), np.zeros((_TRACE_SIZE, 2)), *room
    )


@helper
def progress(search: Search) -> float:
    by_count = search.gauges[0].iterations / search.iterations
    return float(max(by_count, (now() - search.started) / search.seconds))


@subroutine
def note(search: Search, value: float) -> None:
    """Record an incumbent. Of those that follow each other closely, the last one stands."""
    gauges, trace, moment = search.gauges[0], search.trace, now() - search.started
    if gauges.traced and value >= trace[gauges.traced - 1, 1]:
        return
    crowded = gauges.traced > 1 and moment < 1.1 * trace[gauges.traced - 2, 0]
    gauges.traced += int(not crowded and gauges.traced < len(trace))
    trace[gauges.traced - 1, 0], trace[gauges.traced - 1, 1] = moment, value


@subroutine
def anneal(
    model: Model,
    plan: Plan,
    style: Style,
    search: Search,
    until: float,
    heat: float,
    focus: Nodes,
    best: Records,
) -> float:
    """Search until `progress` is `until`. Copy the best feasible solution, and return its value."""
    ledger, gauges, since = plan.ledgers[0], search.gauges[0], progress(search)
    lowest, unsaved = (objective(model, ledger), True) if is_feasible(ledger) else (np.inf, False)
    longest, long_routes = _string_length(plan, style)
    share = 0.0
    while share < 1:
        temperature = gauges.leg * heat * (style.cold / heat) ** share
        for _ in range(ROUND):
            ceiling = ledger.cost - temperature * np.log(1 - uniform(plan.rng))
            whole = _perturb(model, plan, style, search, focus, longest, long_routes, ceiling)
            better = is_feasible(ledger) and objective(model, ledger) < lowest - 1e-9 * gauges.leg
            accept = whole and (better or ledger.cost <= ceiling)
            if accept and better:
                lowest, unsaved = objective(model, ledger), True
            elif accept and unsaved:
                copy_all(plan.kept, best)
                unsaved = False
            settle(plan, accept)
            gauges.bad_loads += ledger.bad_loads > 0
            gauges.bad_lengths += ledger.bad_lengths > 0
        gauges.iterations += ROUND
        gauges.tried += ROUND
        note(search, lowest)
        if gauges.tried >= min(len(model.amount), _MOST_BETWEEN_PRICES):
            _adapt_prices(model, plan, style, gauges)
        share = (progress(search) - since) / (until - since) if until > since else 1.0
    if unsaved or lowest == np.inf:
        copy_all(plan.stops, best)
    return lowest


@helper
def _perturb(
    model: Model,
    plan: Plan,
    style: Style,
    search: Search,
    focus: Nodes,
    longest: float,
    long_routes: bool,
    ceiling: float,
) -> bool:
    """Return False if the attempt was given up as hopeless."""
    centre = 1 + below(plan.rng, len(model.amount) - 1)
    if len(focus) and uniform(plan.rng) < style.focus:
        centre = focus[below(plan.rng, len(focus))]
    count = ruin(model, plan, style, centre, longest, search.absent)
    order(model, plan, search.absent, count, search.keys)
    # What follows the insertions may still lower the cost, but seldom by much.
    untangles = (long_routes or model.optional) and not model.directed
    hopeless = ceiling + style.hope * search.gauges[0].leg * untangles
    limit = np.inf if model.optional else hopeless
    if not recreate(model, plan, style, search.absent, count, limit, style.blink_rate):
        return False
    if model.optional:
        drop_losses(model, plan, search.absent, count)
    if untangles and plan.ledgers[0].cost <= hopeless:
        untangle(model, plan, style, search.absent, count)
    return True


@helper
def _string_length(plan: Plan, style: Style) -> tuple[float, bool]:
    """The longest string to remove, and whether routes are long."""
    routes = stops = 0
    for route in range(plan.depots, len(plan.stops)):
        routes, stops = routes + (plan.stops[route].size > 0), stops + plan.stops[route].size
    usual = max(stops / max(routes, 1), 1.0)
    return min(style.longest_string, usual), usual > LONG_ROUTE or len(
        plan.stops
    ) == plan.depots + 1


@helper
def _adapt_prices(model: Model, plan: Plan, style: Style, gauges: Any) -> None:
    ledger, allowed = plan.ledgers[0], gauges.tried * (1 - style.feasible_share)
    ledger.load_price = _adapted(ledger.load_price, gauges.load_price, gauges.bad_loads > allowed)
    too_long = gauges.bad_lengths > allowed
    ledger.length_price = _adapted(ledger.length_price, gauges.length_price, too_long)
    gauges.tried = gauges.bad_loads = gauges.bad_lengths = 0
    reprice(model, plan)


@helper
def _adapted(price: float, usual: float, too_often: bool) -> float:
    moved = price * _PRICE_STEP if too_often else price / _PRICE_STEP
    return min(max(moved, usual / 100), usual * _PRICE_RANGE)
