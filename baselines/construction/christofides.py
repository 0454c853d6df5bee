"""The algorithm of Christofides (1976): a spanning tree, a matching, an Euler tour cut short."""

from dataclasses import dataclass

import numpy as np

from routebench.common.arrays import Floats
from routebench.problems import TSP, Routes, Trait
from routebench.solver.interface import Group, Solver

_MATCHING_UNITS = 1e12


@dataclass(kw_only=True)
class Christofides(Solver[TSP]):
    problems = ("tsp",)
    handles = frozenset({Trait.NO_COORDINATES})
    max_n = 2000

    def group(self) -> Group:
        return Group.CONSTRUCTION

    def solve(self, instances: TSP) -> Routes:
        from scipy.sparse.csgraph import minimum_spanning_tree

        lengths = instances.distance_matrix()[0]
        lengths /= lengths.max() or 1
        # SciPy takes a length of zero for no edge. Adding to all lengths changes no tree.
        tree = np.argwhere(minimum_spanning_tree(np.triu(lengths + 1e-6, 1)).toarray())
        odd = np.flatnonzero(np.bincount(tree.ravel()) % 2)
        edges = np.vstack([tree, odd[_cheapest_matching(lengths[np.ix_(odd, odd)])]])
        return Routes.from_lists([list(dict.fromkeys(_euler_tour(edges, instances.nodes)))])


def _cheapest_matching(lengths: Floats) -> np.ndarray:
    import rustworkx

    graph = rustworkx.PyGraph.from_adjacency_matrix(np.triu((2 - lengths) * _MATCHING_UNITS, 1))
    pairs = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
    return np.array(sorted(map(sorted, pairs)), int).reshape(-1, 2)


def _euler_tour(edges: np.ndarray, nodes: int) -> list[int]:
    """By Hierholzer's method."""
    around: list[list[int]] = [[] for _ in range(nodes)]
    for a, b in edges.tolist():
        around[a].append(b)
        around[b].append(a)
    tour, path = [], [0]
    while path:
        if around[here := path[-1]]:
            path.append(around[here].pop())
            around[path[-1]].remove(here)
        else:
            tour.append(path.pop())
    return tour
