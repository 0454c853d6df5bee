"""Packing as an integer program: of any two boxes, one lies wholly before the other on some axis.

The separation is that of Chen, Lee and Shen (1995). A box's surface is no linear function, so in
three dimensions the sum of its edges stands in for it. Both are least for the same cube.
"""

from itertools import combinations, permutations
from typing import Any

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import NoSolution
from routebench.problems import Packing, Placements
from routebench.problems.packing import surface
from routebench.solver.interface import Answer

from .licence import environment, most_variables, optimise

_DIGITS = 7


def size_of(instances: Packing) -> int:
    """The most variables that the model needs. Its constraints are fewer, or lazy."""
    n, axes, turns = instances.n, instances.axes, instances.orientations()[1].shape[2]
    return int(n * (n - 1) * (axes + 1) + n * (2 * axes + turns + 1) + axes)


def pack(instance: Packing, start: Placements | None, deadline: float, seed: int) -> Answer:
    import gurobipy

    # A power of two leaves whole numbers exact.
    unit = 2.0 ** np.floor(np.log2(instance.sizes.min()))
    begun = None if start is None else [part[0] / unit for part in instance.boxes(start)]
    with gurobipy.Model(env=environment()) as model:
        program = _Program(model, instance, unit, begun)
        settings = {"MIPFocus": 1, "IntFeasTol": 1e-9, "FeasibilityTol": 1e-8}
        settings |= {"Seed": seed, "LazyConstraints": int(bool(program.lazy))}
        optimise(model, program.add_broken if program.lazy else None, deadline, **settings)
        found = ([program.solution()] if model.SolCount else []) + ([begun] if begun else [])
        proven = model.Status == gurobipy.GRB.OPTIMAL and instance.axes == 2
    if not found:
        raise NoSolution("Gurobi found no solution in time")
    best = min(found, key=lambda boxes: float(surface(np.add(*boxes).max(axis=0))))
    return Answer(Placements(np.hstack(best)[None] * unit), optimal=[proven])


class _Program:
    """Boxes are rows, and axes are columns. `begun` is the corners and extents to start from."""

    def __init__(self, model: Any, instance: Packing, unit: float, begun: Any) -> None:
        self.model, self.lazy = model, list[tuple[Any, float]]()
        (shapes,), (allowed,) = instance.orientations()
        self.shapes, self.n, self.axes = shapes / unit, instance.n, instance.axes
        side, longest = instance.ideal_side()[0] / unit, self.shapes.max(axis=(1, 2))
        # No edge of a better bounding box is longer than this.
        self.room = longest.sum() if begun is None else np.add(*begun).max(axis=0).sum()
        self.turned = model.addMVar(allowed.shape, vtype="B", ub=allowed.astype(float))
        self.low, self.high = (model.addMVar((self.n, self.axes), ub=self.room) for _ in range(2))
        outer = model.addMVar(self.axes, ub=self.room, obj=1.0)
        model.addConstr(self.turned.sum(axis=1) == 1)
        model.addConstr(self.high - self.low == (self.turned[:, :, None] * self.shapes).sum(axis=1))
        model.addConstr(self.high <= outer[None])
        model.addConstr(outer.sum() >= self.axes * side)
        # Of two mirror images, the one with the largest box nearer to the origin.
        largest = instance.sizes[0].prod(axis=1).argmax()
        model.addConstr((self.low + self.high)[largest, :-1] <= outer[:-1])
        self._lows, self._highs = self.low.tolist(), self.high.tolist()
        self._separate(begun)
        self._support(begun)
        self._state_or_defer()
        if begun is not None:
            alike = np.isclose(self.shapes, begun[1][:, None]).all(axis=2) & allowed
            self.turned.Start = alike & (alike.cumsum(axis=1) == 1)
            self.low.Start, self.high.Start = begun[0], np.add(*begun)
            outer.Start = np.add(*begun).max(axis=0)

    def solution(self) -> list[Floats]:
        extents = self.shapes[np.arange(self.n), self.turned.X.argmax(axis=1)]
        return [self.low.X.round(_DIGITS) + 0.0, extents]

    def add_broken(self, model: Any, where: int) -> None:
        from gurobipy import GRB

        if where == GRB.Callback.MIPSOL:
            values = np.array(model.cbGetSolution(self._variables))
            for row in np.flatnonzero(self._matrix @ values > self._limits + 1e-7):
                model.cbLazy(self.lazy[row][0] <= self.lazy[row][1])

    def _choice(self, start: bool | None, *rows: Any) -> Any:
        """A binary variable that, if it is 1, holds each of these expressions to 0 or less."""
        chosen = self.model.addVar(vtype="B")
        if start is not None:
            chosen.Start = float(start)
        self.lazy += [(row + self.room * chosen, self.room) for row in rows]
        return chosen

    def _separate(self, begun: Any) -> None:
        for pair in combinations(range(self.n), 2):
            self.model.addConstr(
                sum(
                    self._choice(
                        begun and begun[0][a, k] + begun[1][a, k] <= begun[0][b, k] + 1e-7,
                        self._highs[a][k] - self._lows[b][k],
                    )
                    for a, b in permutations(pair)
                    for k in range(self.axes)
                )
                >= 1
            )

    def _support(self, begun: Any) -> None:
        def conditions(low: Any, high: Any, box: int, under: int) -> list[Any]:
            if box == under:
                return [1.0 * low[box][-1]]
            rows = [low[box][-1] - high[under][-1], high[under][-1] - low[box][-1]]
            for k in range(self.axes - 1):
                middle = (low[box][k] + high[box][k]) / 2
                rows += [low[under][k] - middle, middle - high[under][k]]
            return rows

        for box in range(self.n):
            options = [
                self._choice(
                    begun and max(conditions(begun[0], np.add(*begun), box, under)) <= 1e-7,
                    *conditions(self._lows, self._highs, box, under),
                )
                for under in range(self.n)
            ]
            self.model.addConstr(sum(options) >= 1)

    def _state_or_defer(self) -> None:
        """What a size-limited licence has no room for is added when a solution breaks it."""
        from scipy.sparse import csr_array

        self.model.update()
        room = most_variables() - self.model.NumConstrs
        for row, limit in self.lazy[:room]:
            self.model.addConstr(row <= limit)
        self.lazy, self._variables = self.lazy[room:], self.model.getVars()
        terms = [
            (row.getCoeff(k), at, row.getVar(k).index)
            for at, (row, _) in enumerate(self.lazy)
            for k in range(row.size())
        ]
        if terms:
            values, *places = zip(*terms, strict=True)
            self._matrix = csr_array((values, places), (len(self.lazy), len(self._variables)))
            self._limits = np.array([limit for _, limit in self.lazy])
