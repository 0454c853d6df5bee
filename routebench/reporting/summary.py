"""The figures of the table: one cell for each solver on each set."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.datasets.dataset import Source
from routebench.problems.batch import SET_SIZE
from routebench.reporting import references
from routebench.reporting.references import Reference, find_reference
from routebench.reporting.selection import by_source
from routebench.store import Header, Results

COLUMNS = (*references.COLUMNS, "seconds", "wall_seconds", "machine")

# Closer than this, two objectives differ by rounding alone.
SAME_PERCENT = 1e-4

# Results, and their rows' places among the set's instances.
_Placed = tuple[Results, NDArray[np.intp]]


class Figures(NamedTuple):
    objective: float
    gap_percent: float
    gap_ci95: float
    mean_instance_gap_percent: float
    wall_seconds: float
    seconds_per_instance: float
    # Of all instances, failed ones too. NaN unless the references are proven.
    optimal_percent: float


@dataclass(frozen=True)
class Cell:
    """`figures` are means over the solver's seeds, and the counts are those of one seed's run.

    `failed` and `beaten` are totals over all seeds.
    """

    source: Source
    solver: str
    method: str
    # The label of each seed's run.
    runs: tuple[str, ...]
    group: int
    figures: Figures
    instances: int
    # Those with a reference that all rows are held against, and those of them that were solved.
    comparable: int
    compared: int
    failed: int
    beaten: int
    seeds: int
    gap_spread: float
    reference: str
    machines: tuple[str, ...]
    # The objective on all instances of a test set, or what the gap suggests that it would be.
    on_whole_set: float
    shipped: bool


def summarise(
    found: Iterable[Results], shown: Callable[[Header], bool] = lambda _: True
) -> list[Cell]:
    """Solvers that are not `shown` still count towards the reference."""
    cells = []
    for runs in by_source(found).values():
        reference = find_reference(runs)
        by_method = defaultdict(list)
        for results, places in zip(runs, reference.places, strict=True):
            if shown(results.header):
                by_method[results.header.method].append((results, places))
        for method, seeds in by_method.items():
            cells += _cells(method, seeds, reference)
    return cells


def _cells(method: str, seeds: Sequence[_Placed], reference: Reference) -> list[Cell]:
    """Seeds are pooled only on the very same instances, or their spread would be the instances'."""
    tried = np.bincount(np.concatenate([places for _, places in seeds]))
    if (tried % len(seeds) == 0).all():
        return [_cell(method, seeds, reference)]
    return [_cell(seed[0].header.solver, [seed], reference) for seed in seeds]


def _cell(method: str, seeds: Sequence[_Placed], reference: Reference) -> Cell:
    figures, compared, beaten = zip(*(_measure(*seed, reference) for seed in seeds), strict=True)
    header, gaps = seeds[0][0].header, [f.gap_percent for f in figures]
    machines = {m for results, _ in seeds for m in results.rows["machine"].unique().to_pylist()}
    means, count = Figures(*np.mean(figures, axis=0).tolist()), len(seeds[0][0])
    sign = -1 if reference.problem.maximise else 1
    projected = reference.whole_mean * (1 + sign * means.gap_percent / 100)
    return Cell(
        source=header.source,
        solver=header.solver if len(seeds) == 1 else method,
        method=method,
        runs=tuple(results.header.solver for results, _ in seeds),
        group=header.group,
        figures=means,
        instances=count,
        comparable=int(reference.compared[seeds[0][1]].sum()),
        compared=min(compared),
        failed=sum(int((~results.good).sum()) for results, _ in seeds),
        beaten=sum(beaten),
        seeds=len(seeds),
        gap_spread=float(np.std(gaps, ddof=1)) if len(seeds) > 1 else np.nan,
        reference=reference.kind,
        machines=tuple(sorted(machines)),
        on_whole_set=means.objective if count == SET_SIZE else projected,
        shipped=reference.shipped,
    )


def _measure(
    results: Results, places: NDArray[np.intp], reference: Reference
) -> tuple[Figures, int, int]:
    objective, good = results["objective"], results.good
    counted = good & reference.compared[places]
    ours, theirs = objective[counted], reference.values[places[counted]]
    gaps, margin = reference.problem.gap(ours, theirs), np.nan
    gap = float(reference.problem.gap(_mean(ours), _mean(theirs)))
    if len(ours) > 1 and theirs.any():  # The standard error of a ratio, by the delta method.
        residuals = ours - theirs * (ours.sum() / theirs.sum())
        margin = 100 * margin95(residuals) / theirs.mean()
    times = results["wall_seconds"].sum(), results["seconds"].mean()
    solved = 100 * (gaps < SAME_PERCENT).sum() / len(results) if reference.optimal else np.nan
    figures = Figures(_mean(objective[good]), gap, margin, _mean(gaps), *times, solved)
    return figures, len(ours), int((gaps < -SAME_PERCENT).sum())


def margin95(values: NDArray[np.float64]) -> float:
    """Half the width of the 95% confidence interval of their mean."""
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))


def _mean(values: NDArray[np.float64]) -> float:
    return float(values.mean()) if len(values) else np.nan
