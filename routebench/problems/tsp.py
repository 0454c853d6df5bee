"""The travelling salesman problem: the shortest tour through all nodes."""

from dataclasses import dataclass
from typing import Self

from routebench.problems.base import Instances
from routebench.problems.batch import Verdict
from routebench.problems.checking import Audit
from routebench.problems.generators import Draw
from routebench.problems.routes import END, Routes


@dataclass(frozen=True, kw_only=True, eq=False)
class TSP(Instances):
    """The travelling salesman problem."""

    name = "tsp"
    has_depot = False

    @classmethod
    def generate(cls, draw: Draw) -> Self:
        return cls(coords=draw.customers())

    def complete(self, routes: Routes) -> Routes:
        """A tour may be written with its return to the start."""
        visits = routes.visits
        if visits.shape[1] > self.nodes and (closed := visits[:, self.nodes] == visits[:, 0]).any():
            visits = visits.copy()
            visits[closed, self.nodes] = END
        return Routes(visits)

    def check(self, routes: Routes) -> Verdict:
        audit = Audit(self, routes)
        audit.visited_once(everyone=True)
        return audit.verdict(audit.length())
