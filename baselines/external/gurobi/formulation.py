"""The integer program: a variable for each edge, and one for each customer that may be skipped."""

from math import ceil
from typing import Any

import numpy as np

from routebench.common.arrays import Flags, Floats
from routebench.problems import CVRP, OP, PCTSP, Instances
from routebench.solver.slack import CUT_LOAD_SLACK

from .graphs import Edges, components, inside

# Limits are scaled to this, so that Gurobi's absolute tolerances are far inside the checker's.
_LIMIT = 1000.0
_SUPPORT_LEVELS = 1e-6, 0.3, 0.6
_LEAST_VIOLATION = 0.01


class Formulation:
    """The objective is the instance's own times `factor`, and is minimised or maximised like it."""

    def __init__(
        self, model: Any, instance: Instances, lengths: Floats, edges: Edges, factor: float
    ) -> None:
        from gurobipy import GRB, LinExpr, quicksum

        self.model, self.instance, self.edges = model, instance, edges
        legs, nodes = lengths[*edges.T], instance.nodes
        # A route with one customer uses its edge twice.
        most = np.where(instance.has_depot & (edges[:, 0] == 0), 2, 1).tolist()
        self.used = list(model.addVars(len(edges), ub=most, vtype=GRB.INTEGER).values())
        optional = isinstance(instance, OP | PCTSP)
        self.visited = list(model.addVars(nodes, vtype=GRB.BINARY).values()) if optional else []
        for node in range(nodes):
            degree = quicksum(self.used[k] for k in np.flatnonzero((edges == node).any(axis=1)))
            if node == 0 and isinstance(instance, CVRP):
                model.addConstr(degree >= 2 * self._vehicles(np.ones(nodes, bool)))
                model.addConstr(
                    degree <= 2 * (nodes if instance.vehicles is None else instance.vehicles[0])
                )
            else:
                model.addConstr(degree == (2 * self.visited[node] if optional else 2))
        length = LinExpr((legs * factor).tolist(), self.used)
        if isinstance(instance, OP):
            self._limit(legs, self.used, "<", instance.max_length[0])
            model.setObjective(self._gathered(instance.prize[0] * factor), GRB.MAXIMIZE)
        elif isinstance(instance, PCTSP):
            prize, penalty = instance.prize[0], instance.penalty[0] * factor
            self._limit(
                prize[1:], self.visited[1:], ">", min(instance.min_prize[0], prize.sum()) - prize[0]
            )
            model.setObjective(length + penalty.sum() - self._gathered(penalty))
        else:
            model.setObjective(length)

    def start_from(self, counts: Floats) -> None:
        self.model.setAttr("Start", self.used, counts[*self.edges.T].tolist())

    def add_cuts(self, model: Any, where: int) -> None:
        """Gurobi's callback. Whole solutions must be cut off; fractional ones are, for speed."""
        from gurobipy import GRB

        if where == GRB.Callback.MIPSOL:
            read, levels = model.cbGetSolution, (0.5,)
        elif (
            where == GRB.Callback.MIPNODE
            and model.cbGet(GRB.Callback.MIPNODE_STATUS) == GRB.OPTIMAL
        ):
            read, levels = model.cbGetNodeRel, _SUPPORT_LEVELS  # type: ignore[assignment]
        else:
            return
        values, nodes = np.array(read(self.used)), self.instance.nodes
        visited = np.array(read(self.visited)) if self.visited else np.ones(nodes)
        away = self.edges[:, 0] > 0 if self.instance.has_depot else True
        for level in levels:
            sets = components(nodes, self.edges[(values > level) & away])
            if sum(self._cut(members, values, visited) for members in sets if not members.all()):
                return

    def _cut(self, members: Flags, values: Floats, visited: Floats) -> bool:
        """A set of customers has fewer inner edges than visits, by one for each vehicle."""
        from gurobipy import quicksum

        within, customers = inside(members, self.edges), np.flatnonzero(members)
        key = customers[visited[customers].argmax()]
        needed = self._vehicles(members) * visited[key]
        if values[within].sum() < visited[members].sum() - needed + _LEAST_VIOLATION:
            return False
        most = len(customers) - self._vehicles(members)
        if self.visited:
            most = quicksum(self.visited[node] for node in customers if node != key)
        self.model.cbLazy(quicksum(self.used[k] for k in within) <= most)
        return True

    def _vehicles(self, members: Flags) -> int:
        if not isinstance(self.instance, CVRP):
            return 1
        capacity = self.instance.capacity[0] + self.instance.load_slack()[0] * CUT_LOAD_SLACK
        return max(1, ceil(self.instance.demand[0, members].sum() / capacity))

    def _gathered(self, amounts: Floats) -> Any:
        from gurobipy import LinExpr

        return LinExpr(amounts[1:].tolist(), self.visited[1:]) + amounts[0]

    def _limit(self, amounts: Floats, variables: list[Any], sense: str, limit: float) -> None:
        from gurobipy import LinExpr

        shares = np.minimum(amounts / limit, 2) if limit > 0 else np.sign(amounts)
        self.model.addLConstr(
            LinExpr((_LIMIT * shares).tolist(), variables), sense, _LIMIT * (limit > 0)
        )
