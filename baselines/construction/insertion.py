"""Grow a tour by putting one node at a time where it adds the least length.

The three variants differ in the node that comes next (Rosenkrantz, Stearns and Lewis 1977).
Ties follow Kool et al.: the lowest node, then the earliest edge.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats, Ints, Words, unsigned, wide_unsigned
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.distances import Space, distances_from, distances_to, spaces
from routebench.kernels.randomness import shuffle, streams
from routebench.kernels.selection import first_largest, first_smallest
from routebench.problems import TSP, Routes

_IN_ORDER, _NEAREST, _FARTHEST = range(3)
_RULES = {"random": _IN_ORDER, "nearest": _NEAREST, "farthest": _FARTHEST}
_LISTED = np.empty((0, 1), np.uint64)


def construct(instances: TSP, rule: str, seed: int | None = None) -> Routes:
    rngs = _LISTED if seed is None else streams(instances, seed)
    return Routes(_insertion(*spaces(instances), _RULES[rule], rngs))


class _Tour(NamedTuple):
    nodes: Ints  # The first node stands at the end too.
    edges: Floats  # From each position to the next.
    leaving: Floats  # Distances from the new node,
    arriving: Floats  # and to it.
    detours: Floats
    gaps: Floats  # Each node's distance to the tour.
    barred: Floats  # An infinity for nodes in the tour, signed so that they are never chosen.


@kernel
def _insertion(metric: int, geometry: Floats, rule: int, rngs: Words) -> Ints:
    count, n = geometry.shape[:2]
    tours = np.empty((count, n), np.int32)
    work = np.empty((6, n))
    tour = _Tour(np.empty(n + 1, np.int32), work[0], work[1], work[2], work[3], work[4], work[5])
    for row in range(count):
        order = np.arange(n)
        if len(rngs):
            shuffle(rngs[row], order, n)
        _build(Space(metric, geometry[row]), rule, order, tour)
        tours[row] = tour.nodes[:n]
    return tours


@helper
def _build(space: Space, rule: int, order: NDArray[np.intp], tour: _Tour) -> None:
    n = len(space.data)
    node = _end_of_longest_pair(space, tour) if rule == _FARTHEST else order[0]
    tour.nodes[0] = tour.nodes[1] = node
    tour.edges[0] = 0.0
    tour.gaps[:] = np.inf
    tour.barred[:] = 0.0
    for size in range(n):
        distances_from(space, node, tour.leaving)
        if size:
            distances_to(space, node, tour.leaving, tour.arriving)
            _insert(tour, size, node)
        node = order[min(size + 1, n - 1)] if rule == _IN_ORDER else _next_node(tour, node, rule)


@helper
def _end_of_longest_pair(space: Space, tour: _Tour) -> int:
    n = len(space.data)
    for node in range(n):
        distances_from(space, node, tour.leaving)
        tour.gaps[node] = tour.leaving[first_largest(tour.leaving, n)]
    return first_largest(tour.gaps, n)


@helper
def _next_node(tour: _Tour, added: int, rule: int) -> int:
    n = len(tour.gaps)
    tour.barred[added] = np.inf if rule == _NEAREST else -np.inf
    for node in range(n):
        gap = tour.gaps[node] = min(tour.gaps[node], tour.leaving[node])
        tour.detours[node] = gap + tour.barred[node]
    return first_smallest(tour.detours, n) if rule == _NEAREST else first_largest(tour.detours, n)


@helper
def _insert(tour: _Tour, size: int, node: int) -> None:
    nodes, edges = tour.nodes, tour.edges
    for at in range(size):
        before, after = unsigned(nodes[at]), unsigned(nodes[at + 1])
        tour.detours[at] = tour.arriving[before] + tour.leaving[after] - edges[at]
    best = first_smallest(tour.detours, size)
    nodes[size + 1] = nodes[size]
    for shift in range(size - 1 - best):
        at = wide_unsigned(size - 1 - shift)
        nodes[at + wide_unsigned(1)], edges[at + wide_unsigned(1)] = nodes[at], edges[at]
    nodes[best + 1] = node
    edges[best], edges[best + 1] = tour.arriving[nodes[best]], tour.leaving[nodes[best + 2]]
