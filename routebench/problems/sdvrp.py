"""The split-delivery vehicle routing problem: several visits may share a customer's demand."""

from dataclasses import dataclass

import numpy as np

from routebench.problems.batch import Verdict
from routebench.problems.checking import Audit
from routebench.problems.deliveries import Deliveries
from routebench.problems.routes import Routes


@dataclass(frozen=True, kw_only=True, eq=False)
class SDVRP(Deliveries):
    """Split deliveries. A visit may bring nothing, and a customer without demand needs none."""

    name = "sdvrp"

    def check(self, routes: Routes) -> Verdict:
        if routes.quantities is None or routes.quantities.shape != routes.visits.shape:
            raise ValueError("a split-delivery solution needs one quantity for each visit")
        audit = Audit(self, routes)
        given = np.where(audit.listed, routes.quantities[:, : audit.width], 0.0)
        audit.forbid(~(given >= 0), lambda row, at: f"visit {at + 1} delivers {given[row, at]:g}")
        received = audit.per_node(given)
        # Whole demands may be split into fractions, whose sum is exact only to rounding.
        slack = np.maximum(self.load_slack(), 1e-12 * self.capacity)
        audit.forbid(
            np.abs(received - self.demand) > slack[:, None],
            lambda row, node: (
                f"node {node} receives {received[row, node]:.12g}, "
                f"but its demand is {self.demand[row, node]:.12g}"
            ),
        )
        self._audit_routes(audit, given)
        return audit.verdict(audit.length())

    def complete(self, routes: Routes) -> Routes:
        """Where no quantities are stated, each visit delivers as much as it can."""
        visits = routes.visits
        if routes.quantities is not None:
            return Routes(visits, np.asarray(routes.quantities, np.float64).reshape(visits.shape))
        rows = np.arange(len(self))
        left, room = self.demand.copy(), self.capacity.copy()
        quantities = np.zeros(visits.shape)
        for step in range(int(routes.lengths().max(initial=0))):
            node = np.clip(visits[:, step], 0, self.n)
            amount = quantities[:, step] = np.minimum(left[rows, node], room)
            left[rows, node] -= amount
            room = np.where(node == 0, self.capacity, room - amount)
        return Routes(visits, quantities)
