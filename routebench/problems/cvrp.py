"""The capacitated vehicle routing problem: serve each customer in one visit."""

from dataclasses import dataclass

import numpy as np

from routebench.common.errors import InputError
from routebench.problems.batch import Verdict
from routebench.problems.checking import Audit
from routebench.problems.deliveries import Deliveries
from routebench.problems.routes import Routes


@dataclass(frozen=True, kw_only=True, eq=False)
class CVRP(Deliveries):
    """The capacitated vehicle routing problem."""

    name = "cvrp"

    def validate(self) -> None:
        super().validate()
        if len(too_large := np.argwhere(self.demand > self.capacity[:, None])):
            row, node = too_large[0]
            hint = " (sdvrp allows split deliveries)" if self.name == "cvrp" else ""
            raise InputError(
                f"no solution exists: node {node} has a demand of {self.demand[row, node]:.12g}, "
                f"above the capacity of {self.capacity[row]:.12g}{hint}"
            )

    def check(self, routes: Routes) -> Verdict:
        audit = Audit(self, routes)
        audit.visited_once(everyone=True)
        self._audit_routes(audit, audit.at_visits(self.demand))
        return audit.verdict(audit.length())
