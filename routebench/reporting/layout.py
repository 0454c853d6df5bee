"""The paper's table as rows of text, ready for any markup: blocks by problem, columns by n."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan
from statistics import fmean
from typing import NamedTuple

from routebench.common.wording import duration
from routebench.problems import PROBLEMS
from routebench.problems.batch import SET_SIZE
from routebench.reporting import notes
from routebench.reporting.notes import grouped, title_of
from routebench.reporting.published import Published, counterpart, only_quoted
from routebench.reporting.summary import Cell

MISSING = "-"


class Entry(NamedTuple):
    text: str
    bold: bool = False


@dataclass
class Section:
    """A row is the solver's label, then an entry for each heading in each column."""

    title: str
    groups: list[list[list[Entry]]]


@dataclass
class Grid:
    columns: list[str]
    headings: list[str]
    sections: list[Section]
    notes: list[str]


class Shown(NamedTuple):
    """The gaps' 95% intervals, and the published objectives."""

    intervals: bool = False
    paper: bool = False


def lay_out(cells: Sequence[Cell], shown: Shown) -> list[Grid]:
    """For each kind of problem, one grid for generated sets and one for files."""
    kinds = grouped(cells, lambda c: (c.source.is_generated, PROBLEMS[c.source.problem].form))
    return [_Layout(part, shown).grid() for part in kinds.values()]


class _Layout:
    def __init__(self, cells: Sequence[Cell], shown: Shown) -> None:
        source = cells[0].source
        self.perfect = PROBLEMS[source.problem].perfect is not None and source.n is not None
        shown = shown._replace(paper=shown.paper and not self.perfect)
        self.cells, self.shown = cells, shown
        self.headings = ["Obj.", "Gap", "Opt.", "Time"] if self.perfect else ["Obj.", "Gap", "Time"]
        if shown.paper:
            self.headings += ["Paper", "Diff."]
        self.sizes = sorted({cell.source.n for cell in cells}, key=lambda n: n or 0)
        self.sources = grouped(cells, lambda cell: cell.source)
        self.counts = {s: max(c.instances for c in part) for s, part in self.sources.items()}
        self.machines = grouped(cells, lambda cell: cell.machines)

    def grid(self) -> Grid:
        sections = [
            Section(title, self._groups(cells))
            for title, cells in grouped(self.cells, lambda cell: title_of(cell.source)).items()
        ]
        columns = [f"n = {n}" if n else "all files" for n in self.sizes]
        return Grid(columns, self.headings, sections, self._notes())

    def _groups(self, cells: Sequence[Cell]) -> list[list[list[Entry]]]:
        groups = []
        for _, group in sorted(grouped(cells, lambda cell: cell.group).items()):
            columns = grouped(group, lambda cell: cell.source.n)
            best = {n: min(map(self._rank, column)) for n, column in columns.items()}
            rows = grouped(group, lambda cell: cell.method).values()
            groups.append([self._row(row, best) for row in sorted(rows, key=self._order)])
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
            gap = gap_text(cell, interval=self.shown.intervals)
            bold = self._rank(cell) == best[n] < inf
            row += [Entry(self._objective(cell), bold), Entry(gap, bold)]
            if self.perfect:
                row.append(Entry(f"{cell.figures.optimal_percent:.1f}%"))
            row.append(Entry(self._time(cell)))
            row += map(Entry, _beside_the_paper(cell) if self.shown.paper else ())
        return row

    def _order(self, row: Sequence[Cell]) -> tuple[float, int, str]:
        failures = sum(cell.failed for cell in row)
        return fmean(map(self._rank, row)), failures, row[0].method

    def _rank(self, cell: Cell) -> float:
        """A solver that failed or was skipped has had the easier instances, and ranks last."""
        skipped = not cell.source.is_generated and cell.instances < self.counts[cell.source]
        gap = cell.figures.gap_percent
        return inf if cell.failed or skipped or isnan(gap) else round(gap, 2)

    def _objective(self, cell: Cell) -> str:
        value, remarks = cell.figures.objective, []
        if cell.instances < self.counts[cell.source]:
            remarks.append(f"on {cell.instances:,}")
        if cell.failed:
            remarks.append(f"{cell.failed:,} failed")
        digits = "#.4g" if value < 0.1 else ".4f" if value <= 1 else ".3f" if value < 100 else ".1f"
        text = MISSING if isnan(value) else format(value, digits)
        return f"{text} ({', '.join(remarks)})" if remarks else text

    def _scale(self, cell: Cell) -> float:
        """Only a generated set's instances are alike enough to estimate the time of all."""
        return self.counts[cell.source] / cell.instances if cell.source.is_generated else 1

    def _time(self, cell: Cell) -> str:
        wall = duration(cell.figures.wall_seconds * self._scale(cell))
        words = [f"~{wall}" if self._scale(cell) > 1 and wall != "-" else wall]
        words.append(f"({duration(cell.figures.seconds_per_instance)})")
        if cell.overran:
            words.append("overran")
        if (place := list(self.machines).index(cell.machines) + 1) > 1:
            words.append(f"[{place}]")
        return " ".join(words)

    def _notes(self) -> list[str]:
        lines = [notes.gap_definition(self.cells)]
        if self.perfect:
            lines[0] += " Opt.: the share solved optimally."
        if self.shown.intervals:
            lines[0] += " In brackets: its 95% confidence interval."
        if self.shown.paper:
            lines.append(
                "Paper: the objective in Kool et al. (2019); q if they quote it from others, on "
                "other instances. Diff.: ours minus theirs; ~ if ours is for fewer instances, and "
                "was carried over to all 10,000 by its gap."
            )
        lines += [*notes.on_references(self.cells), *notes.on_rows(self.cells)]
        lines.append("Time: wall clock for all instances (solver time for one), without set-up.")
        if any(self._scale(cell) > 1 for cell in self.cells):
            lines[-1] += " ~ is scaled up from fewer instances."
        for place, machines in enumerate(self.machines, 1):
            mark = f"[{place}] " if place > 1 else ""
            how = "partly with" if len(machines) > 1 else "with"
            lines.append(f"{mark}Timed {how} {' and partly with '.join(machines)}.")
        return lines


def gap_text(cell: Cell, *, interval: bool) -> str:
    if isnan(gap := cell.figures.gap_percent):
        return MISSING
    text = f"{gap:.2f}%" if cell.beaten else f"{gap:z.2f}%"
    if interval and not isnan(margin := cell.figures.gap_ci95):
        text += f" [{gap - margin:z.2f}, {gap + margin:z.2f}]"
    return f"{text} ± {cell.gap_spread:.2f}" if cell.seeds > 1 else text


def _as_published(row: Published) -> str:
    return f"{row.objective:.2f} q" if row.quoted else f"{row.objective:.2f}"


def _beside_the_paper(cell: Cell) -> tuple[str, str]:
    if (theirs := counterpart(cell.source, cell.spec)) is None:
        return "", ""
    if isnan(cell.on_whole_set):
        return _as_published(theirs), MISSING
    difference = f"{cell.on_whole_set - theirs.objective:+z.2f}"
    return _as_published(theirs), f"~{difference}" if cell.instances < SET_SIZE else difference
