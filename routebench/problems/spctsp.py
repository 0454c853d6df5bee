"""The stochastic prize-collecting TSP: a customer's real prize shows only on a visit."""

from dataclasses import dataclass, field
from typing import Self

from routebench.common.arrays import Floats
from routebench.problems.batch import PER_NODE, Verdict
from routebench.problems.generators import Draw, with_depot
from routebench.problems.pctsp import PrizeCollecting
from routebench.problems.routes import Routes


class Journey:
    """A route under way. Visiting a customer is the way to learn its prize, and is final."""

    def __init__(self, sealed_prize: Floats) -> None:
        self._sealed_prize = sealed_prize
        self.route: list[int] = []

    def visit(self, node: int) -> float:
        self.route.append(int(node))
        return float(self._sealed_prize[node])


@dataclass(frozen=True, kw_only=True, eq=False)
class SPCTSP(PrizeCollecting):
    """`prize` is the expected prize. Solvers learn the real one through a `journey`.

    Compiled and batched solvers, which cannot call one, read `sealed_prize` only at a node that
    they have committed to. The conformance test holds them to that.

    Args:
        sealed_prize: The real prizes, by instance and node.
    """

    name = "spctsp"
    stochastic = True

    sealed_prize: Floats = field(metadata=PER_NODE)

    @classmethod
    def generate(cls, draw: Draw) -> Self:
        known = cls._draw_fields(draw)
        real = with_depot(draw.per_customer()) * known["prize"] * 2
        return cls(**known, sealed_prize=real)  # type: ignore[arg-type]

    def journey(self, row: int = 0) -> Journey:
        return Journey(self.sealed_prize[row])

    def check(self, routes: Routes) -> Verdict:
        return self._check_with(routes, self.sealed_prize)
