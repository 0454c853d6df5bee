"""Edges with values on them, as the models' solutions are."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats

# A row for each edge: its lower node, then its higher one.
Edges = NDArray[np.intp]


def components(nodes: int, edges: Edges) -> list[Flags]:
    """The connected sets of two or more nodes."""
    leader = list(range(nodes))

    def find(node: int) -> int:
        while leader[node] != node:
            leader[node] = node = leader[leader[node]]
        return node

    for a, b in edges.tolist():
        leader[find(a)] = find(b)
    labels = np.array([find(node) for node in range(nodes)])
    return [labels == label for label in np.flatnonzero(np.bincount(labels) > 1)]


def inside(members: Flags, edges: Edges) -> NDArray[np.intp]:
    return np.flatnonzero(members[edges[:, 0]] & members[edges[:, 1]])


def uses(nodes: int, visits: list[int]) -> Floats:
    """How often a solution uses each edge, in the upper triangle of a matrix."""
    counts, path = np.zeros((nodes, nodes)), np.array([0, *visits, 0])
    np.add.at(counts, (np.minimum(path[:-1], path[1:]), np.maximum(path[:-1], path[1:])), 1)
    return np.triu(counts, 1)


def walk(edges: Edges, counts: Floats) -> list[int]:
    """The visits of the routes from node 0 that these edges form."""
    around = defaultdict(list)
    for a, b in np.repeat(edges, counts.round().astype(int), axis=0).tolist():
        around[a].append(b)
        around[b].append(a)
    visits, here = [], 0
    while around[here]:
        there = around[here].pop()
        around[there].remove(here)
        visits.append(here := there)
    return visits[:-1]
