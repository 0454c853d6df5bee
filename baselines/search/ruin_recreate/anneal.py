"""One run of simulated annealing, from a high temperature to a low one."""

from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Records, wide
from routebench.kernels.compiling import allocating, by_type, helper, subroutine
from routebench.kernels.randomness import below, uniform

from ..budget import Budget, progress, record_incumbent
from .data import ProblemData
from .nearby import gather_nearby
from .params import LONG_ROUTE, SearchParams
from .recreate import drop_losses, opens_a_route, order, recreate
from .row_moves import reconnect, recreate_rows
from .rows import Rows, commit_or_undo_rows, fill_rows, link_best, save_rows
from .ruin import ruin
from .solution import Nodes, Solution, commit_or_undo, copy_all, is_feasible, objective, rescore
from .timed_insertion import note_ruin, recreate_timed, swap_tails
from .timetable import Timetable, retime, settle
from .two_opt import two_opt

ROUND = 32
_SWEEP = 256
_PENALTY_STEP = 1.1
_PENALTY_RANGE = 1e5
_MAX_PENALTY_INTERVAL = 2000
# On a large instance, a copy of the best solution is worth this share of an iteration a customer.
_COPY_COST = 0.1

STATS = np.dtype(
    [
        ("centre", np.float64),  # On a large instance, the customer that the ruins have come to.
        ("leg", np.float64),  # What a typical leg costs.
        ("load_penalty", np.float64),  # The initial capacity penalty, which is then adapted.
        ("length_penalty", np.float64),
        # The iterations at the present penalties, and those of them that ended beyond a limit.
        ("tried", np.int64),
        ("overloads", np.int64),
        ("overruns", np.int64),
    ]
)


class _Attempt(NamedTuple):
    centre: int
    longest: float
    long_routes: bool
    threshold: float


class Search(NamedTuple):
    """The budget, what the search has learnt, and room to work."""

    budget: Budget
    stats: Records
    absent: Nodes
    keys: Floats
    # Of the temperature at each customer.
    scales: Floats


@allocating
def new_search(nodes: int, budget: Budget) -> Search:
    return Search(
        budget,
        np.zeros(1, STATS),
        np.zeros(2 * nodes + 8, np.uint32),
        np.zeros(nodes),
        np.ones(nodes),
    )


@subroutine
def anneal(
    data: ProblemData,
    solution: Solution,
    rows: Rows | None,
    timetable: Timetable | None,
    params: SearchParams,
    search: Search,
    until: float,
    heat: float,
    focus: Nodes,
    best: Records,
) -> float:
    """Search until `progress` is `until`. Copy the best feasible solution, and return its value."""
    score, stats, budget = solution.scores[0], search.stats[0], search.budget
    if rows is not None and not fill_rows(data, solution, rows):
        return np.inf
    if timetable is not None:
        retime(data, solution, timetable)
    lowest, unsaved = (objective(data, score), True) if is_feasible(score) else (np.inf, False)
    longest, long_routes = _string_length(solution, params)
    spent, since = budget.spent[0], progress(budget)
    share, resume = 1.0 if since >= 1 else 0.0, 0.0
    while share < 1:
        temperature = stats.leg * heat * (params.cold / heat) ** share
        if data.is_large:  # Its parts are never all at their best at once, unless they freeze.
            temperature *= min((1 - share) / params.quench, 1.0)
        for _ in range(ROUND):
            centre = _centre(data, solution, params, stats, focus)
            local = temperature * search.scales[centre]
            threshold = score.cost - local * np.log(1 - uniform(solution.rng))
            attempt = _Attempt(centre, longest, long_routes, threshold)
            whole = _perturb(data, solution, rows, timetable, params, search, attempt)
            better = is_feasible(score) and objective(data, score) < lowest - 1e-9 * stats.leg
            better &= spent.iterations >= resume
            accept = whole and (better or score.cost <= threshold)
            if accept and better:
                lowest, unsaved = objective(data, score), True
            elif accept and unsaved:
                _save(solution, rows, best)
                unsaved = False
                resume = spent.iterations + data.is_large * _COPY_COST * len(data.amount)
            if rows is not None:
                commit_or_undo_rows(solution, rows, accept)
            commit_or_undo(solution, accept)
            if timetable is not None:
                settle(data, solution, timetable, accept)
            stats.overloads += score.overloads > 0
            stats.overruns += score.overruns > 0
        spent.iterations += ROUND
        stats.tried += ROUND
        record_incumbent(budget, lowest)
        if stats.tried >= min(len(data.amount), _MAX_PENALTY_INTERVAL):
            _adapt_penalties(data, solution, params, stats)
            if timetable is not None:
                retime(data, solution, timetable)
        share = (progress(budget) - since) / (until - since) if until > since else 1.0
    if is_feasible(score) and objective(data, score) < lowest - 1e-9 * stats.leg:
        lowest, unsaved = objective(data, score), True
    if unsaved or lowest == np.inf:
        _save(solution, rows, best)
    if rows is not None:
        link_best(data, solution, rows)
        copy_all(solution.stops, best)
        lowest = objective(data, score) if is_feasible(score) else np.inf
    record_incumbent(budget, lowest)
    return lowest


@helper
def _save(solution: Solution, rows: Rows | None, best: Records) -> None:
    if rows is None:
        copy_all(solution.kept, best)
    else:
        save_rows(solution, rows)


@helper
def _centre(
    data: ProblemData, solution: Solution, params: SearchParams, stats: Any, focus: Nodes
) -> int:
    """On a large instance the ruins sweep through the customers, whose data then stays in cache."""
    customers = len(data.amount) - 1
    if len(focus) and uniform(solution.rng) < params.focus:
        return wide(focus[below(solution.rng, len(focus))])
    if customers <= _SWEEP:
        return 1 + below(solution.rng, customers)
    stats.centre = stats.centre + 1 if stats.centre < customers - 1 else 0
    centre = int(stats.centre + uniform(solution.rng) * _SWEEP)
    return 1 + (centre if centre < customers else centre - customers)


def _perturb_lists(
    data: ProblemData,
    solution: Solution,
    rows: Any,
    timetable: Any,
    params: SearchParams,
    search: Search,
    attempt: _Attempt,
) -> bool:
    """Return False if the attempt was given up as hopeless."""
    count = ruin(data, solution, None, params, attempt.centre, attempt.longest, search.absent)
    if data.is_large and data.routes > 1:
        gather_nearby(data, solution, params, search.absent[:count], int(params.reach))
    order(data, solution, search.absent, count, search.keys)
    # What follows the insertions may still lower the cost, but seldom by much.
    uses_two_opt = (attempt.long_routes or data.optional) and not data.directed
    cutoff = attempt.threshold + params.two_opt_margin * search.stats[0].leg * uses_two_opt
    limit = np.inf if data.optional else cutoff
    if not recreate(data, solution, params, search.absent, count, limit, params.blink_rate):
        return False
    if data.optional:
        drop_losses(data, solution, search.absent, count)
    if uses_two_opt and solution.scores[0].cost <= cutoff:
        two_opt(data, solution, params, search.absent, count)
    return True


def _perturb_rows(
    data: ProblemData,
    solution: Solution,
    rows: Any,
    timetable: Any,
    params: SearchParams,
    search: Search,
    attempt: _Attempt,
) -> bool:
    if uniform(solution.rng) < params.tail_rate:
        slack = params.tail_slack * search.stats[0].leg * search.scales[attempt.centre]
        reconnect(data, solution, rows, params, attempt.centre, slack, search.absent)
    count = ruin(data, solution, rows, params, attempt.centre, attempt.longest, search.absent)
    if data.is_large and data.routes > 1:
        gather_nearby(data, solution, params, search.absent[:count], int(params.reach))
    order(data, solution, search.absent, count, search.keys)
    opening, absent = opens_a_route(data, solution, params), search.absent[:count]
    return recreate_rows(data, solution, rows, params, absent, opening, attempt.threshold)


def _perturb_timed(
    data: ProblemData,
    solution: Solution,
    rows: Any,
    timetable: Any,
    params: SearchParams,
    search: Search,
    attempt: _Attempt,
) -> bool:
    if uniform(solution.rng) < params.tail_rate:
        slack = params.tail_slack * search.stats[0].leg * search.scales[attempt.centre]
        swap_tails(data, solution, timetable, params, attempt.centre, slack)
    count = ruin(data, solution, None, params, attempt.centre, attempt.longest, search.absent)
    note_ruin(data, solution, timetable, search.absent[:count])
    order(data, solution, search.absent, count, search.keys)
    opening, absent = opens_a_route(data, solution, params), search.absent[:count]
    return recreate_timed(data, solution, timetable, params, absent, opening, attempt.threshold)


_perturb = by_type(_perturb_lists, Rows=_perturb_rows, Timetable=_perturb_timed)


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
    rescore(data, solution)


@helper
def _adapted(penalty: float, usual: float, too_often: bool) -> float:
    moved = penalty * _PENALTY_STEP if too_often else penalty / _PENALTY_STEP
    return min(max(moved, usual / 100), usual * _PENALTY_RANGE)
