"""Generated instance sets, of which the paper's test sets are those with seed 1234."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from routebench.common.defaults import TEST_SEED
from routebench.common.errors import InputError, unknown
from routebench.problems import PACKING, PROBLEMS, Batch, Instances
from routebench.problems.batch import SET_SIZE
from routebench.problems.generators import PRIZES, Draw
from routebench.problems.layouts import find_layout
from routebench.problems.packing import MAX_BIN

PAPER_PROBLEMS = ("tsp", "cvrp", "sdvrp", "op", "pctsp", "spctsp")
PAPER_SIZES = Instances.usual_sizes
MAX_TOTAL_NODES = 200_000_000

_BLOCK_NODES = 10_000_000


@dataclass(frozen=True)
class InstanceSet:
    """An endless, repeatable sequence of random instances.

    Args:
        problem: Its name, such as `cvrp`.
        n: The number of customers or boxes, or TSP's nodes.
        seed: The default gives the paper's test set.
        layout: How the points lie, as for `--layout`.
        prizes: For OP: `dist`, `const` or `unif`.
        capacity: For CVRP and SDVRP. By default it follows n, as in the paper.
        bin: For packing: the side of what is cut into boxes.
    """

    problem: str
    n: int
    seed: int = TEST_SEED
    layout: str = "uniform"
    prizes: str = "dist"
    capacity: int | None = None
    bin: int | None = None

    def __post_init__(self) -> None:
        for kind, choices in (("problem", PROBLEMS), ("prizes", PRIZES)):
            if getattr(self, kind) not in choices:
                raise unknown(kind, getattr(self, kind), choices)
        find_layout(self.layout)
        most = PROBLEMS[self.problem].max_n
        if not 1 <= self.n <= most:
            raise InputError(f"n must be from 1 to {most:,} for {self.problem}, not {self.n}")
        if self.bin is not None and not 1 <= self.bin <= MAX_BIN:
            raise InputError(f"the bin's side must be from 1 to {MAX_BIN:,}, not {self.bin}")
        if self.problem in PACKING and self.bin == PACKING[self.problem].usual_bin(self.n):
            object.__setattr__(self, "bin", None)  # One set has one name.
        if not 0 <= self.seed < 2**32:
            raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        if self.capacity is not None and self.capacity < 1:
            raise InputError(f"the capacity must be at least 1, not {self.capacity}")

    def options(self) -> dict[str, Any]:
        """The settings that matter to this problem and differ from the paper's."""
        chosen = {name: getattr(self, name) for name in PROBLEMS[self.problem].options}
        return {name: value for name, value in chosen.items() if value != getattr(Draw, name)}

    @property
    def variant(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.options().items())

    @classmethod
    def described(cls, problem: str, n: int, seed: int, variant: str) -> "InstanceSet":
        pairs = (option.split("=") for option in variant.split(",") if option)
        options: Any = {name: int(text) if text.isdecimal() else text for name, text in pairs}
        return cls(problem, n, seed, **options)

    def first(self, count: int = SET_SIZE) -> Any:
        """The first `count` instances, which are the same whatever `count` is."""
        if count < 1:
            raise InputError(f"the limit must be at least 1, not {count}")
        if count * self.n > MAX_TOTAL_NODES:
            raise InputError(
                f"{count:,} instances of n={self.n:,} pass the limit of {MAX_TOTAL_NODES:,} "
                "nodes in all; lower --limit"
            )
        # Each field is drawn for a whole block before the next, so a short draw is no prefix.
        size = min(PROBLEMS[self.problem].block, _BLOCK_NODES // self.n)
        starts = range(0, count, size)
        blocks = [self._block(start // size, size)[: count - start] for start in starts]
        joined: dict[str, Any] = {
            name: np.concatenate([block.arrays()[name] for block in blocks])
            for name in blocks[0].arrays()
        }
        instances = replace(blocks[0], **joined)
        instances.validate()
        return instances

    def _block(self, number: int, size: int) -> Batch:
        rng = np.random.RandomState([self.seed, number] if number else self.seed)
        return PROBLEMS[self.problem].generate(Draw(rng, size, self.n, **self.options()))


def tiny_instances(problem: str, n: int = 10, count: int = 1) -> Any:
    """Instances that take no time to make, for warming a solver up or trying whether it works."""
    return PROBLEMS[problem].generate(Draw(np.random.RandomState(0), count, n))
