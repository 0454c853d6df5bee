"""What the compiled baselines have in common."""

from dataclasses import dataclass
from importlib import import_module

from routebench.problems import Batch, Instances, Trait
from routebench.solver.interface import ANY_GEOMETRY, Group, Solver

# With more nodes than this, neighbours come from a k-d tree and distances from their formula.
MOST_TABULATED = 400
# With more, savings joins a customer only to its nearest, and then to the ends that remain.
MOST_FOR_ALL_PAIRS = 2000


def preload_scipy(instances: Instances) -> None:
    """It is slow to import, so only the instances that need it do so, before the clock starts."""
    if instances.nodes > MOST_TABULATED and instances.matrix is None:
        import_module("scipy.spatial")
    if Trait.ASYMMETRIC in instances.traits():
        import_module("scipy.optimize")
        import_module("scipy.sparse.csgraph")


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
