"""Removing strings of customers from the routes around one of them."""

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import unsigned
from routebench.kernels.compiling import helper
from routebench.kernels.randomness import below, uniform

from .data import ProblemData
from .params import LONG_ROUTE, SearchParams
from .solution import Solution, remove

Nodes = NDArray[np.uint32]


@helper
def ruin(
    data: ProblemData,
    solution: Solution,
    params: SearchParams,
    centre: int,
    longest: float,
    absent: Nodes,
) -> int:
    """Fill `absent` with the customers to be placed, and return their number."""
    strings = int(1 + uniform(solution.rng) * (4 * params.removed / (1 + longest) - 1))
    count = _unserved_near(data, solution, params, centre, absent) if data.optional else 0
    for node in data.neighbors[centre]:
        route = solution.stops[node].route
        if not route:
            continue
        size = solution.stops[route].size
        if size != solution.kept[route].size and solution.kept[route].size <= LONG_ROUTE:
            continue
        count = _remove_string(data, solution, params, node, size, longest, absent, count)
        strings -= 1
        if not strings:
            break
    return count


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
def _remove_string(
    data: ProblemData,
    solution: Solution,
    params: SearchParams,
    node: int,
    size: int,
    longest: float,
    absent: Nodes,
    count: int,
) -> int:
    """The string contains `node`, and may wrap around the depot. A part of it may be spared."""
    stops = solution.stops
    length = min(size, int(1 + uniform(solution.rng) * min(size, longest)))
    spared = 0
    if 1 < length < size and uniform(solution.rng) < params.split_rate:
        spared = 1 + below(solution.rng, min(size - length, LONG_ROUTE))
    spare_from, slot = 1 + below(solution.rng, length - 1), unsigned(node)
    for _ in range(below(solution.rng, length + spared)):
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
