"""The prize-collecting TSP: collect enough prize, at the least length plus penalties for skips."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.problems.base import Instances
from routebench.problems.batch import LENGTH, PER_INSTANCE, PER_NODE, Verdict
from routebench.problems.checking import Audit
from routebench.problems.generators import Draw, by_size, with_depot
from routebench.problems.op import HALF_TOUR
from routebench.problems.routes import Routes
from routebench.problems.tolerances import TOLERANCE


@dataclass(frozen=True, kw_only=True, eq=False)
class PrizeCollecting(Instances):
    """A route that visits everyone is feasible even if all prizes total less than `min_prize`.

    Args:
        prize: By instance and node.
        penalty: For leaving a node out, by instance and node.
        min_prize: To be collected, by instance.
    """

    prize: Floats = field(metadata=PER_NODE)
    penalty: Floats = field(metadata=PER_NODE | LENGTH)
    min_prize: Floats = field(metadata=PER_INSTANCE)

    @staticmethod
    def _draw_fields(draw: Draw) -> dict[str, Floats]:
        coords = draw.depot_and_customers()
        penalty = draw.per_customer() * (by_size(HALF_TOUR, draw.n) * 3 / draw.n)
        prize = draw.per_customer() * 4 / draw.n
        return {
            "coords": coords,
            "penalty": with_depot(penalty),
            "prize": with_depot(prize),
            "min_prize": np.ones(draw.count),
        }

    def _check_with(self, routes: Routes, prize: Floats) -> Verdict:
        audit = Audit(self, routes)
        visited = audit.visited_once(everyone=False)
        audit.forbid_second_route()
        collected = (prize * visited).sum(axis=1)
        audit.forbid(
            (collected < self.min_prize * (1 - TOLERANCE)) & ~visited.all(axis=1),
            lambda row, _: (
                f"the route collects a prize of {collected[row]:.12g}, "
                f"below the minimum of {self.min_prize[row]:.12g}"
            ),
        )
        return audit.verdict(audit.length() + (self.penalty * ~visited).sum(axis=1))


@dataclass(frozen=True, kw_only=True, eq=False)
class PCTSP(PrizeCollecting):
    """The prize-collecting TSP."""

    name = "pctsp"

    @classmethod
    def generate(cls, draw: Draw) -> Self:
        return cls(**cls._draw_fields(draw))  # type: ignore[arg-type]

    def check(self, routes: Routes) -> Verdict:
        return self._check_with(routes, self.prize)
