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
            raise InputError(
                f"no solution exists: a demand of {self.demand[row, node]:.12g} is above "
                f"the capacity of {self.capacity[row]:.12g} (sdvrp allows split deliveries)"
            )

    def check(self, routes: Routes) -> Verdict:
        audit = Audit(self, routes)
        audit.visited_once(everyone=True)
        self._audit_routes(audit, audit.at_visits(self.demand))
        return audit.verdict(audit.length())
