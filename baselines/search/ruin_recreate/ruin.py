"""Removing strings of customers from the routes around one of them."""

from routebench.common.arrays import unsigned, wide
from routebench.kernels.compiling import helper
from routebench.kernels.randomness import below, uniform

from .data import ProblemData
from .params import LONG_ROUTE, SearchParams
from .row_moves import remove_row_string
from .rows import Rows
from .solution import Nodes, Solution, remove


@helper
def ruin(
    data: ProblemData,
    solution: Solution,
    rows: Rows | None,
    params: SearchParams,
    centre: int,
    longest: float,
    absent: Nodes,
) -> int:
    """Fill `absent` with the customers to be placed, and return their number."""
    strings = int(1 + uniform(solution.rng) * (4 * params.removed / (1 + longest) - 1))
    count = _unserved_near(data, solution, params, centre, absent) if data.optional else 0
    ruined = 0
    for node in data.neighbors[centre]:
        route = solution.stops[node].route
        if not route:
            continue
        size = solution.stops[route].size
        if solution.kept[route].size <= LONG_ROUTE and _is_among(
            solution.candidates, ruined, route
        ):
            continue
        solution.candidates[min(ruined, data.routes)], ruined = route, ruined + 1
        shape = _string_shape(solution, params, size, longest)
        if rows is None:
            count += _remove_string(data, solution, node, shape, absent[count:])
        else:
            count += remove_row_string(data, solution, rows, wide(node), shape, absent[count:])
        strings -= 1
        if not strings:
            break
    return count


@helper
def _is_among(routes: Nodes, count: int, route: int) -> bool:
    found = False
    for other in routes[:count]:
        found |= other == route
    return found


@helper
def _unserved_near(
    data: ProblemData, solution: Solution, params: SearchParams, centre: int, absent: Nodes
) -> int:
    wanted, count = 1 + int(2 * params.candidates * uniform(solution.rng)), 0
    for node in data.neighbors[centre]:
        absent[count] = node
        count += int((node != 0) & (solution.stops[node].route == 0))
        if count == wanted:
            break
    return count


@helper
def _string_shape(
    solution: Solution, params: SearchParams, size: int, longest: float
) -> tuple[int, int, int, int]:
    """A string may wrap around the depot, and a part of it may be spared.

    Return how many customers go, how many are spared, from which place of the string on, and how
    far before the chosen customer it starts.
    """
    length = min(size, int(1 + uniform(solution.rng) * min(size, longest)))
    spared = 0
    if 1 < length < size and uniform(solution.rng) < params.split_rate:
        spared = 1 + below(solution.rng, min(size - length, LONG_ROUTE))
    return length, spared, 1 + below(solution.rng, length - 1), below(solution.rng, length + spared)


@helper
def _remove_string(
    data: ProblemData,
    solution: Solution,
    node: int,
    shape: tuple[int, int, int, int],
    absent: Nodes,
) -> int:
    length, spared, spare_from, back = shape
    stops, slot, count = solution.stops, unsigned(node), 0
    for _ in range(back):
        slot = stops[slot].previous
        slot = stops[slot].previous if slot >= solution.depots else slot
    for place in range(length + spared):
        following = stops[slot].next
        if not spare_from <= place < spare_from + spared:
            absent[count] = stops[slot].node
            remove(data, solution, stops[slot].node)
            count += 1
        slot = stops[following].next if following >= solution.depots else following
    return count
