"""The packing heuristics as solvers. Only a worker that solves has to import numba."""

from dataclasses import dataclass

from routebench.problems import PACKING, Packing, Placements, Trait

from ..compiled import BestOfMany, Construction


class Lego(Construction[Packing]):
    problems = tuple(PACKING)
    max_n = 500

    def solve(self, instances: Packing) -> Placements:
        from .lego import pack

        return pack(instances)


@dataclass(kw_only=True)
class Skyline(BestOfMany[Packing]):
    """It stops after `samples` passes or after `time`, whichever comes first."""

    problems = tuple(PACKING)
    handles = frozenset({Trait.BALANCE})

    samples: int = 1000
    time: float | None = None

    def solve(self, instances: Packing) -> Placements:
        from .skyline import pack

        return pack(instances, self.samples, self.seed, float(self.time or "inf"))
