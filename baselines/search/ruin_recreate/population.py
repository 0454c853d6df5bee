"""The whole search: a first solution, then one long annealing or a population of short ones."""

from typing import Any

import numpy as np

from routebench.common.arrays import Floats, Ints, Records, Words, wide
from routebench.kernels.compiling import allocating, by_type, helper, kernel, subroutine
from routebench.kernels.randomness import below, shuffle

from ..budget import Budget, progress, record_incumbent
from .anneal import Search, anneal, new_search
from .crossover import crossover, new_assembly
from .data import ProblemData, distance
from .nearby import gather_nearby
from .params import SearchParams
from .recreate import recreate
from .rows import Rows
from .solution import (
    STOP,
    Nodes,
    Solution,
    clear,
    copy_all,
    empty_solution,
    insert,
    is_feasible,
    objective,
    reevaluate,
    restore,
)
from .timed_insertion import recreate_timed
from .timetable import Timetable, retime

_PROBE_SHARE = 0.005
_FEWEST_MEMBERS, _MOST_MEMBERS = 3, 128
_PROHIBITIVE = 1e5
# Parents are chosen by tournament. That of the first parent grows as the budget runs out.
_LAST_ENTRANTS, _DONOR_ENTRANTS = 20, 3
_OUTLIER = 100
_SPACING_RANK = 10


@kernel
def search_routes(
    data: ProblemData,
    rows: Rows | None,
    timetable: Timetable | None,
    params: SearchParams,
    start: Ints,
    budget: Budget,
    rng: Words,
) -> tuple[Ints, Floats, float]:
    """The best solution's visits, quantities and value, which is infinite if it is infeasible."""
    solution, search = empty_solution(data, rng), new_search(len(data.amount), budget)
    best, nowhere = np.empty(len(solution.stops), STOP), search.absent[:0]
    _calibrate(data, solution, params, search)
    _construct(data, solution, timetable, params, search, start)
    before = progress(search.budget)
    until = before + _PROBE_SHARE
    lowest = anneal(
        data, solution, rows, timetable, params, search, until, params.cold, nowhere, best
    )
    # The budget, in iterations for each customer.
    pace = budget.spent[0].iterations / max(progress(budget) - before, 1e-12) / len(data.amount)
    epochs = pace / params.first_epoch / max(len(data.amount) / 100, 1) ** params.growth
    members = min(int(epochs * params.initial_share), _MOST_MEMBERS)
    population = np.empty((members + 1, len(solution.stops)), STOP)
    if members >= _FEWEST_MEMBERS:
        values = _evolve(data, solution, rows, timetable, params, search, start, epochs, population)
    else:
        heat = min(
            params.hot,
            params.cold + params.hot * (pace / params.budget_for_heat) ** params.heat_growth,
        )
        value = anneal(
            data, solution, rows, timetable, params, search, 1.0, heat, nowhere, population[0]
        )
        values = np.full(1, value)
    if values.min() < lowest:
        best = population[values.argmin()]
    visits, quantities = _as_visits(best, solution.depots)
    return visits, quantities, min(values.min(), lowest)


@allocating
def _calibrate(data: ProblemData, solution: Solution, params: SearchParams, search: Search) -> None:
    """Set the scales of cost from the instance, so that its units do not matter."""
    nodes, stats, score = len(data.amount), search.stats[0], solution.scores[0]
    for node in range(nodes):
        search.keys[node] = distance(data, 0, node)
    reach = _mean_without_outliers(search.keys)
    for node in range(nodes):
        search.keys[node] = distance(data, node, data.neighbors[node, min(3, nodes - 1)])
    leg = max(_mean_without_outliers(search.keys), reach / nodes, 1e-300)
    for node in range(nodes if data.is_large else 0):
        search.keys[node] = distance(data, node, data.neighbors[node, _SPACING_RANK])
    spacing = _mean_without_outliers(search.keys)
    for node in range(nodes if data.is_large and spacing else 0):
        search.scales[node] = min(max(search.keys[node] / spacing, 0.1), 10) ** params.locality
    rate = (data.skip[1:].mean() or 1.0) / leg if data.collects else 1.0
    score.length_weight = rate * params.length_weight if data.collects else 1.0
    stats.leg, stats.length_penalty = rate * leg, rate
    stats.load_penalty = max(leg, reach) / (data.amount[1:].mean() or 1.0)
    score.load_penalty, score.length_penalty = stats.load_penalty, stats.length_penalty


@subroutine
def _mean_without_outliers(values: Floats) -> float:
    """A few far places or missing arcs must not set the scale for all."""
    logarithm, count, total = 0.0, 0, 0.0
    for value in values:
        logarithm, count = logarithm + (np.log(value) if value > 0 else 0), count + (value > 0)
    most = _OUTLIER * np.exp(logarithm / max(count, 1))
    count = 0
    for value in values:
        total, count = total + (value if value <= most else 0), count + (value <= most)
    return total / max(count, 1)


@allocating
def _construct(
    data: ProblemData,
    solution: Solution,
    timetable: Timetable | None,
    params: SearchParams,
    search: Search,
    start: Ints,
) -> None:
    """Follow `start` while the fleet lasts, and insert the others in a random order.

    The penalties keep to the limits if that is possible.
    """
    score, stats, count = solution.scores[0], search.stats[0], 0
    penalties = score.load_penalty, score.length_penalty
    score.load_penalty = stats.load_penalty * _PROHIBITIVE
    score.length_penalty = stats.length_penalty * _PROHIBITIVE
    clear(data, solution)
    if is_feasible(score) and data.optional:
        record_incumbent(search.budget, objective(data, score))
    stops, route = solution.stops, solution.depots
    for node in start:
        if not node:
            route += route < len(stops) and stops[route].size > 0
        elif route < len(stops) and (data.visits == 1 or 0 < data.amount[node] <= data.max_load):
            insert(data, solution, wide(node), stops[route].previous, data.amount[node])
    for node in range(1, 0 if data.optional and len(start) else len(data.amount)):
        search.absent[count] = node
        count += stops[node].route == 0
    # A large instance is numbered by position, and in that order each one has neighbours.
    shuffle(solution.rng, search.absent, 0 if timetable is not None and data.is_large else count)
    _place(data, solution, timetable, params, search.absent[:count])
    score.load_penalty, score.length_penalty = penalties
    reevaluate(data, solution)


@subroutine
def _place(
    data: ProblemData, solution: Solution, timetable: Any, params: SearchParams, absent: Nodes
) -> None:
    _insert_all(data, solution, timetable, params, absent)


def _insert_in_lists(
    data: ProblemData, solution: Solution, timetable: Any, params: SearchParams, absent: Nodes
) -> None:
    size = 1 if data.is_large else max(len(absent), 1)
    for first in range(0, len(absent), size):
        if data.is_large and data.routes > 1:
            gather_nearby(data, solution, params, absent[first : first + 1], len(data.amount))
        recreate(data, solution, params, absent[first:], size, np.inf, 0.0)


def _insert_timed(
    data: ProblemData, solution: Solution, timetable: Any, params: SearchParams, absent: Nodes
) -> None:
    if len(absent):
        retime(data, solution, timetable)
        no: Any = np.bool_(False)  # A literal would compile it once more.
        recreate_timed(data, solution, timetable, params, absent, no, np.inf)


_insert_all = by_type(_insert_in_lists, Timetable=_insert_timed)


@allocating
def _evolve(
    data: ProblemData,
    solution: Solution,
    rows: Rows | None,
    timetable: Timetable | None,
    params: SearchParams,
    search: Search,
    start: Ints,
    epochs: float,
    population: Records,
) -> Floats:
    """The last row of `population` is room for the child."""
    members = len(population) - 1
    values, focus = np.full(members + 1, np.inf), np.empty(2 * len(data.amount), np.uint32)
    assembly = new_assembly(len(solution.stops))
    share = max(1 / epochs, params.initial_share / members)
    for member in range(members):
        _construct(data, solution, timetable, params, search, start)
        until = min(progress(search.budget) + share, 1.0)
        values[member] = anneal(
            data,
            solution,
            rows,
            timetable,
            params,
            search,
            until,
            params.hot,
            focus[:0],
            population[member],
        )
    while progress(search.budget) < 1:
        entrants = 2 + int(_LAST_ENTRANTS * progress(search.budget) ** 4)
        parent = _tournament(solution, values, entrants, -1)
        restore(data, solution, population[parent])
        donor = population[_tournament(solution, values, _DONOR_ENTRANTS, parent)]
        temperature = params.crossover_temperature * search.stats[0].leg
        crossover(data, solution, timetable, donor, assembly, temperature)
        count = _repair(data, solution, timetable, params, population[parent], focus)
        until = min(progress(search.budget) + share * params.epoch / params.first_epoch, 1.0)
        values[members] = anneal(
            data,
            solution,
            rows,
            timetable,
            params,
            search,
            until,
            params.warm,
            focus[:count],
            population[members],
        )
        diversity = params.diversity * (1 - progress(search.budget))
        _replace_member(population, values, len(data.amount), diversity)
    return values


@helper
def _tournament(solution: Solution, values: Floats, entrants: int, excluded: int) -> int:
    winner = -1
    while entrants or winner < 0:
        entrant, entrants = below(solution.rng, len(values) - 1), max(entrants - 1, 0)
        if entrant != excluded and (winner < 0 or values[entrant] < values[winner]):
            winner = entrant
    return winner


@allocating
def _replace_member(population: Records, values: Floats, nodes: int, diversity: float) -> None:
    """The child challenges its closest relative if they are very alike, or else the worst."""
    child = len(values) - 1
    apart = np.array(
        [_broken_pairs(population[child], other, nodes) for other in population[:child]]
    )
    rival = apart.argmin() if apart.min() <= diversity * nodes else values[:child].argmax()
    if values[child] < values[rival]:
        values[rival] = values[child]
        copy_all(population[child], population[rival])


@helper
def _broken_pairs(one: Records, other: Records, nodes: int) -> int:
    count = 0
    for node in range(1, nodes):
        count += _differs(one, other, node)
    return count


@helper
def _differs(one: Records, other: Records, node: int) -> bool:
    if not one[node].route or not other[node].route:
        return bool(one[node].route or other[node].route)
    # A hash of the two neighbours. A rare collision only hides a difference.
    mine = one[one[node].next].node ^ one[one[node].previous].node
    return bool(mine != other[other[node].next].node ^ other[other[node].previous].node)


@subroutine
def _repair(
    data: ProblemData,
    solution: Solution,
    timetable: Timetable | None,
    params: SearchParams,
    parent: Records,
    focus: Nodes,
) -> int:
    """Place those who were left out. Fill `focus` with those whose neighbours have changed."""
    count = 0
    for node in range(1, len(data.amount)):
        focus[count] = node
        count += not data.optional and solution.stops[node].route == 0
    _place(data, solution, timetable, params, focus[:count])
    reevaluate(data, solution)
    count = 0
    for node in range(1, len(data.amount)):
        focus[count] = node
        count += _differs(solution.stops, parent, node)
    return count


@allocating
def _as_visits(stops: Records, depots: int) -> tuple[Ints, Floats]:
    visits, quantities, size = np.zeros(len(stops), np.int32), np.zeros(len(stops)), 0
    for route in range(depots, len(stops)):
        size += size > 0 and stops[route].size > 0
        slot = stops[route].next
        while slot != route:
            visits[size], quantities[size] = stops[slot].node, stops[slot].load
            slot, size = stops[slot].next, size + 1
    return visits[:size], quantities[:size]
