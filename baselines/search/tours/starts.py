"""First tours."""

import numpy as np

from routebench.common.arrays import Floats, Ints, Words, wide
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.distances import distance
from routebench.kernels.randomness import below, uniform

from .graph import Graph

_PASS_RATE = 0.1
_REACH = 12


@subroutine
def nearest_neighbor(graph: Graph, order: Ints, ring: Ints, rng: Words) -> None:
    """Backwards from a random node, passing over a candidate now and then.

    `ring` is room for the unvisited nodes as a doubly linked list, which serves where all
    candidates have been visited.
    """
    nodes = len(order)
    for node in range(nodes):
        ring[node, 0], ring[node, 1] = (node or nodes) - 1, (node + 1) % nodes
    node = below(rng, nodes)
    for place in range(nodes - 1, -1, -1):
        order[place], before, after = node, wide(ring[node, 0]), wide(ring[node, 1])
        ring[before, 1], ring[after, 0], ring[node, 0] = after, before, -1
        node = _next_node(graph, ring, node, before, after, place, rng)


@helper
def _next_node(
    graph: Graph, ring: Ints, node: int, before: int, after: int, left: int, rng: Words
) -> int:
    best, least = -1, np.inf
    for candidate in graph.near[node]:
        if ring[candidate, 0] >= 0:
            best = wide(candidate)
            if uniform(rng) > _PASS_RATE:
                break
    if best >= 0:
        return best
    for _ in range(min(left, _REACH) if graph.is_sorted else left):
        length = distance(graph.space, before, node)
        if length < least:
            best, least = before, length
        length = distance(graph.space, after, node)
        if length < least:
            best, least = after, length
        before, after = wide(ring[before, 0]), wide(ring[after, 1])
    return best


def patched_assignment(matrix: Floats) -> Ints:
    """The cheapest cover by cycles, each then joined to the largest at least cost (Karp 1979)."""
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes = np.arange(len(matrix))
    following = linear_sum_assignment(matrix + np.diag(np.full(len(matrix), np.inf)))[1]
    cycle = connected_components(coo_array((np.ones(len(nodes)), (nodes, following))))[1]
    largest, *others = np.argsort(-np.bincount(cycle), kind="stable")
    for other in others:
        a, b = nodes[cycle == largest, None], nodes[cycle == other]
        change = matrix[a, following[b]] + matrix[b, following[a]]
        change -= matrix[a, following[a]] + matrix[b, following[b]]
        row, column = np.unravel_index(change.argmin(), change.shape)
        pair = [a[row, 0], b[column]]
        following[pair], cycle[b] = following[pair[::-1]], largest
    order = np.zeros(len(nodes), np.int32)
    for place in nodes[1:]:
        order[place] = following[order[place - 1]]
    return order
