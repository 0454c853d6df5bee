"""A solution as rings of stops, with its cost kept up to date and changes that can be undone.

Stop `k * nodes + c` is the k-th visit to customer c. After those come the depots, one for each
route; a depot's stop holds its route's totals. Stop 0 is never used, so route 0 means no route.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Records, Words, wide_unsigned
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.hints import likely

from .model import Model, gap

STOP = np.dtype(
    [
        *((name, np.uint32) for name in ("next", "previous", "node", "route")),
        ("leg", np.float64),  # To the next stop.
        ("load", np.float64),
        ("length", np.float64),
        ("size", np.int64),
    ],
    align=True,
)
LEDGER = np.dtype(
    [
        ("cost", np.float64),  # With the price of broken limits.
        ("skipped", np.float64),
        ("bad_loads", np.int64),
        ("bad_lengths", np.int64),
        ("routes_end", np.int64),  # The routes from here on are empty, and so is the one before.
        ("changes", np.int64),
        ("length_weight", np.float64),
        ("load_price", np.float64),
        ("length_price", np.float64),
    ]
)


class Plan(NamedTuple):
    stops: Records
    kept: Records  # The stops as they were last accepted.
    ledgers: Records  # The present one, and the one last accepted.
    changed: NDArray[np.uint32]
    candidates: NDArray[np.uint32]  # Room for a list of routes.
    depots: int
    rng: Words


@kernel
def empty_plan(model: Model, rng: Words) -> Plan:
    depots = model.visits * len(model.amount)
    size = depots + model.routes
    changed = np.zeros(1 << int(np.log2(size) + 2), np.uint32)
    return Plan(
        np.zeros(size, STOP),
        np.zeros(size, STOP),
        np.zeros(2, LEDGER),
        changed,
        np.zeros(model.routes + 1, np.uint32),
        depots,
        rng,
    )


@subroutine
def clear(model: Model, plan: Plan) -> None:
    """Take everyone out. `kept` stays as it was until `reprice`."""
    for slot in range(len(plan.stops)):
        stop, is_depot = plan.stops[slot], slot >= plan.depots
        stop.next = stop.previous = slot
        stop.node, stop.route = (0, slot) if is_depot else (slot % len(model.amount), 0)
        stop.leg = stop.load = stop.length = 0.0
        stop.size = 0
    plan.ledgers[0].skipped = model.skip[1:].sum()
    _balance(model, plan)


@subroutine
def restore(model: Model, plan: Plan, stops: Records) -> None:
    """Continue from a solution that was copied earlier."""
    copy_all(stops, plan.stops)
    plan.ledgers[0].skipped = 0.0
    for node in range(1, len(model.amount)):
        plan.ledgers[0].skipped += model.skip[node] * (stops[node].route == 0)
    reprice(model, plan)


@subroutine
def reprice(model: Model, plan: Plan) -> None:
    """Accept the solution as it stands, at the present prices."""
    _balance(model, plan)
    copy_all(plan.stops, plan.kept)
    plan.ledgers[0].changes = 0
    plan.ledgers[1] = plan.ledgers[0]


@subroutine
def _balance(model: Model, plan: Plan) -> None:
    """Work out the ledger anew from the routes' totals."""
    ledger = plan.ledgers[0]
    ledger.cost, ledger.bad_loads, ledger.bad_lengths = ledger.skipped, 0, 0
    ledger.routes_end = plan.depots + 1
    for route in range(plan.depots, len(plan.stops)):
        _book(model, ledger, plan.stops[route], 1)
        if plan.stops[route].size:
            ledger.routes_end = min(route + 2, len(plan.stops))


@helper
def copy_all(source: NDArray[Any], target: NDArray[Any]) -> None:
    for slot in range(len(source)):
        target[slot] = source[slot]


@helper
def settle(plan: Plan, accept: bool) -> None:
    """Keep the changes since the last call, or undo them."""
    source, target = (plan.stops, plan.kept) if accept else (plan.kept, plan.stops)
    changes = plan.ledgers[0].changes
    if changes > len(plan.changed):
        copy_all(source, target)
    else:
        for place in range(changes):
            target[plan.changed[place]] = source[plan.changed[place]]
    plan.ledgers[0].changes = 0
    plan.ledgers[int(accept)] = plan.ledgers[1 - int(accept)]


@helper
def touch(plan: Plan, slot: int) -> None:
    ledger = plan.ledgers[0]
    plan.changed[wide_unsigned(ledger.changes & (len(plan.changed) - 1))] = slot
    ledger.changes += 1


@helper
def touch_all(plan: Plan, a: int, b: int, c: int) -> None:
    touch(plan, a)
    touch(plan, b)
    touch(plan, c)


@helper
def larger(a: float, b: float) -> float:
    """Unlike `max`, which minds NaN, this is one instruction."""
    return a if a > b else b


@helper
def is_feasible(ledger: Any) -> bool:
    return bool(ledger.bad_loads + ledger.bad_lengths == 0)


@helper
def objective(model: Model, ledger: Any) -> float:
    """Of a feasible solution."""
    return float(ledger.skipped if model.collects else ledger.cost)


@helper
def load_fault(model: Model, load: float) -> float:
    fault = larger(load - model.max_load, model.min_load - load)
    return fault + model.least_load_fault if fault > 0 else 0.0


@helper
def length_fault(model: Model, length: float, size: int) -> float:
    return larger(length + model.service_time * size - model.max_length, 0.0)


@helper
def route_cost(model: Model, ledger: Any, length: float, load: float, size: int) -> float:
    cost = ledger.length_weight * length + ledger.load_price * load_fault(model, load)
    if not likely(model.max_length == np.inf):
        cost += ledger.length_price * length_fault(model, length, size)
    return float(cost)


@helper
def _book(model: Model, ledger: Any, route: Any, sign: int) -> None:
    ledger.cost += sign * route_cost(model, ledger, route.length, route.load, route.size)
    ledger.bad_loads += sign * (load_fault(model, route.load) > 0)
    if not likely(model.max_length == np.inf):
        ledger.bad_lengths += sign * (length_fault(model, route.length, route.size) > 0)


@helper
def amend(model: Model, plan: Plan, route: int, length: float, load: float, size: int) -> None:
    """Add to a route's totals."""
    totals, ledger = plan.stops[route], plan.ledgers[0]
    _book(model, ledger, totals, -1)
    totals.size += size
    totals.length = totals.length + length if totals.size else 0.0
    totals.load = totals.load + load if totals.size else 0.0
    _book(model, ledger, totals, 1)
    touch(plan, route)


@helper
def join(model: Model, plan: Plan, a: int, b: int) -> float:
    """Make `b` follow `a`, and return the length between them. The caller does the books."""
    first, second = plan.stops[a], plan.stops[b]
    first.next, second.previous = b, a
    first.leg = gap(model, first.node, second.node)
    return float(first.leg)


@helper
def insert(model: Model, plan: Plan, slot: int, after: int, load: float) -> None:
    stop, before, ledger = plan.stops[slot], plan.stops[after], plan.ledgers[0]
    old, following = before.leg, before.next
    stop.route, stop.load = before.route, load
    detour = join(model, plan, after, slot) + join(model, plan, slot, following) - old
    amend(model, plan, stop.route, detour, load, 1)
    touch_all(plan, after, slot, following)
    ledger.routes_end = min(max(ledger.routes_end, stop.route + 2), len(plan.stops))
    if model.optional:
        ledger.skipped -= model.skip[slot]
        ledger.cost -= model.skip[slot]


@helper
def remove(model: Model, plan: Plan, node: int) -> None:
    """Take out every visit to a customer that is served."""
    for visit in range(model.visits):
        slot = wide_unsigned(node + visit * len(model.amount))
        stop = plan.stops[slot]
        if not stop.route:
            break
        old = plan.stops[stop.previous].leg + stop.leg
        amend(
            model,
            plan,
            stop.route,
            join(model, plan, stop.previous, stop.next) - old,
            -stop.load,
            -1,
        )
        stop.route = 0
        touch_all(plan, stop.previous, slot, stop.next)
    if model.optional:
        plan.ledgers[0].skipped += model.skip[node]
        plan.ledgers[0].cost += model.skip[node]
