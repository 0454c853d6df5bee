"""What the learned solvers share: finding the weights that a SPEC asks for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from routebench.common.errors import InputError, Skip
from routebench.common.values import PAPER_WEIGHTS, is_weights_name
from routebench.neural.models.registry import FAMILIES
from routebench.neural.weights import (
    bundled_file,
    checksum,
    load_weights,
    published_file,
    weights_file,
)
from routebench.problems import OP, PROBLEMS, VARIANTS, Instances, Trait
from routebench.problems.op import distance_prizes
from routebench.solver.interface import Solver


@dataclass(kw_only=True)
class LearnedSolver(Solver[Instances]):
    """`weights` is `paper`, `paper50` and the like for one trained size, `bundled`, or a path.

    With `-dist` after it, OP takes the model for distance prizes whatever the prizes are.
    """

    problems = tuple(name for name in FAMILIES["attention"].problems if name in PROBLEMS)
    handles = frozenset({Trait.ASYMMETRIC})
    max_n = 10_000
    batched = True
    threaded = True

    model: ClassVar[str] = "attention"
    revision: ClassVar[int] = 1

    weights: str = "paper"

    file: Path | None = field(default=None, init=False)
    checksum: str = field(default="", init=False)

    def honoured(self, instances: Instances) -> frozenset[Trait]:
        limits = {Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT} if instances.name in VARIANTS else set()
        return self.handles | limits

    def bind(self, instances: Instances) -> Self:
        bound = self.changed()
        if self.weights == "paper" and instances.name in VARIANTS:  # The paper has none for them.
            bound.weights = "bundled"
        if bound.weights == "bundled":
            bound.file = bundled_file(self.model, instances.name)
        elif is_weights_name(self.weights):
            bound.weights, bound.file = self.published(instances)
        else:
            bound.file = weights_file(Path(self.weights).expanduser().absolute())
            made_for = load_weights(bound.file).architecture
            problem = instances.name if made_for.fits(instances.name) else made_for.problem
            for has, wanted in ((problem, instances.name), (made_for.model, self.model)):
                if has != wanted:
                    raise InputError(f"{bound.file} holds weights for {has}, not {wanted}")
        bound.checksum = checksum(bound.file)
        return bound

    def published(self, instances: Instances) -> tuple[str, Path]:
        """The exact name of the published weights that `weights` stands for, and their file."""
        if self.model != "attention":
            raise Skip(f"no weights were published for {self.model}; use weights=bundled")
        prizes = _prize_kind(instances)
        model, file = published_file(self.weights, instances.name, prizes, instances.n)
        is_plain = model.size == instances.n and self.weights in ("paper", "paper-dist")
        name = "paper" if is_plain else f"paper{model.size}"
        return f"{name}-dist" if prizes != "dist" and model.family == "op_dist" else name, file

    def version(self) -> str:
        """The paper's weights are pinned, so their name says all, and no size is a new revision."""
        if PAPER_WEIGHTS.fullmatch(self.weights):
            return str(self.revision)
        return f"{self.revision} weights {self.checksum[:12]}"


def _prize_kind(instances: Instances) -> str:
    """Which of the paper's three OP models suits these prizes."""
    if not isinstance(instances, OP) or instances.coords is None:
        return "dist"
    prize = instances.prize[:1, 1:]
    if np.ptp(prize) == 0 and instances.n > 1:
        return "const"
    shares = prize / (prize.max() or 1)
    by_distance = distance_prizes(instances.coords[:1])
    return "dist" if np.allclose(shares, by_distance, atol=0.05) else "unif"
