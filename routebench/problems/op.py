"""The orienteering problem: collect the most prize on one route of limited length."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.problems.base import Instances
from routebench.problems.batch import LENGTH, PER_INSTANCE, PER_NODE, Verdict
from routebench.problems.checking import Audit
from routebench.problems.generators import Draw, by_size, with_depot
from routebench.problems.routes import Routes
from routebench.problems.tolerances import TOLERANCE

# About half the length of the shortest tour through everyone.
HALF_TOUR = {20: 2.0, 50: 3.0, 100: 4.0}


def distance_prizes(coords: Floats) -> Floats:
    """The customers' prizes that grow with the distance from the depot, from 0.01 to 1."""
    reach = np.linalg.norm(coords[:, :1] - coords[:, 1:], axis=-1)
    farthest = np.maximum(reach.max(axis=1, keepdims=True), np.finfo(float).tiny)
    prizes: Floats = (1 + np.floor(reach / farthest * 99)) / 100
    return prizes


@dataclass(frozen=True, kw_only=True, eq=False)
class OP(Instances):
    """The orienteering problem. A prize at the depot always counts, as in OPLib.

    Args:
        prize: By instance and node.
        max_length: Of the route, by instance.
    """

    name = "op"
    maximise = True
    options = ("layout", "prizes")

    prize: Floats = field(metadata=PER_NODE)
    max_length: Floats = field(metadata=PER_INSTANCE | LENGTH)

    @classmethod
    def generate(cls, draw: Draw) -> Self:
        coords = draw.depot_and_customers()
        if draw.prizes == "const":
            prize = np.ones((draw.count, draw.n))
        elif draw.prizes == "unif":
            prize = (1 + draw.rng.randint(0, 100, size=(draw.count, draw.n))) / 100
        else:
            prize = distance_prizes(coords)
        limit = np.full(draw.count, by_size(HALF_TOUR, draw.n))
        return cls(coords=coords, prize=with_depot(prize), max_length=limit)

    def check(self, routes: Routes) -> Verdict:
        audit = Audit(self, routes)
        visited = audit.visited_once(everyone=False)
        audit.forbid_second_route()
        slack = TOLERANCE * self.max_length
        audit.forbid_routes_above(audit.length()[:, None], self.max_length, slack, "length")
        return audit.verdict((self.prize * visited).sum(axis=1))
