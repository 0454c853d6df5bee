"""One run of simulated annealing, from a high temperature to a low one."""

from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Records
from routebench.kernels.clock import now
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.randomness import below, uniform

from .data import ProblemData
from .params import LONG_ROUTE, SearchParams
from .recreate import drop_losses, order, recreate
from .ruin import Nodes, ruin
from .solution import Solution, commit_or_undo, copy_all, is_feasible, objective, reevaluate
from .two_opt import two_opt

ROUND = 32
_PENALTY_STEP = 1.1
_PENALTY_RANGE = 1e5
_MAX_PENALTY_INTERVAL = 2000
_TRACE_SIZE = 256

STATS = np.dtype(
    [
        ("iterations", np.float64),
        ("traced", np.int64),
        ("leg", np.float64),  # What a typical leg costs.
        ("load_penalty", np.float64),  # The initial capacity penalty, which is then adapted.
        ("length_penalty", np.float64),
        # The iterations at the present penalties, and those of them that ended beyond a limit.
        ("tried", np.int64),
        ("overloads", np.int64),
        ("overruns", np.int64),
    ]
)


class Search(NamedTuple):
    """The budget, what has been spent of it, and room to work."""

    started: float
    seconds: float
    iterations: float
    stats: Records
    trace: Floats
    absent: Nodes
    keys: Floats


@kernel
def new_search(nodes: int, started: float, seconds: float, iterations: float) -> Search:
    room = np.zeros(2 * nodes + 8, np.uint32), np.zeros(nodes)
    return Search(
        started, seconds, iterations, np.zeros(1, STATS), np.zeros((_TRACE_SIZE, 2)), *room
    )


@helper
def progress(search: Search) -> float:
    by_count = search.stats[0].iterations / search.iterations
    return float(max(by_count, (now() - search.started) / search.seconds))


@subroutine
def record_incumbent(search: Search, value: float) -> None:
    """Record an incumbent. Of those that follow each other closely, the last one stands."""
    stats, trace, moment = search.stats[0], search.trace, now() - search.started
    if stats.traced and value >= trace[stats.traced - 1, 1]:
        return
    crowded = stats.traced > 1 and moment < 1.1 * trace[stats.traced - 2, 0]
    stats.traced += int(not crowded and stats.traced < len(trace))
    trace[stats.traced - 1, 0], trace[stats.traced - 1, 1] = moment, value


@subroutine
def anneal(
    data: ProblemData,
    solution: Solution,
    params: SearchParams,
    search: Search,
    until: float,
    heat: float,
    focus: Nodes,
    best: Records,
) -> float:
    """Search until `progress` is `until`. Copy the best feasible solution, and return its value."""
    score, stats, since = solution.scores[0], search.stats[0], progress(search)
    lowest, unsaved = (objective(data, score), True) if is_feasible(score) else (np.inf, False)
    longest, long_routes = _string_length(solution, params)
    share = 0.0
    while share < 1:
        temperature = stats.leg * heat * (params.cold / heat) ** share
        for _ in range(ROUND):
            threshold = score.cost - temperature * np.log(1 - uniform(solution.rng))
            whole = _perturb(data, solution, params, search, focus, longest, long_routes, threshold)
            better = is_feasible(score) and objective(data, score) < lowest - 1e-9 * stats.leg
            accept = whole and (better or score.cost <= threshold)
            if accept and better:
                lowest, unsaved = objective(data, score), True
            elif accept and unsaved:
                copy_all(solution.kept, best)
                unsaved = False
            commit_or_undo(solution, accept)
            stats.overloads += score.overloads > 0
            stats.overruns += score.overruns > 0
        stats.iterations += ROUND
        stats.tried += ROUND
        record_incumbent(search, lowest)
        if stats.tried >= min(len(data.amount), _MAX_PENALTY_INTERVAL):
            _adapt_penalties(data, solution, params, stats)
        share = (progress(search) - since) / (until - since) if until > since else 1.0
    if unsaved or lowest == np.inf:
        copy_all(solution.stops, best)
    return lowest


@helper
def _perturb(
    data: ProblemData,
    solution: Solution,
    params: SearchParams,
    search: Search,
    focus: Nodes,
    longest: float,
    long_routes: bool,
    threshold: float,
) -> bool:
    """Return False if the attempt was given up as hopeless."""
    centre = 1 + below(solution.rng, len(data.amount) - 1)
    if len(focus) and uniform(solution.rng) < params.focus:
        centre = focus[below(solution.rng, len(focus))]
    count = ruin(data, solution, params, centre, longest, search.absent)
    order(data, solution, search.absent, count, search.keys)
    # What follows the insertions may still lower the cost, but seldom by much.
    uses_two_opt = (long_routes or data.optional) and not data.directed
    cutoff = threshold + params.two_opt_margin * search.stats[0].leg * uses_two_opt
    limit = np.inf if data.optional else cutoff
    if not recreate(data, solution, params, search.absent, count, limit, params.blink_rate):
        return False
    if data.optional:
        drop_losses(data, solution, search.absent, count)
    if uses_two_opt and solution.scores[0].cost <= cutoff:
        two_opt(data, solution, params, search.absent, count)
    return True


@helper
def _string_length(solution: Solution, params: SearchParams) -> tuple[float, bool]:
    """The longest string to remove, and whether routes are long."""
    routes = stops = 0
    for route in range(solution.depots, len(solution.stops)):
        routes += solution.stops[route].size > 0
        stops += solution.stops[route].size
    usual, one_route = max(stops / max(routes, 1), 1.0), len(solution.stops) == solution.depots + 1
    return min(params.longest_string, usual), usual > LONG_ROUTE or one_route


@helper
def _adapt_penalties(
    data: ProblemData, solution: Solution, params: SearchParams, stats: Any
) -> None:
    score, allowed = solution.scores[0], stats.tried * (1 - params.feasible_share)
    score.load_penalty = _adapted(score.load_penalty, stats.load_penalty, stats.overloads > allowed)
    too_long = stats.overruns > allowed
    score.length_penalty = _adapted(score.length_penalty, stats.length_penalty, too_long)
    stats.tried = stats.overloads = stats.overruns = 0
    reevaluate(data, solution)


@helper
def _adapted(penalty: float, usual: float, too_often: bool) -> float:
    moved = penalty * _PENALTY_STEP if too_often else penalty / _PENALTY_STEP
    return min(max(moved, usual / 100), usual * _PENALTY_RANGE)
