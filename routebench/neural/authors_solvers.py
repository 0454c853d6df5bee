"""The solvers of POMO, LEHD and BQ, which take their authors' weights."""

from abc import abstractmethod
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from routebench.common.errors import InputError, Skip
from routebench.common.values import PAPER_WEIGHTS
from routebench.neural.authors import nearest_release
from routebench.neural.learned import LearnedSolver
from routebench.neural.solvers import Multistart
from routebench.problems import Instances, Routes
from routebench.solver.interface import Group

if TYPE_CHECKING:
    from routebench.neural.decoding.subproblems import Search

_MAX_BEAM_SIZE = 2_000_000


class AuthorsWeights(LearnedSolver):
    """`paper` is the authors' checkpoint for the nearest size, and `paper50` the one for 50."""

    problems = ("tsp", "cvrp")
    uses_device = True
    revision = 1

    def published(self, instances: Instances) -> tuple[str, Path]:
        size, _ = PAPER_WEIGHTS.findall(self.weights)[0]
        release = nearest_release(self.model, instances.name, int(size or instances.n))
        if size and release.n != int(size):
            raise InputError(f"{self.model} has no published weights for n={size}")
        file = release.locate()
        plain = {f.name: f.default for f in fields(self) if f.init} | {"weights": str(file)}
        trial = type(self)(**plain)  # type: ignore[arg-type]
        release.try_once(lambda few: trial.bind(few).solve(few))  # type: ignore[arg-type,return-value]
        is_plain = not size and release.n == instances.n
        return "paper" if is_plain else f"paper{release.n}", file


class POMO(AuthorsWeights, Multistart):
    model = "pomo"
    licence = "MIT, and so are its authors' weights"


@dataclass(kw_only=True)
class SubproblemSolver(AuthorsWeights):
    """For a network that reruns on what remains after each step."""

    threaded = False

    precision: Literal["float32"] = "float32"

    @abstractmethod
    def search(self) -> "Search": ...

    def solve(self, instances: Instances) -> Routes:
        from routebench.neural.decoding.backends import open_backend
        from routebench.neural.decoding.subproblems import best_routes

        assert self.file is not None
        scorer = open_backend(self.file, self.checksum, self.device, "float32")
        return best_routes(scorer, instances, self.search())


@dataclass(kw_only=True)
class LEHD(SubproblemSolver):
    """Greedy, and then `iterations` of random reconstruction."""

    model = "lehd"
    licence = "MIT; its authors' weights are for research only"

    iterations: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.iterations:  # Nothing is drawn.
            self.seed = 0

    def group(self) -> Group:
        return Group.SEARCH if self.iterations else Group.CONSTRUCTION

    def search(self) -> "Search":
        from routebench.neural.decoding.subproblems import Search

        return Search(iterations=self.iterations or 0, seed=self.seed)


@dataclass(kw_only=True)
class BQ(SubproblemSolver):
    """Greedy, or a beam search of this `width`. The network sees the `nearest` nodes only."""

    model = "bq"
    licence = "MIT; its authors' weights are CC BY-NC-SA 4.0"

    width: int | None = None
    nearest: int | None = 250

    def __post_init__(self) -> None:
        if self.nearest is not None and self.nearest < 3:
            raise InputError(f"nearest counts both ends, so must be 3 or more, not {self.nearest}")

    def group(self) -> Group:
        return Group.SEARCH if (self.width or 1) > 1 else Group.CONSTRUCTION

    def bind(self, instances: Instances) -> Self:
        if (self.width or 1) * instances.nodes > _MAX_BEAM_SIZE:
            raise Skip(f"its width times the number of nodes is limited to {_MAX_BEAM_SIZE:,}")
        return super().bind(instances)

    def search(self) -> "Search":
        from routebench.neural.decoding.subproblems import Search

        return Search(width=self.width or 1, nearest=self.nearest)


@dataclass(kw_only=True)
class BQPerceiver(BQ):
    model = "bq-perceiver"

    nearest: int | None = None
