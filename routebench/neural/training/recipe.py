"""Everything that decides what a training run makes."""

import math
from dataclasses import dataclass, fields
from typing import Any, get_type_hints

from routebench.common.errors import refuse_broken, unknown
from routebench.common.values import typed
from routebench.datasets.generated import InstanceSet
from routebench.neural.models.architecture import Architecture
from routebench.problems import PACKING, PROBLEMS
from routebench.problems.variants import ALL_VARIANTS
from routebench.solver.interface import require_positive

CHOICES = {
    "algorithm": ("reinforce", "imitation", "r2"),
    "baseline": ("rollout", "exponential", "critic", "mean", "shared", "multistart"),
    "optimiser": ("adam", "muon"),
    "precision": ("float32", "bf16"),
}
MAX_N, MAX_BATCH_NODES = 1000, 2_000_000

_COUNTS = "n smallest_n samples moves epochs steps batch rate evaluation validation buffer"


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """What every training algorithm has."""

    problem: str
    n: int
    smallest_n: int | None = None
    epochs: int
    steps: int
    batch: int
    optimiser: str = "adam"
    rate: float
    # The share of all steps, at the end, over which the rate falls to zero.
    decay: float = 0.0
    # Instances for the validation gap.
    validation: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name, choices[0]) not in choices:
                raise unknown(name, getattr(self, name), choices)
        require_positive({name: getattr(self, name, None) for name in _COUNTS.split()})
        _ = self.architecture  # It refuses what it cannot build.
        refuse_broken(self._rules())

    def _rules(self) -> dict[str, bool]:
        """Each rule, and whether it is broken."""
        return {
            f"n must be from 2 to {MAX_N:,}": not 2 <= self.n <= MAX_N,
            f"batch × n is limited to {MAX_BATCH_NODES:,}": self.batch * self.n > MAX_BATCH_NODES,
            "the smallest n must be from 2 to n": not 2 <= self.sizes[0] <= self.n,
            "decay is a share, from 0 to 1": not 0 <= self.decay <= 1,
            f"the seed must be from 0 to {2**31 - 1}": not 0 <= self.seed < 2**31,
        }

    @property
    def sizes(self) -> tuple[int, int]:
        return self.smallest_n or self.n, self.n

    @property
    def architecture(self) -> Architecture:
        names = (f.name for f in fields(Architecture) if hasattr(self, f.name))
        return Architecture(**{name: getattr(self, name) for name in names})

    def idle_options(self) -> list[str]:
        """Those that are set, though the others leave them without effect."""
        idle = self._idle()
        return [
            f.name for f in fields(self) if f.name in idle and getattr(self, f.name) != f.default
        ]

    def _idle(self) -> set[str]:
        used = {"problem", "model", *self.architecture.family.options}
        return Architecture.__dataclass_fields__.keys() - used

    def rate_at(self, step: int) -> float:
        left = 1 - step / (self.epochs * self.steps)
        return self.rate * (min(left / self.decay, 1) if self.decay else 1)


@dataclass(frozen=True, kw_only=True)
class Recipe(Schedule, Architecture):
    """For a routing policy. The defaults are those of Kool et al.

    With `smallest_n`, each step draws a size up to `n`, and scales batch and moves to it.
    """

    algorithm: str = "reinforce"
    baseline: str = "rollout"
    # Solutions for each instance, where they share a baseline. By default one for each customer.
    samples: int | None = None
    # Of each instance's moves, the gradient is estimated from this many. By default from all.
    moves: int | None = None
    # The weight of the entropy bonus, at the start and at the smallest n.
    entropy: float = 0.0
    # Above 0, small sizes are drawn more often.
    skew: float = 0.0
    epochs: int = 100
    steps: int = 2500
    batch: int = 512
    rate: float = 1e-4
    precision: str = "float32"
    # Instances for the rollout baseline's t-test.
    evaluation: int = 10_000

    def _rules(self) -> dict[str, bool]:
        return super()._rules() | {
            "samples go with the mean, shared and multistart baselines, which need two or more": (
                self.samples is not None and (self.samples < 2 or not self.shares_baseline)
            ),
            "spctsp has no best solution to imitate; imitate on pctsp, and go on with --init": (
                (self.algorithm, self.problem) == ("imitation", "spctsp")
            ),
            f"the {self.model} model learns from all moves, in their order": (
                self.moves is not None and not self.family.cpu_training
            ),
            "entropy and skew are from 0 to 100": not (
                0 <= self.entropy <= 100 and 0 <= self.skew <= 100
            ),
            "entropy goes with reinforce": self.algorithm == "imitation" and self.entropy > 0,
            f"train cannot make a {self.model} model; use its authors' trainer": (
                not self.family.is_trainable
            ),
            "the r2 model learns by the r2 algorithm only": self.model == "r2",
        }

    def _idle(self) -> set[str]:
        idle = super()._idle() | ({"skew"} if self.sizes[0] == self.n else set())
        if self.algorithm == "imitation":
            return idle | {"baseline"}
        # The critic has an encoder, whatever the model.
        encoder = {"layers", "hidden", "norm", "distance"}
        return idle - encoder if self.baseline == "critic" else idle

    @property
    def shares_baseline(self) -> bool:
        return self.baseline in ("mean", "shared", "multistart")

    def skewed(self, n: int) -> int:
        """The size to train on, for one that was drawn evenly."""
        smallest, span = self.sizes[0], max(self.n - self.sizes[0], 1)
        return smallest + round(span * math.pow((n - smallest) / span, 1 + self.skew))

    def entropy_at(self, step: int, n: int) -> float:
        """Scaled by √(smallest n / n), like an edge's length, and by √(rate / initial rate)."""
        return self.entropy * math.sqrt(self.sizes[0] / n * self.rate_at(step) / self.rate)


@dataclass(frozen=True, kw_only=True)
class SelfPlayRecipe(Schedule):
    """For Ranked Reward. A step plays `batch` games, and then learns from their positions.

    With `smallest_n` or `smallest_bin`, the steps take turns on the smallest and the largest.
    """

    algorithm: str = "r2"
    model: str = "r2"
    hidden: int = 64
    bin: int | None = None
    smallest_bin: int | None = None
    simulations: int = 64
    # A return is ranked against this percentile of the last `buffer` returns on its kind of set.
    percentile: float = 75.0
    buffer: int = 250
    rank_free: bool = False
    epochs: int = 20
    steps: int = 20
    batch: int = 32
    rate: float = 3e-3
    decay: float = 0.3

    def _rules(self) -> dict[str, bool]:
        return super()._rules() | {
            "the r2 algorithm trains the r2 model only": self.model != "r2",
            "self-play takes from 2 to 10,000 simulations": not 2 <= self.simulations <= 10_000,
            "a percentile is from 0 to 100": not 0 <= self.percentile <= 100,
            "only packing has a bin": self.problem not in PACKING and any(self._bins()),
        }

    def sets(self, seed: int) -> list[InstanceSet]:
        pairs = ((n, side) for side in self._bins() for n in self.sizes)
        sets = (InstanceSet(self.problem, n, seed, bin=side) for n, side in pairs)
        return list(dict.fromkeys(sets))

    def _bins(self) -> tuple[int | None, int | None]:
        return self.smallest_bin or self.bin, self.bin


def model_of(problem: str, options: dict[str, Any]) -> str:
    if problem not in (*PROBLEMS, ALL_VARIANTS):
        raise unknown("problem", problem, PROBLEMS)
    if problem in PACKING or options.get("algorithm") == "r2":
        return "r2"
    return str(options.get("model", Architecture.model))


def recipe_of(problem: str, **options: Any) -> Schedule:
    usual = "r2" if model_of(problem, options) == "r2" else "reinforce"
    algorithm = options.get("algorithm", usual)
    kind = SelfPlayRecipe if algorithm == "r2" else Recipe
    known = {f.name for f in fields(kind)}
    if strangers := options.keys() - known:
        raise unknown(f"option of the {algorithm} algorithm:", min(strangers), known)
    hints = get_type_hints(kind)
    return kind(problem=problem, **{k: typed(k, value, hints[k]) for k, value in options.items()})
