"""The VRP variants as an integer program with a variable for each arc.

Load, time and length grow along a route by the constraints of Miller, Tucker and Zemlin (1960).
"""

from itertools import pairwise
from typing import Any

import numpy as np

from routebench.common.arrays import Flags
from routebench.common.errors import NoSolution
from routebench.problems import VRP, Routes
from routebench.problems.routes import join_routes
from routebench.solver.interface import Answer

from ..scaling import (
    Scale,
    out_of_order,
    scaled_lengths,
    scaled_loads,
    scaled_times,
    useful_distances,
)
from .licence import environment, optimise

# Whole numbers up to this are exact within Gurobi's tolerances.
_TOP, _COST_TOP = 2e6, 2e4


def size_of(instance: VRP) -> int:
    """Its constraints, which a licence limits as it does variables."""
    resources = 1 + (instance.time_windows is not None) + (instance.max_length is not None)
    return resources * instance.nodes**2 + 2 * instance.nodes


def route(instance: VRP, start: list[int] | None, deadline: float, seed: int) -> Answer:
    import gurobipy
    from gurobipy import GRB

    costs = useful_distances(instance)
    factor = Scale.fitting(costs.max(), _COST_TOP).factor
    allowed = ~out_of_order(instance) & ~np.eye(instance.nodes, dtype=bool)
    with gurobipy.Model(env=environment()) as model:
        arcs = [(a, b) for a, b in np.argwhere(allowed).tolist()]
        used = model.addVars(arcs, obj=(costs[allowed] * factor).tolist(), vtype=GRB.BINARY)
        for node in range(1, instance.nodes):
            model.addConstr(used.sum(node, "*") == 1)
            model.addConstr(used.sum("*", node) == 1)
        _limit_routes(model, used, instance, allowed)
        for arc in used if start else ():
            used[arc].Start = 0
        for arc in pairwise([0, *start, 0]) if start else ():
            used[arc].Start = 1
        optimise(model, None, deadline, IntFeasTol=1e-9, Seed=seed)
        if not model.SolCount:
            if start:
                return Answer(Routes.from_lists([start]))
            proof = model.Status == GRB.INFEASIBLE
            raise NoSolution("no solution exists" if proof else "Gurobi found no solution in time")
        taken = [arc for arc in arcs if used[arc].X > 0.5]
        optimal, bound = model.Status == GRB.OPTIMAL, model.ObjBound / factor
    following, routes = dict(taken), [[first] for depot, first in taken if depot == 0]
    for stops in routes:
        while following[stops[-1]]:
            stops.append(following[stops[-1]])
    return Answer(Routes.from_lists([join_routes(routes)]), optimal=[optimal], bound=[bound])


def _limit_routes(model: Any, used: Any, instance: VRP, allowed: Flags) -> None:
    amounts, capacity = scaled_loads(instance, _TOP / instance.nodes)
    picks, everyone = instance.pickups()[0] > 0, np.ones(instance.nodes)
    fewest = max(-(-amounts[kind].sum() // capacity) for kind in (picks, ~picks))
    model.addConstr(used.sum(0, "*") >= int(fewest))
    if instance.vehicles is not None:
        model.addConstr(used.sum(0, "*") <= instance.vehicles[0])
    # Each visit adds a little, so that even customers without a demand form no subtour.
    weights, most = amounts * instance.nodes + 1, capacity * instance.nodes + instance.n
    alike = allowed & (picks[:, None] == picks)
    alike[0], alike[:, 0] = False, False
    _grow(model, used, alike, weights * everyone[:, None], weights, most * everyone)
    if instance.max_length is not None:
        lengths = scaled_lengths(instance, _TOP)
        _grow(
            model,
            used,
            allowed,
            lengths.matrix,
            0 * everyone,
            np.full(instance.nodes, lengths.limit),
        )
    if instance.time_windows is not None:
        matrix, opens, closes, service = scaled_times(instance, _TOP)
        _grow(model, used, allowed, matrix + service[:, None], opens, closes)


def _grow(model: Any, used: Any, arcs: Flags, steps: Any, least: Any, most: Any) -> None:
    """An amount at each node, that grows by a step along each of these arcs that is used.

    It leaves the depot at 0. The depot's own is that of the return.
    """
    amount = model.addVars(len(least), lb=least.tolist(), ub=most.tolist())
    for a, b in np.argwhere(arcs).tolist():
        step, before = float(steps[a, b]), amount[a] if a else 0
        slack = max(float(most[a] * bool(a) + step - least[b]), 0)
        model.addConstr(amount[b] >= before + step - slack * (1 - used[a, b]))
