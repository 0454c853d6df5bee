"""Two methods on the same instances."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Flags, Floats
from routebench.common.errors import InputError
from routebench.datasets.dataset import Source
from routebench.reporting.arranging import pooled
from routebench.reporting.plain import printable
from routebench.reporting.rows import Row
from routebench.reporting.summary import SAME_PERCENT, margin95, uses_instance_gaps
from routebench.reporting.view import Block


@dataclass(frozen=True)
class Comparison:
    """The first method against the second. An instance counts once, with its mean over the seeds.

    `difference` is the mean of the first's objective minus the second's: if `relative`, in percent
    of the second's. Instances on which a seed has no valid answer count in `failed` alone.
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
    seeds: tuple[int, int]
    relative: bool

    def text(self) -> str:
        seed = "" if self.source.seed is None else f" seed={self.source.seed}"
        lines = [
            f"{self.source}{seed}: {self.wins + self.ties + self.losses:,} instances in common"
        ]
        for side, letter in enumerate("AB"):
            remarks = [f"mean of {self.seeds[side]} seeds"] if self.seeds[side] > 1 else []
            remarks += [f"{self.failed[side]:,} failed"] if self.failed[side] else []
            line = f"  {letter}  {self.means[side]:.6g}  {self.solvers[side]}"
            lines.append(f"{line}  ({', '.join(remarks)})" if remarks else line)
        lines += [
            f"  {self._difference()}",
            f"  A wins {self.wins:,}, ties {self.ties:,}, loses {self.losses:,}",
            f"  paired t-test p = {self.t_test:.2g}; Wilcoxon signed-rank p = {self.wilcoxon:.2g}",
        ]
        return "".join(f"{printable(line)}\n" for line in lines)

    def _difference(self) -> str:
        mean = self.difference
        low, high = mean - self.margin95, mean + self.margin95
        if self.relative:
            return f"(A - B) / B: {mean:+.3f}% on average, 95% interval {low:+.3f}% to {high:+.3f}%"
        share = 100 * mean / self.means[1] if self.means[1] else np.nan
        return f"A - B: {mean:+.4g} ({share:+.3f}%), 95% interval {low:+.4g} to {high:+.4g}"


class Side(NamedTuple):
    """A SPEC, and what keeps of a row the seeds that it means."""

    spec: str
    choose: Callable[[Row], Row]


def compare(
    blocks: Iterable[Block], first: Side, second: Side, relative: bool | None = None
) -> list[Comparison]:
    comparisons = []
    for block in blocks:
        one, other = _named(block, first), _named(block, second)
        is_relative = uses_instance_gaps(block.source, relative)
        if one and other and (found := paired(block, one, other, is_relative)):
            comparisons.append(found)
    if not comparisons:
        raise InputError(f"{first.spec} and {second.spec} have solved no instance in common")
    return comparisons


def _named(block: Block, side: Side) -> Row | None:
    shown = (
        r
        for r in (*pooled(block).rows, *block.older)
        if not r.is_superseded or r.is_any_of([side.spec])
    )
    fitting = [row for row in map(side.choose, shown) if row.seeds]
    if len(fitting) > 1:
        raise InputError(f"{side.spec} could be any of: {', '.join(row.label for row in fitting)}")
    return fitting[0] if fitting else None


def _by_position(row: Row, size: int) -> tuple[Flags, Floats]:
    """Which instances were tried, and their mean objectives: NaN where any seed failed."""
    counts, totals = np.zeros(size), np.zeros(size)
    for _, results in row.seeds:
        counts[results["position"]] += 1
        totals[results["position"]] += results["objective"]
    return counts > 0, totals / np.maximum(counts, 1)


def paired(block: Block, one: Row, other: Row, relative: bool) -> Comparison | None:
    from scipy import stats

    (here, a), (there, b) = (
        _by_position(row, len(block.references.values)) for row in (one, other)
    )
    a, b = a[here & there], b[here & there]
    failed, both = (int(np.isnan(a).sum()), int(np.isnan(b).sum())), ~np.isnan(a + b)
    if not both.any():
        return None
    a, b = a[both], b[both]
    differences = np.where(np.isclose(a, b, SAME_PERCENT / 100, 0), 0.0, a - b)
    if relative:  # Against nothing at all, as an empty route in OP collects, anything is 100% more.
        differences = 100 * differences / np.select([b != 0, a != 0], [b, a], 1.0)
    ahead = differences if block.references.problem.maximise else -differences
    t_test = wilcoxon = np.nan
    if len(a) > 1:
        error, mean = differences.std(ddof=1) / np.sqrt(len(a)), abs(differences.mean())
        t_test = 2 * stats.t.sf(mean / error, len(a) - 1) if error else float(mean == 0)
        wilcoxon = stats.wilcoxon(differences).pvalue if differences.any() else 1.0
    return Comparison(
        block.source,
        (one.name, other.name),
        (float(a.mean()), float(b.mean())),
        failed,
        float(differences.mean()),
        margin95(differences),
        wins=int((ahead > 0).sum()),
        ties=int((ahead == 0).sum()),
        losses=int((ahead < 0).sum()),
        t_test=float(t_test),
        wilcoxon=float(wilcoxon),
        seeds=(len(one.seeds), len(other.seeds)),
        relative=relative,
    )
