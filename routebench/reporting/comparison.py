"""Two solvers on the same instances."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from routebench.common.errors import InputError
from routebench.datasets.dataset import Source
from routebench.problems import PROBLEMS
from routebench.reporting.plain import printable
from routebench.reporting.selection import Selection, by_source
from routebench.reporting.summary import SAME_PERCENT, margin95
from routebench.store import Results

COLUMNS = ("objective",)


@dataclass(frozen=True)
class Comparison:
    """`difference` is the first's mean objective minus the second's. Wins are the first's.

    Instances on which either has no valid answer are counted in `failed`, and in nothing else.
    """

    source: Source
    solvers: tuple[str, str]
    means: tuple[float, float]
    failed: tuple[int, int]
    difference: float
    margin95: float
    wins: int
    ties: int
    losses: int
    t_test: float
    wilcoxon: float

    def text(self) -> str:
        seed = "" if self.source.seed is None else f" seed={self.source.seed}"
        low, high = self.difference - self.margin95, self.difference + self.margin95
        share = 100 * self.difference / self.means[1] if self.means[1] else np.nan
        lines = [
            f"{self.source}{seed}: {self.wins + self.ties + self.losses:,} instances in common",
            *(
                f"  {letter}  {mean:.6g}  {solver}" + f"  ({failed:,} failed)" * bool(failed)
                for letter, mean, solver, failed in zip(
                    "AB", self.means, self.solvers, self.failed, strict=True
                )
            ),
            f"  A - B: {self.difference:+.4g} ({share:+.3f}%), "
            f"95% interval {low:+.4g} to {high:+.4g}",
            f"  A wins {self.wins:,}, ties {self.ties:,}, loses {self.losses:,}",
            f"  paired t-test p = {self.t_test:.2g}; Wilcoxon signed-rank p = {self.wilcoxon:.2g}",
        ]
        return "".join(f"{printable(line)}\n" for line in lines)


def compare(found: Iterable[Results], first: str, second: str) -> list[Comparison]:
    comparisons = []
    for runs in by_source(found).values():
        one, other = _named(runs, first), _named(runs, second)
        if one is not None and other is not None and (paired := _paired(one, other)):
            comparisons.append(paired)
    if not comparisons:
        raise InputError(f"{first} and {second} have solved no instance in common")
    return comparisons


def _named(runs: Sequence[Results], spec: str) -> Results | None:
    exact = [results for results in runs if results.header.solver == spec]
    fitting = exact or [r for r in runs if Selection(solvers=[spec]).names(r.header)]
    if len(fitting) > 1:
        labels = ", ".join(results.header.solver for results in fitting)
        raise InputError(f"{spec} could be any of: {labels}")
    return fitting[0] if fitting else None


def _paired(one: Results, other: Results) -> Comparison | None:
    from scipy import stats

    _, here, there = np.intersect1d(one["digest"], other["digest"], return_indices=True)
    good = one.good[here], other.good[there]
    both, source = good[0] & good[1], one.header.source
    if not both.any():
        return None
    a, b = one["objective"][here][both], other["objective"][there][both]
    differences = np.where(np.isclose(a, b, SAME_PERCENT / 100, 0), 0.0, a - b)
    ahead = differences * (1 if PROBLEMS[source.problem].maximise else -1)
    margin = t_test = wilcoxon = np.nan
    if len(a) > 1:
        error, mean = differences.std(ddof=1) / np.sqrt(len(a)), abs(differences.mean())
        margin = margin95(differences)
        t_test = 2 * stats.t.sf(mean / error, len(a) - 1) if error else float(mean == 0)
        wilcoxon = stats.wilcoxon(differences).pvalue if differences.any() else 1.0
    return Comparison(
        source,
        (one.header.solver, other.header.solver),
        (float(a.mean()), float(b.mean())),
        (int((~good[0]).sum()), int((~good[1]).sum())),
        float(differences.mean()),
        float(margin),
        wins=int((ahead > 0).sum()),
        ties=int((ahead == 0).sum()),
        losses=int((ahead < 0).sum()),
        t_test=float(t_test),
        wilcoxon=float(wilcoxon),
    )
