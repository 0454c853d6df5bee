"""The figures of the table: one cell for each method on each set."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.values import PER_NODE
from routebench.datasets.dataset import Source
from routebench.problems import Batch
from routebench.problems.batch import SET_SIZE
from routebench.reporting.names import family_of, paper_name
from routebench.reporting.references import Kind, References
from routebench.reporting.rows import Row
from routebench.reporting.view import Block
from routebench.store import Results

COLUMNS = ("seconds", "wall_seconds", "machine")

# Closer than this, two objectives differ by rounding alone.
SAME_PERCENT = 1e-4
# A solve may pass its `time` by this share. Beyond it, a row's mean and a single solve get some
# seconds more, since the machine may hold up one solve.
_OVERRUN_SHARE, _MEAN_OVERRUN_SECONDS, _SINGLE_OVERRUN_SECONDS = 0.1, 0.005, 0.05


class Figures(NamedTuple):
    """`gap_percent` and its interval are of the kind that is shown. Both kinds follow."""

    objective: float
    gap_percent: float
    gap_ci95: float
    mean_instance_gap_percent: float
    wall_seconds: float
    seconds_per_instance: float
    # Of all instances, failed ones too. NaN unless the references are proven.
    optimal_percent: float
    ratio_of_means_gap_percent: float
    # Where only some solved instances have a reference, the row has no gap. This is on those.
    partial_gap_percent: float


class AgainstPublished(NamedTuple):
    """Where our references are better than those that papers take their gaps to."""

    origin: str
    published_mean: float
    reference_mean: float
    gap_percent: float


@dataclass(frozen=True)
class Cell:
    """`figures` are means over the solver's seeds, and `instances` are those of one seed.

    `failed`, `beaten`, `false_proofs` and `overran` are totals over all seeds.
    """

    source: Source
    # The row's label, with the seed if there is just one; the same without; and the bare SPEC.
    solver: str
    method: str
    spec: str
    # What people are shown in place of the first two, and the name of all its budgets.
    name: str
    row_name: str
    family: str
    # The label of each seed's run.
    runs: tuple[str, ...]
    group: int
    figures: Figures
    instance_gaps: bool
    instances: int
    # The solved instances that have a reference.
    compared: int
    failed: int
    beaten: int
    false_proofs: int
    overran: int
    longest_seconds: float
    seeds: int
    gap_spread: float
    reference: str
    mixes_references: bool
    machines: tuple[str, ...]
    # How many instances had each choice that the solver made for them.
    settled: dict[str, int]
    revision: str
    # The objective on all instances of a test set, or what the gap suggests that it would be.
    on_whole_set: float
    shipped: bool
    against_published: AgainstPublished | None
    # As in its row and its block.
    order: int | None
    heading: str | None
    set_title: str
    part: str
    is_one_instance: bool
    # Of its difference from a chosen row.
    p_value: float = np.nan
    is_significant: bool = False


def summarise(blocks: Iterable[Block], instance_gaps: bool | None = None) -> list[Cell]:
    """Unless `instance_gaps` says otherwise, only sets of files take the mean of their gaps."""
    return [
        _cell(block, part, uses_instance_gaps(block.source, instance_gaps))
        for block in blocks
        for row in block.rows
        for part in poolable(row)
    ]


def uses_instance_gaps(source: Source, chosen: bool | None) -> bool:
    return not source.is_generated if chosen is None else chosen


def margin95(values: Floats) -> float:
    """Half the width of the 95% confidence interval of their mean."""
    if len(values) < 2 or not np.isfinite(values).all():
        return np.nan
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))


def poolable(row: Row) -> list[Row]:
    """Seeds are pooled only on the very same instances, or their spread would be the instances'."""
    tried = np.bincount(np.concatenate([seed.results["position"] for seed in row.seeds]))
    if (tried % len(row.seeds) == 0).all():
        return [row]
    return [
        replace(
            row, label=seed.label, seeds=[seed], title=row.title and f"{row.title} [{seed.label}]"
        )
        for seed in row.seeds
    ]


def _cell(block: Block, row: Row, instance_gaps: bool) -> Cell:
    references, seeds = block.references, [seed.results for seed in row.seeds]
    figures, compared, beaten = zip(
        *(_measure(results, references, instance_gaps) for results in seeds), strict=True
    )
    means, first = Figures(*np.mean(figures, axis=0).tolist()), seeds[0]
    sign = -1 if references.problem.maximise else 1
    projected = references.whole_mean * (1 + sign * means.ratio_of_means_gap_percent / 100)
    solved = first["position"][first.good] if first.good.any() else first["position"]
    machines = {name for results in seeds for name in results.rows["machine"].unique().to_pylist()}
    settled = first.rows["settled"].value_counts().to_pylist()
    return Cell(
        source=block.source,
        solver=row.name,
        method=row.label,
        spec=row.method.spec,
        name=row.title or paper_name(row.name),
        row_name=row.title or paper_name(row.label),
        family=row.family or row.title or family_of(row.label),
        runs=tuple(seed.label for seed in row.seeds),
        group=row.header.group,
        figures=means,
        instance_gaps=instance_gaps,
        instances=len(first),
        compared=min(compared),
        failed=sum(int((~results.good).sum()) for results in seeds),
        beaten=sum(beaten),
        false_proofs=sum(int(references.false_proofs(results).sum()) for results in seeds),
        overran=sum(map(_overruns, seeds)),
        longest_seconds=max(float(results["seconds"].max()) for results in seeds),
        seeds=len(seeds),
        gap_spread=float(np.std([f.gap_percent for f in figures], ddof=1)) if seeds[1:] else np.nan,
        reference=references.describe(solved),
        mixes_references=bool(np.ptp(references.kinds[solved])),
        machines=tuple(sorted(machines)),
        settled={each["values"]: each["counts"] for each in settled if each["values"]},
        revision=row.revision,
        on_whole_set=means.objective if len(first) == SET_SIZE else projected,
        shipped=references.are_shipped,
        against_published=_against_published(block, seeds, instance_gaps),
        order=row.order,
        heading=row.heading,
        set_title=block.title,
        part=block.part,
        is_one_instance=block.by == "instance",
    )


def _against_published(
    block: Block, seeds: list[Results], instance_gaps: bool
) -> AgainstPublished | None:
    known = block.set.known
    if known is None or not (known.published > known.values * (1 + SAME_PERCENT / 100)).any():
        return None
    objective, at = (
        np.concatenate([r[k][r.good] for r in seeds]) for k in ("objective", "position")
    )
    published, problem = known.published[at], block.references.problem
    if not len(at) or np.isnan(published).any():
        return None
    gap = _ratio_of_means(problem, objective, published)
    gap = _mean(problem.gap(objective, published)) if instance_gaps else gap
    means = _mean(published), _mean(block.references.values[at])
    return AgainstPublished(known.published_as, *means, gap)


def _measure(
    results: Results, references: References, instance_gaps: bool
) -> tuple[Figures, int, int]:
    """The figures, and how many instances were compared with a reference and beat it."""
    solved = results.where(results.good)
    objective, at = solved["objective"], solved["position"]
    ours, theirs = objective, references.values[at]
    if not (has_one := ~np.isnan(theirs)).all():
        ours, theirs = ours[has_one], theirs[has_one]
    gaps = references.problem.gap(ours, theirs)
    of_instances, of_means = _mean(gaps), _ratio_of_means(references.problem, ours, theirs)
    shown, partial = of_instances if instance_gaps else of_means, np.nan
    margin = margin95(gaps) if instance_gaps else _margin_of_ratio(ours, theirs)
    if len(ours) < len(objective):  # A gap is on the instances of the objective, or there is none.
        partial, shown, margin, of_instances, of_means = shown, *[np.nan] * 4
    all_proven = len(at) and (references.kinds[at] == Kind.OPTIMAL).all()
    figures = Figures(
        objective=_mean(objective),
        gap_percent=shown,
        gap_ci95=margin,
        mean_instance_gap_percent=of_instances,
        wall_seconds=results["wall_seconds"].sum(),
        seconds_per_instance=(solved if len(solved) else results)["seconds"].mean(),
        optimal_percent=100 * (gaps < SAME_PERCENT).sum() / len(results) if all_proven else np.nan,
        ratio_of_means_gap_percent=of_means,
        partial_gap_percent=partial,
    )
    return figures, len(ours), int((gaps < -SAME_PERCENT).sum())


def _ratio_of_means(problem: type[Batch], ours: Floats, theirs: Floats) -> float:
    return float(problem.gap(_mean(ours), _mean(theirs)))


def _margin_of_ratio(ours: Floats, theirs: Floats) -> float:
    """By the delta method."""
    if not theirs.any():
        return np.nan
    return float(100 * margin95(ours - theirs * (ours.sum() / theirs.sum())) / theirs.mean())


def _overruns(results: Results) -> int:
    budget, seconds = results.header.parameters.get("time"), results["seconds"]
    if isinstance(budget, str) and (found := PER_NODE.fullmatch(budget)):
        budget = float(found[1]) * results["n"]
    elif not isinstance(budget, int | float) or not budget > 0:
        return 0
    allowed = budget * (1 + _OVERRUN_SHARE)
    is_habit = (seconds - allowed).mean() > _MEAN_OVERRUN_SECONDS
    slack = _MEAN_OVERRUN_SECONDS if is_habit else _SINGLE_OVERRUN_SECONDS
    return int((seconds > allowed + slack).sum())


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else np.nan
