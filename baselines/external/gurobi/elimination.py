"""Proving that most of a TSP's edges are in no optimal tour, so that the rest fit a small model."""

import time
from typing import Any

import numpy as np

from routebench.common.arrays import Flags, Floats

from .graphs import components, inside
from .licence import environment

_FIRST_NEIGHBORS = 4
_SUPPORT_LEVELS = 1e-6, 0.34, 0.51
_EPSILON = 1e-7


def edge_bounds(costs: Floats, tour: Floats, most: int, deadline: float) -> tuple[float, Floats]:
    """A lower bound on all tours, and one on the tours through each edge.

    They come from the duals of the subtour relaxation, solved on a growing set of edges. Any duals
    give valid bounds, so stopping early only makes them weaker.
    """
    import gurobipy

    nodes = len(costs)
    upper = np.triu(np.ones((nodes, nodes), bool), 1)
    near = np.zeros_like(upper)
    np.put_along_axis(near, costs.argsort(axis=1)[:, : _FIRST_NEIGHBORS + 1], True, axis=1)
    with gurobipy.Model(env=environment()) as model:
        relaxation = _Relaxation(model, costs)
        relaxation.add_edges(np.argwhere(upper & (near | near.T | (tour > 0))))
        while True:
            model.optimize()
            bound, reduced = relaxation.prices()
            unused = upper.copy()
            unused[*relaxation.edges.T] = False
            wanted = np.argwhere(unused & (reduced < -_EPSILON))
            wanted = wanted[
                reduced[*wanted.T].argsort()[: min(nodes, most - len(relaxation.edges))]
            ]
            cuts = relaxation.broken_cuts()[: most - nodes - len(relaxation.cuts)]
            if (not len(wanted) and not cuts) or time.monotonic() > deadline:
                bound += np.minimum(reduced[upper], 0).sum()
                return bound, bound + np.maximum(reduced, 0)
            relaxation.add_cuts(cuts)
            relaxation.add_edges(wanted)


class _Relaxation:
    def __init__(self, model: Any, costs: Floats) -> None:
        from gurobipy import LinExpr

        self.model, self.costs = model, costs
        self.edges = np.empty((0, 2), np.intp)
        self.cuts: list[Flags] = []
        self._variables: list[Any] = []
        self._rows = [model.addLConstr(LinExpr(), "=", 2) for _ in costs]

    def add_edges(self, edges: np.ndarray) -> None:
        from gurobipy import Column

        self.model.update()
        within = np.array(self.cuts, bool).reshape(-1, len(self.costs)).T
        for a, b in edges.tolist():
            rows = [
                self._rows[k]
                for k in (a, b, *len(self.costs) + np.flatnonzero(within[a] & within[b]))
            ]
            column = Column([1.0] * len(rows), rows)
            self._variables.append(self.model.addVar(ub=1, obj=self.costs[a, b], column=column))
        self.edges = np.vstack([self.edges, edges])

    def add_cuts(self, cuts: list[Flags]) -> None:
        from gurobipy import quicksum

        for members in cuts:
            total = quicksum(self._variables[k] for k in inside(members, self.edges))
            self._rows.append(self.model.addLConstr(total, "<", int(members.sum()) - 1))
        self.cuts += cuts

    def prices(self) -> tuple[float, Floats]:
        """The duals' part of the bound, and every edge's reduced cost."""
        at_nodes, at_cuts = np.split(
            np.array(self.model.getAttr("Pi", self._rows)), [len(self.costs)]
        )
        at_cuts = np.minimum(at_cuts, 0)
        members = np.array(self.cuts, float).reshape(-1, len(self.costs))
        reduced = self.costs - at_nodes - at_nodes[:, None] - (members.T * at_cuts) @ members
        return 2 * at_nodes.sum() + at_cuts @ (members.sum(axis=1) - 1), reduced

    def broken_cuts(self) -> list[Flags]:
        values, nodes = np.array(self.model.getAttr("X", self._variables)), len(self.costs)
        for level in _SUPPORT_LEVELS:
            found = components(nodes, self.edges[values > level])
            sets = [members if 2 * members.sum() <= nodes else ~members for members in found]
            broken = [
                s for s in sets if s.any() and values[inside(s, self.edges)].sum() > s.sum() - 0.999
            ]
            if broken:
                return broken
        return []
