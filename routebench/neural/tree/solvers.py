"""The `mcts` and `r2` solvers. They import numba only when they solve."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from routebench.common.errors import InputError, Skip
from routebench.neural.architecture import MOVE_FEATURES
from routebench.neural.learned import LearnedSolver
from routebench.neural.weights import load_unchanged
from routebench.problems import Batch, Solutions, Trait
from routebench.solver.interface import Group, Solver

MAX_SIMULATIONS = 100_000


@dataclass(kw_only=True)
class _TreeSearch(Solver[Any]):
    """`simulations` are for each move."""

    problems = tuple(MOVE_FEATURES)
    handles = frozenset({Trait.BALANCE, Trait.NO_COORDINATES})
    max_n = 200
    batched = True
    threaded = True

    simulations: int = 100
    seed: int = 0

    def _search(self, instances: Batch, guide: Any) -> Solutions:
        from routebench.neural.tree.playing import solve

        return solve(instances, guide, self.simulations, self.seed)

    def _require_simulations(self, least: int) -> None:
        if not least <= self.simulations <= MAX_SIMULATIONS:
            raise InputError(f"simulations must be from {least} to {MAX_SIMULATIONS:,}")


@dataclass(kw_only=True)
class MCTS(_TreeSearch):
    """Every move is as likely as any other, and a state is worth what a random rollout gets."""

    def __post_init__(self) -> None:
        self._require_simulations(1)

    def solve(self, instances: Batch) -> Solutions:
        return self._search(instances, _guide(None, ""))


@dataclass(kw_only=True)
class RankedReward(_TreeSearch, LearnedSolver):
    """With no simulations, the network's likeliest move at each step."""

    model = "r2"

    weights: str = "bundled"

    def __post_init__(self) -> None:
        self._require_simulations(0)

    def bind(self, instances: Any) -> Self:
        if self.weights.startswith("paper") and not Path(self.weights).exists():
            raise Skip("Laterre et al. published no weights; use weights=bundled")
        return super().bind(instances)

    def group(self) -> Group:
        return Group.SEARCH if self.simulations else Group.CONSTRUCTION

    def solve(self, instances: Batch) -> Solutions:
        return self._search(instances, _guide(self.file, self.checksum))


@lru_cache(maxsize=4)
def _guide(file: Path | None, checksum: str) -> Any:
    from routebench.neural.tree.guide import guide_of

    return guide_of(None if file is None else load_unchanged(file, checksum))
