"""The `mcts` and `r2` solvers. They import numba only when they solve."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from routebench.common.errors import InputError
from routebench.neural.learned import LearnedSolver
from routebench.neural.models.registry import FAMILIES
from routebench.neural.weights import load_unchanged
from routebench.problems import Batch, Solutions, Trait
from routebench.solver.interface import Group, Solver

MAX_SIMULATIONS = 100_000


@dataclass(kw_only=True)
class _TreeSearch(Solver[Any]):
    """`simulations` are for each move."""

    problems = FAMILIES["r2"].problems
    handles = frozenset({Trait.BALANCE, Trait.NO_COORDINATES})
    max_n = 200
    batched = True
    threaded = True

    simulations: int = 100
    seed: int = 0

    def _search(self, instances: Batch, network: Any) -> Solutions:
        from routebench.neural.tree.playing import solve

        return solve(instances, network, self.simulations, self.seed)

    def _require_simulations(self, least: int) -> None:
        if not least <= self.simulations <= MAX_SIMULATIONS:
            raise InputError(f"simulations must be from {least} to {MAX_SIMULATIONS:,}")


@dataclass(kw_only=True)
class MCTS(_TreeSearch):
    """Every move is as likely as any other, and a state is worth what a random rollout gets."""

    def __post_init__(self) -> None:
        self._require_simulations(1)

    def solve(self, instances: Batch) -> Solutions:
        return self._search(instances, _network(None, ""))


@dataclass(kw_only=True)
class RankedReward(_TreeSearch, LearnedSolver):
    """With no simulations, the network's likeliest move at each step."""

    model = "r2"

    weights: str = "bundled"

    def __post_init__(self) -> None:
        self._require_simulations(0)

    def group(self) -> Group:
        return Group.SEARCH if self.simulations else Group.CONSTRUCTION

    def solve(self, instances: Batch) -> Solutions:
        return self._search(instances, _network(self.file, self.checksum))


@lru_cache(maxsize=4)
def _network(file: Path | None, checksum: str) -> Any:
    from routebench.neural.tree.policy_value import pack_network

    return pack_network(None if file is None else load_unchanged(file, checksum))
