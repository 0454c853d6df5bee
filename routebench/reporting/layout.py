"""The paper's table as rows of text, ready for any markup: blocks by problem, columns by n."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf, isnan
from statistics import fmean
from typing import NamedTuple, TypeVar

from routebench.common.defaults import TEST_SEED
from routebench.common.durations import duration
from routebench.datasets.dataset import Source
from routebench.problems import PROBLEMS
from routebench.problems.batch import SET_SIZE
from routebench.reporting.published import Published, counterpart, only_quoted
from routebench.reporting.summary import Cell

Key = TypeVar("Key")

MISSING = "-"


class Entry(NamedTuple):
    text: str
    bold: bool = False


@dataclass
class Block:
    """A row is the solver's label, then an entry for each heading in each column."""

    title: str
    groups: list[list[list[Entry]]]


@dataclass
class Grid:
    columns: list[str]
    headings: tuple[str, ...]
    blocks: list[Block]
    notes: list[str]


class Shown(NamedTuple):
    """The gaps as means of the instances' own; their 95% intervals; the published objectives."""

    instance_gaps: bool = False
    intervals: bool = False
    paper: bool = False


def lay_out(cells: Sequence[Cell], shown: Shown) -> list[Grid]:
    """For each kind of problem, one grid for generated sets and one for files."""
    kinds = _grouped(cells, lambda c: (c.source.n is None, PROBLEMS[c.source.problem].form))
    return [_Layout(part, shown).grid() for part in kinds.values()]


class _Layout:
    def __init__(self, cells: Sequence[Cell], shown: Shown) -> None:
        source = cells[0].source
        self.perfect = PROBLEMS[source.problem].perfect is not None and source.n is not None
        shown = shown._replace(paper=shown.paper and not self.perfect)
        self.cells, self.shown = cells, shown
        self.headings = ("Obj.", "Gap", *["Opt."] * self.perfect, "Time")
        self.headings += ("Paper", "Diff.") * shown.paper
        self.sizes = sorted({cell.source.n for cell in cells}, key=lambda n: n or 0)
        self.sources = _grouped(cells, lambda cell: cell.source)
        self.counts = {s: max(c.instances for c in part) for s, part in self.sources.items()}
        self.machines = _grouped(cells, lambda cell: cell.machines)

    def grid(self) -> Grid:
        blocks = [
            Block(title, self._groups(cells))
            for title, cells in _grouped(self.cells, lambda cell: _title(cell.source)).items()
        ]
        columns = [f"n = {n}" if n else "all files" for n in self.sizes]
        return Grid(columns, self.headings, blocks, self._notes())

    def _groups(self, cells: Sequence[Cell]) -> list[list[list[Entry]]]:
        groups = []
        for _, group in sorted(_grouped(cells, lambda cell: cell.group).items()):
            columns = _grouped(group, lambda cell: cell.source.n)
            best = {n: min(map(self._rank, column)) for n, column in columns.items()}
            rows = _grouped(group, lambda cell: cell.method).values()
            ranked = sorted(rows, key=lambda row: (fmean(map(self._rank, row)), row[0].method))
            groups.append([self._row(row, best) for row in ranked])
        return groups + (self._quoted(cells) if self.shown.paper else [])

    def _quoted(self, cells: Sequence[Cell]) -> list[list[list[Entry]]]:
        """A last group, if there is any, with nothing but the paper's figures."""
        figures: dict[str, dict[int | None, str]] = defaultdict(dict)
        for source in dict.fromkeys(cell.source for cell in cells):
            for row in only_quoted(source):
                figures[f"{row.method}, quoted"][source.n] = _as_published(row)
        rows = [
            [method, *(text for n in self.sizes for text in ("", "", "", by_n.get(n, ""), ""))]
            for method, by_n in figures.items()
        ]
        return [[list(map(Entry, row)) for row in rows]] if rows else []

    def _row(self, cells: Sequence[Cell], best: dict[int | None, float]) -> list[Entry]:
        labels, by_size = {cell.solver for cell in cells}, {cell.source.n: cell for cell in cells}
        row = [Entry(labels.pop() if len(labels) == 1 else cells[0].method)]
        for n in self.sizes:
            if (cell := by_size.get(n)) is None:
                row += [Entry("")] * len(self.headings)
                continue
            bold = self._rank(cell) == best[n] < inf
            row += [Entry(self._objective(cell), bold), Entry(self._gap_text(cell), bold)]
            row += [Entry(f"{cell.figures.optimal_percent:.1f}%")] * self.perfect
            row.append(Entry(self._time(cell)))
            row += map(Entry, _beside_the_paper(cell) if self.shown.paper else ())
        return row

    def _gap(self, cell: Cell) -> float:
        figures = cell.figures
        return (
            figures.mean_instance_gap_percent if self.shown.instance_gaps else figures.gap_percent
        )

    def _rank(self, cell: Cell) -> float:
        """A solver that failed on some instances has had the easier ones, and ranks last."""
        return inf if cell.failed or isnan(self._gap(cell)) else round(self._gap(cell), 2)

    def _objective(self, cell: Cell) -> str:
        value, remarks = cell.figures.objective, []
        if cell.instances < self.counts[cell.source]:
            remarks.append(f"on {cell.instances:,}")
        if cell.failed:
            remarks.append(f"{cell.failed:,} failed")
        digits = "#.4g" if value < 0.1 else ".4f" if value <= 1 else ".3f" if value < 100 else ".1f"
        text = MISSING if isnan(value) else format(value, digits)
        return f"{text} ({', '.join(remarks)})" if remarks else text

    def _gap_text(self, cell: Cell) -> str:
        if isnan(gap := self._gap(cell)):
            return MISSING
        text = f"{gap:.2f}%" if cell.beaten else f"{gap:z.2f}%"
        if self.shown.intervals and not isnan(margin := cell.figures.gap_ci95):
            centre = cell.figures.gap_percent
            text += f" [{centre - margin:z.2f}, {centre + margin:z.2f}]"
        return f"{text} ± {cell.gap_spread:.2f}" if cell.seeds > 1 else text

    def _time(self, cell: Cell) -> str:
        scale = self.counts[cell.source] / cell.instances
        wall = "~" * (scale > 1) + duration(cell.figures.wall_seconds * scale)
        place = list(self.machines).index(cell.machines) + 1
        mark = f" [{place}]" if place > 1 else ""
        return f"{wall} ({duration(cell.figures.seconds_per_instance)}){mark}"

    def _notes(self) -> list[str]:
        measure = (
            "the mean of the instances' gaps to their references"
            if self.shown.instance_gaps
            else "mean objective against mean reference, on the same instances"
        )
        notes = [f"Gap: {measure}."]
        if seeds := sorted({str(cell.seeds) for cell in self.cells if cell.seeds > 1}):
            notes[0] += f" ± is the standard deviation over {' or '.join(seeds)} solver seeds."
        if self.perfect:
            notes[0] += " Opt.: the share solved optimally."
        if self.shown.intervals:
            notes[0] += " In brackets: the 95% confidence interval of the ratio of means."
        if self.shown.paper:
            notes.append(
                "Paper: the objective in Kool et al. (2019); q if they quote it from others, on "
                "other instances. Diff.: ours minus theirs; ~ if ours is for fewer instances, and "
                "was carried over to all 10,000 by its gap."
            )
        about = _grouped(self.cells, lambda cell: self._about(cell.source))
        for text, cells in about.items():
            names = dict.fromkeys(name_of(cell.source) for cell in cells)
            notes.append(f"{'All' if len(about) == 1 else ', '.join(names)}: {text}.")
        beating = (c for c in self.cells if c.beaten and not PROBLEMS[c.source.problem].stochastic)
        for solver, cells in _grouped(beating, lambda cell: cell.solver).items():
            where = ", ".join(f"{cell.beaten:,} of {name_of(cell.source)}" for cell in cells)
            hint = "; `routebench references --merge` takes them in" * cells[0].shipped
            notes.append(f"{solver} beats the reference on {where}{hint}.")
        notes.append("Time: wall clock for all instances (solver time for one), without set-up.")
        if any(cell.instances < self.counts[cell.source] for cell in self.cells):
            notes[-1] += " ~ is scaled up from fewer instances."
        for place, machines in enumerate(self.machines, 1):
            where = " and partly with ".join(machines)
            mark = f"[{place}] " if place > 1 else ""
            notes.append(f"{mark}Timed {'partly ' * (len(machines) > 1)}with {where}.")
        return notes

    def _about(self, source: Source) -> str:
        cells, count = self.sources[source], self.counts[source]
        compared = max(cell.comparable for cell in cells)
        which = "that have one" if cells[0].shipped else "that all rows share"
        common = f", on the {compared:,} {which}" if 0 < compared < count else ""
        return f"{count:,} instance{'s' * (count > 1)}; reference: {cells[0].reference}{common}"


def _as_published(row: Published) -> str:
    return f"{row.objective:.2f}{' q' * row.quoted}"


def _beside_the_paper(cell: Cell) -> tuple[str, str]:
    if (theirs := counterpart(cell.source, cell.method)) is None:
        return "", ""
    difference = f"{'~' * (cell.instances < SET_SIZE)}{cell.on_whole_set - theirs.objective:+z.2f}"
    return _as_published(theirs), MISSING if isnan(cell.on_whole_set) else difference


def _title(source: Source) -> str:
    seed = "" if source.seed in (None, TEST_SEED) else f"seed={source.seed}"
    return " ".join(filter(None, (source.problem.upper(), source.variant, seed)))


def name_of(source: Source) -> str:
    return _title(source) + (f" n={source.n}" if source.n else "")


def _grouped(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)
