"""What the compiled baselines have in common."""

from dataclasses import dataclass
from typing import Self

from routebench.solver.interface import ANY_GEOMETRY, Group, Problem, Solver


@dataclass(kw_only=True)
class CompiledSolver(Solver[Problem]):
    handles = ANY_GEOMETRY
    batched = True
    threaded = True


@dataclass(kw_only=True)
class Construction(CompiledSolver[Problem]):
    def group(self) -> Group:
        return Group.CONSTRUCTION


@dataclass(kw_only=True)
class BestOfMany(CompiledSolver[Problem]):
    """A construction that is plain with one sample, and randomised with more."""

    samples: int = 1
    seed: int = 0

    def bind(self, instances: Problem) -> Self:
        return self.changed(seed=0) if self.samples == 1 else self  # Nothing is drawn.

    def group(self) -> Group:
        return Group.CONSTRUCTION if self.samples == 1 else Group.SEARCH
