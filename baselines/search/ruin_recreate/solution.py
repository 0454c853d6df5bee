"""A solution as circular linked lists, with an incremental cost and changes that can be undone.

Stop `k * nodes + c` is the k-th visit to customer c. After those come the depots, one for each
route; a depot's stop holds its route's totals. Stop 0 is never used, so route 0 means no route.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Records, Words, wide_unsigned
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.hints import likely

from .data import ProblemData, distance

Nodes = NDArray[np.uint32]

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
SCORE = np.dtype(
    [
        ("cost", np.float64),  # With the penalties for violated limits.
        ("skipped", np.float64),
        ("overloads", np.int64),
        ("overruns", np.int64),
        ("routes_end", np.int64),  # The routes from here on are empty, and so is the one before.
        ("changes", np.int64),
        ("nearby", np.int64),
        ("length_weight", np.float64),
        ("load_penalty", np.float64),
        ("length_penalty", np.float64),
    ]
)


class Solution(NamedTuple):
    stops: Records
    kept: Records  # The stops as they were last accepted.
    scores: Records  # The present one, and the one last accepted.
    changed: NDArray[np.uint32]
    candidates: NDArray[np.uint32]  # Room for a list of routes.
    nearby: NDArray[np.uint32]
    stamps: NDArray[np.int64]  # Which routes are `nearby`: those whose stamp is the last.
    depots: int
    rng: Words


@allocating
def empty_solution(data: ProblemData, rng: Words) -> Solution:
    depots = data.visits * len(data.amount)
    size = depots + data.routes
    changed = np.zeros(1 << int(np.log2(size) + 2), np.uint32)
    return Solution(
        np.zeros(size, STOP),
        np.zeros(size, STOP),
        np.zeros(2, SCORE),
        changed,
        np.zeros(data.routes + 2, np.uint32),
        np.arange(depots, size + 2).astype(np.uint32),
        np.zeros(data.routes + 2, np.int64),
        depots,
        rng,
    )


@subroutine
def clear(data: ProblemData, solution: Solution) -> None:
    """Take everyone out. `kept` stays as it was until `reevaluate`."""
    for slot in range(len(solution.stops)):
        stop, is_depot = solution.stops[slot], slot >= solution.depots
        stop.next = stop.previous = slot
        stop.node, stop.route = (0, slot) if is_depot else (slot % len(data.amount), 0)
        stop.leg = stop.load = stop.length = 0.0
        stop.size = 0
    solution.scores[0].skipped = data.skip[1:].sum()
    _recompute(data, solution)


@subroutine
def restore(data: ProblemData, solution: Solution, stops: Records) -> None:
    """Continue from a solution that was copied earlier."""
    copy_all(stops, solution.stops)
    solution.scores[0].skipped = 0.0
    for node in range(1, len(data.amount)):
        solution.scores[0].skipped += data.skip[node] * (stops[node].route == 0)
    reevaluate(data, solution)


@subroutine
def reevaluate(data: ProblemData, solution: Solution) -> None:
    """Accept the solution as it stands, at the present penalties."""
    copy_all(solution.stops, solution.kept)
    rescore(data, solution)


@helper
def rescore(data: ProblemData, solution: Solution) -> None:
    """The accepted solution, at the present penalties."""
    _recompute(data, solution)
    solution.scores[0].changes = 0
    solution.scores[1] = solution.scores[0]


@subroutine
def _recompute(data: ProblemData, solution: Solution) -> None:
    """Compute the score anew from the routes' totals."""
    score = solution.scores[0]
    score.cost, score.overloads, score.overruns = score.skipped, 0, 0
    score.routes_end = solution.depots + 1
    for route in range(solution.depots, len(solution.stops)):
        _account(data, score, solution.stops[route], 1)
        if solution.stops[route].size:
            score.routes_end = min(route + 2, len(solution.stops))


@helper
def copy_all(source: NDArray[Any], target: NDArray[Any]) -> None:
    for slot in range(len(source)):
        target[slot] = source[slot]


@helper
def commit_or_undo(solution: Solution, accept: bool) -> None:
    """Keep the changes since the last call, or undo them."""
    source, target = (solution.stops, solution.kept) if accept else (solution.kept, solution.stops)
    changes = solution.scores[0].changes
    if changes > len(solution.changed):
        copy_all(source, target)
    else:
        for place in range(changes):
            target[solution.changed[place]] = source[solution.changed[place]]
    solution.scores[0].changes = 0
    solution.scores[int(accept)] = solution.scores[1 - int(accept)]


@helper
def touch(solution: Solution, slot: int) -> None:
    score = solution.scores[0]
    solution.changed[wide_unsigned(score.changes & (len(solution.changed) - 1))] = slot
    score.changes += 1


@helper
def touch_all(solution: Solution, a: int, b: int, c: int) -> None:
    touch(solution, a)
    touch(solution, b)
    touch(solution, c)


@helper
def larger(a: float, b: float) -> float:
    """Unlike `max`, which minds NaN, this is one instruction."""
    return a if a > b else b


@helper
def is_feasible(score: Any) -> bool:
    return bool(score.overloads + score.overruns == 0)


@helper
def objective(data: ProblemData, score: Any) -> float:
    """Of a feasible solution."""
    return float(score.skipped if data.collects else score.cost)


@helper
def load_violation(data: ProblemData, load: float) -> float:
    violation = larger(load - data.max_load, data.min_load - load)
    return violation + data.min_violation if violation > 0 else 0.0


@helper
def length_violation(data: ProblemData, length: float, size: int) -> float:
    return larger(length + data.service_time * size - data.max_length, 0.0)


@helper
def route_cost(data: ProblemData, score: Any, length: float, load: float, size: int) -> float:
    cost = score.length_weight * length + score.load_penalty * load_violation(data, load)
    if not likely(data.max_length == np.inf):
        cost += score.length_penalty * length_violation(data, length, size)
    return float(cost)


@helper
def _account(data: ProblemData, score: Any, route: Any, sign: int) -> None:
    score.cost += sign * route_cost(data, score, route.length, route.load, route.size)
    score.overloads += sign * (load_violation(data, route.load) > 0)
    if not likely(data.max_length == np.inf):
        score.overruns += sign * (length_violation(data, route.length, route.size) > 0)


@helper
def update_route(
    data: ProblemData, solution: Solution, route: int, length: float, load: float, size: int
) -> None:
    """Add to a route's totals."""
    totals, score = solution.stops[route], solution.scores[0]
    _account(data, score, totals, -1)
    totals.size += size
    totals.length = totals.length + length if totals.size else 0.0
    totals.load = totals.load + load if totals.size else 0.0
    _account(data, score, totals, 1)
    touch(solution, route)


@helper
def step(solution: Solution, slot: int, forwards: bool) -> int:
    return solution.stops[slot].next if forwards else solution.stops[slot].previous  # type: ignore[no-any-return]


@helper
def join(data: ProblemData, solution: Solution, a: int, b: int) -> float:
    """Make `b` follow `a`, and return the length between them. The caller updates the totals."""
    first, second = solution.stops[a], solution.stops[b]
    first.next, second.previous = b, a
    first.leg = distance(data, first.node, second.node)
    return float(first.leg)


@helper
def insert(data: ProblemData, solution: Solution, slot: int, after: int, load: float) -> None:
    stop, before, score = solution.stops[slot], solution.stops[after], solution.scores[0]
    old, following = before.leg, before.next
    stop.route, stop.load = before.route, load
    detour = join(data, solution, after, slot) + join(data, solution, slot, following) - old
    update_route(data, solution, stop.route, detour, load, 1)
    touch_all(solution, after, slot, following)
    score.routes_end = min(max(score.routes_end, stop.route + 2), len(solution.stops))
    if data.optional:
        score.skipped -= data.skip[slot]
        score.cost -= data.skip[slot]


@helper
def remove(data: ProblemData, solution: Solution, node: int) -> None:
    """Take out every visit to a customer that is served."""
    for visit in range(data.visits):
        slot = wide_unsigned(node + visit * len(data.amount))
        stop = solution.stops[slot]
        if not stop.route:
            break
        old = solution.stops[stop.previous].leg + stop.leg
        change = join(data, solution, stop.previous, stop.next) - old
        update_route(data, solution, stop.route, change, -stop.load, -1)
        stop.route = 0
        touch_all(solution, stop.previous, slot, stop.next)
    if data.optional:
        solution.scores[0].skipped += data.skip[node]
        solution.scores[0].cost += data.skip[node]
