"""What the compiled baselines have in common."""

from dataclasses import dataclass

from routebench.problems import Batch
from routebench.solver.interface import ANY_GEOMETRY, Group, Solver


@dataclass(kw_only=True)
class CompiledSolver[Problem: Batch](Solver[Problem]):
    handles = ANY_GEOMETRY
    batched = True
    threaded = True


@dataclass(kw_only=True)
class Construction[Problem: Batch](CompiledSolver[Problem]):
    def group(self) -> Group:
        return Group.CONSTRUCTION


@dataclass(kw_only=True)
class BestOfMany[Problem: Batch](CompiledSolver[Problem]):
    """A construction that is plain with one sample, and randomised with more."""

    samples: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.samples == 1:  # Nothing is drawn.
            self.seed = 0

    def group(self) -> Group:
        return Group.CONSTRUCTION if self.samples == 1 else Group.SEARCH
