"""The `gurobi` solver."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import NoSolution, Skip
from routebench.problems import OP, PACKING, TSP, VARIANTS, VRP, Instances, Packing, Routes, Trait
from routebench.solver.interface import ANY_FLEET, ANY_GEOMETRY, BUDGETS, Answer
from routebench.solver.registry import find_solver

from ..adapter import Adapter, seconds_until
from ..scaling import Scale, useful_distances
from . import packing, variants
from .elimination import edge_bounds
from .formulation import Formulation
from .graphs import uses, walk
from .licence import environment, most_variables, optimise

# The largest cost in the objective, which makes Gurobi's absolute tolerances negligible.
_TOP = 2e4
_START_ITERATIONS_PER_NODE = 20
_SEEDS = 2_000_000_000
# Elimination leaves up to about this many edges for each node of a TSP.
_EDGES_PER_NODE = 8


@dataclass(kw_only=True)
class Gurobi(Adapter[Any]):
    """One thread. ruin-recreate or lego gives the first solution, within the same `time`."""

    problems = ("tsp", "cvrp", "op", "pctsp", *PACKING, *VARIANTS)
    handles = frozenset({Trait.NO_COORDINATES, Trait.FLEET_LIMIT})
    max_n = 2000
    licence = "commercial; pip's licence is size-limited and not for production"
    package, extra = "gurobipy", "gurobi"
    fewest_nodes = 2

    time: float | None = None
    warm_start: bool = True
    seed: int = 0

    def honoured(self, instances: Instances | Packing) -> frozenset[Trait]:
        return ANY_GEOMETRY | ANY_FLEET if instances.name in VARIANTS else self.handles

    def bind(self, instances: Instances | Packing) -> Self:
        bound, needed = super().bind(instances), _variables_needed(instances)
        if needed > most_variables():
            raise Skip(
                f"its model needs about {needed:,} variables, and this licence allows "
                f"{most_variables():,}; a full one is free at gurobi.com/academia"
            )
        if self.time and self.warm_start and isinstance(instances, Instances):
            # Cut short, it may end with its first solution.
            bound.build += f", start {find_solver('ruin-recreate')().bind(instances).version()}"
        return bound

    def on_small_budget(self) -> Self:
        """Without a limit, even ten boxes can take minutes."""
        return self.changed(time=BUDGETS["time"])

    def solve_one(self, instance: Instances | Packing, deadline: float) -> Answer:
        if isinstance(instance, VRP) and instance.name in VARIANTS:
            first = self._first_solution(instance, deadline)
            return variants.route(instance, first, deadline, self.seed % _SEEDS)
        if isinstance(instance, Instances):
            return self._route(instance, deadline)
        start: Any = find_solver("lego")().solve(instance) if self.warm_start else None
        return packing.pack(instance, start, deadline, self.seed % _SEEDS)

    def _route(self, instance: Instances, deadline: float) -> Answer:
        import gurobipy

        if isinstance(instance, TSP) and instance.nodes == 2:
            return Answer(Routes.from_lists([[0, 1]]), optimal=[True])
        lengths = useful_distances(instance)
        factor = Scale.fitting(
            (instance.prize if isinstance(instance, OP) else lengths).max(), _TOP
        ).factor
        first = self._first_solution(instance, deadline)
        start = None if first is None else uses(instance.nodes, first)
        edges = np.argwhere(np.triu(lengths + 1, 1))
        beyond = np.inf
        floor = np.nan
        if isinstance(instance, TSP) and start is not None:
            edges, floor, beyond = _promising_edges(lengths * factor, start, deadline)
        with gurobipy.Model(env=environment()) as model:
            formulation = Formulation(model, instance, lengths, edges, factor)
            if start is not None and self.warm_start:
                formulation.start_from(start)
            settings = {"LazyConstraints": 1, "IntFeasTol": 1e-8, "Seed": self.seed % _SEEDS}
            optimise(model, formulation.add_cuts, deadline, **settings)
            if model.SolCount:
                counts = np.array(model.getAttr("X", formulation.used))
            elif start is not None and self.warm_start:
                counts = start[*edges.T]
            else:
                proof = model.Status == gurobipy.GRB.INFEASIBLE
                raise NoSolution(
                    "no solution exists" if proof else "Gurobi found no solution in time"
                )
            optimal = model.Status == gurobipy.GRB.OPTIMAL and model.ObjVal <= beyond
            bound = np.fmax(min(model.ObjBound, beyond), floor) / factor
        visits = walk(edges, counts) if instance.has_depot else [0, *walk(edges, counts)]
        return Answer(Routes.from_lists([visits]), optimal=[optimal], bound=[bound])

    def _first_solution(self, instance: Instances, deadline: float) -> list[int] | None:
        if self.warm_start or isinstance(instance, TSP):
            search = find_solver("ruin-recreate")().changed(
                iterations=_START_ITERATIONS_PER_NODE * instance.nodes,
                time=self.time and seconds_until(deadline),
                seed=self.seed,
            )
            with suppress(NoSolution):
                answer = search.solve(instance)
                assert isinstance(answer, Answer)
                return list(answer.routes.to_lists()[0])
        return None


def _variables_needed(instances: Instances | Packing) -> int:
    if isinstance(instances, Packing):
        return packing.size_of(instances)
    if isinstance(instances, VRP) and instances.name in VARIANTS:
        return variants.size_of(instances)
    nodes = instances.nodes
    return nodes * _EDGES_PER_NODE if isinstance(instances, TSP) else nodes * (nodes + 1) // 2


def _promising_edges(
    costs: Floats, tour: Floats, deadline: float
) -> tuple[np.ndarray, float, float]:
    """The edges to keep, a bound on all tours, and a bound on the tours through any other edge."""
    floor, through = edge_bounds(costs, tour, most_variables(), deadline)
    edges = np.argwhere(np.triu(costs + 1, 1))
    bounds = np.where(tour[*edges.T] > 0, -np.inf, through[*edges.T])
    order = bounds.argsort(kind="stable")
    kept = min(np.count_nonzero(bounds <= (costs * tour).sum() + 1e-3), most_variables())
    return edges[np.sort(order[:kept])], floor, bounds[order[kept:]].min(initial=np.inf)
