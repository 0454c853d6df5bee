"""Which cell goes where: sections by problem or set, columns by size or set, and rows by method."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby
from math import inf, isnan
from statistics import fmean
from typing import NamedTuple

from routebench.common.wording import duration
from routebench.datasets.catalogue import definitions
from routebench.problems import PROBLEMS
from routebench.problems.batch import SET_SIZE
from routebench.problems.variants import ALL_VARIANTS, VARIANTS
from routebench.reporting import notes
from routebench.reporting.grid import Entry, Grid, Group, Section
from routebench.reporting.notes import grouped, name_of, title_of
from routebench.reporting.published import Published, counterpart, later_gaps, only_quoted
from routebench.reporting.style import Style
from routebench.reporting.summary import Cell

MISSING = "-"
DAGGER = "†"

_HEADINGS = {"objective": "Obj.", "gap": "Gap", "optimal": "Opt.", "time": "Time"}


class _Place(NamedTuple):
    grid: Hashable
    section: str
    column: str


def lay_out(cells: Sequence[Cell], style: Style) -> list[Grid]:
    if style.specs:
        cells = [replace(cell, name=cell.solver, row_name=cell.method) for cell in cells]
    grids = grouped(cells, lambda cell: _place(cell).grid).values()
    return [
        _Layout(own, replace(style, by="instance")).by_instance()
        if own[0].is_one_instance
        else _Layout(own, style).grid()
        for own in grids
    ]


def _place(cell: Cell) -> _Place:
    source, form = cell.source, PROBLEMS[cell.source.problem].form
    if cell.part:
        return _Place((source, cell.set_title), cell.set_title or name_of(source), cell.part)
    named = definitions().get(source.variant)
    if cell.set_title and (source.problem in VARIANTS or (named and named.is_routefinder)):
        return _Place(ALL_VARIANTS, "VRP variants", cell.set_title)
    if cell.set_title or named:
        return _Place(source.problem, source.problem.upper(), cell.set_title or source.variant)
    if not source.is_generated:
        return _Place((False, form), title_of(source), "all files")
    capacity = re.search(r",?capacity=(\d+)", source.variant)
    rest = replace(
        source, variant=source.variant.replace(capacity[0], "") if capacity else source.variant
    )
    column = f"n = {source.n}, capacity {capacity[1]}" if capacity else f"n = {source.n}"
    return _Place((True, form), title_of(rest), column)


class _Layout:
    def __init__(self, cells: Sequence[Cell], style: Style) -> None:
        source = cells[0].source
        self.perfect = PROBLEMS[source.problem].perfect is not None and source.n is not None
        self.cells, self.style = cells, replace(style, paper=style.paper and not self.perfect)
        self.figures = list(style.columns)
        if self.perfect and "gap" in self.figures:
            self.figures.insert(self.figures.index("gap") + 1, "optimal")
        self.headings = [_HEADINGS[name] for name in self.figures]
        self.headings += ["Paper", "Diff."] if self.style.paper else []
        self.columns = list(dict.fromkeys(_place(cell).column for cell in cells))
        if not cells[0].part and not cells[0].set_title:
            self.columns.sort(key=lambda text: [int(n) for n in re.findall(r"\d+", text)])
        self.sets = grouped(cells, lambda cell: (cell.source, cell.set_title, cell.part))
        self.counts = {key: max(c.instances for c in own) for key, own in self.sets.items()}
        self.machines = grouped(cells, lambda cell: cell.machines)

    def grid(self) -> Grid:
        sections = [
            Section(title, self._groups(cells))
            for title, cells in grouped(self.cells, lambda cell: _place(cell).section).items()
        ]
        return Grid(self.columns, self.headings, sections, self._notes())

    def by_instance(self) -> Grid:
        ordered = sorted(self.cells, key=lambda cell: cell.order or 0)
        methods, rows = list(dict.fromkeys(cell.row_name for cell in ordered)), []
        for (*_, name), own in self.sets.items():
            cells = {cell.row_name: cell for cell in own}
            entries = (entry for method in methods for entry in self._entries(cells.get(method)))
            rows.append([Entry(name), *entries])
        title = self.cells[0].set_title or name_of(self.cells[0].source)
        remarks = ["Gap: to the instance's reference. Time: the solver's, without set-up."]
        remarks = [*remarks, *self._on_machines()] if self.style.notes else []
        return Grid(
            methods, self.headings, [Section(title, [Group("", rows)])], remarks, "Instance"
        )

    def _groups(self, cells: Sequence[Cell]) -> list[Group]:
        """Rows in the order that was given, or else by kind of solver and from best to worst."""
        rows = sorted(grouped(cells, lambda cell: cell.row_name).values(), key=self._order)
        groups = [
            Group(heading, list(map(self._row, own)))
            for (heading, _), own in groupby(rows, lambda row: _group_of(row[0]))
        ]
        return groups + (self._quoted(cells) if self.style.paper else [])

    def _quoted(self, cells: Sequence[Cell]) -> list[Group]:
        """A last group, if there is any, with nothing but the paper's figures."""
        figures: dict[str, dict[str, str]] = defaultdict(dict)
        for cell in cells:
            for row in only_quoted(cell.source):
                figures[f"{row.method}, quoted"][_place(cell).column] = _as_published(row)
            for method, gap in later_gaps(cell.source).items():
                figures[f"{method}, quoted"][_place(cell).column] = f"{gap:.2f}% q"
        blank = [""] * len(self.figures)
        rows = [
            [
                method,
                *(text for column in self.columns for text in (*blank, own.get(column, ""), "")),
            ]
            for method, own in figures.items()
        ]
        return [Group("", [list(map(Entry, row)) for row in rows])] if rows else []

    def _row(self, cells: Sequence[Cell]) -> list[Entry]:
        names, placed = {cell.name for cell in cells}, {_place(cell).column: cell for cell in cells}
        entries = (entry for column in self.columns for entry in self._entries(placed.get(column)))
        return [Entry(names.pop() if len(names) == 1 else cells[0].row_name), *entries]

    def _entries(self, cell: Cell | None) -> list[Entry]:
        if cell is None:
            return [Entry("")] * len(self.headings)
        bold, gap = self._is_bold(cell), gap_entry(cell, interval=self.style.intervals)
        entries = {
            "objective": self._objective(cell)._replace(bold=bold),
            "gap": gap._replace(bold=bold),
            "optimal": Entry(f"{cell.figures.optimal_percent:.1f}%"),
            "time": self._time(cell),
        }
        # A row on fewer instances says so, and a dagger shows, whichever columns are left out.
        first, marked = self.figures[0], "gap" if "gap" in self.figures else self.figures[0]
        if remark := self._shortfall(cell):
            entries[first] = entries[first]._replace(
                remark=f"{entries[first].remark} {remark}".strip()
            )
        if cell.is_significant:
            entries[marked] = entries[marked]._replace(text=entries[marked].text + DAGGER)
        paper = _beside_the_paper(cell) if self.style.paper else ()
        return [*(entries[name] for name in self.figures), *map(Entry, paper)]

    def _is_bold(self, cell: Cell) -> bool:
        rivals, choice = self.sets[cell.source, cell.set_title, cell.part], self.style.bold
        if choice != "best" and (choice != "group" or self.style.by != "instance"):
            rivals = [other for other in rivals if _group_of(other) == _group_of(cell)]
        competes = choice == cell.heading or (choice in ("group", "best") and len(rivals) > 1)
        return competes and self._rank(cell) == min(map(self._rank, rivals)) < inf

    def _order(self, row: Sequence[Cell]) -> tuple[float, int, float, int, str]:
        first, failures = row[0], sum(cell.failed for cell in row)
        given = inf if first.order is None else first.order
        return given, first.group, fmean(map(self._rank, row)), failures, first.method

    def _count(self, cell: Cell) -> int:
        return self.counts[cell.source, cell.set_title, cell.part]

    def _rank(self, cell: Cell) -> float:
        """A solver that failed or was skipped has had the easier instances, and ranks last."""
        skipped = not cell.source.is_generated and cell.instances < self._count(cell)
        gap = cell.figures.gap_percent
        return inf if cell.failed or skipped or isnan(gap) else round(gap, 2)

    def _objective(self, cell: Cell) -> Entry:
        value = cell.figures.objective
        digits = "#.4g" if value < 0.1 else ".4f" if value <= 1 else ".3f" if value < 100 else ".1f"
        is_whole = value >= 10_000 or (
            value >= 100 and self.style.by == "instance" and value.is_integer()
        )
        return Entry(MISSING if isnan(value) else format(value, ".0f" if is_whole else digits))

    def _shortfall(self, cell: Cell) -> str:
        remarks = [f"on {cell.instances:,}"] if cell.instances < self._count(cell) else []
        remarks += [f"{cell.failed:,} failed"] if cell.failed else []
        return f"({', '.join(remarks)})" if remarks else ""

    def _scale(self, cell: Cell) -> float:
        """Only a generated set's instances are alike enough to estimate the time of all."""
        return self._count(cell) / cell.instances if cell.source.is_generated else 1

    def _time(self, cell: Cell) -> Entry:
        wall, each = (
            duration(cell.figures.wall_seconds * self._scale(cell)),
            duration(cell.figures.seconds_per_instance),
        )
        wall = f"~{wall}" if self._scale(cell) > 1 and wall != MISSING else wall
        choice = "each" if self.style.by == "instance" else self.style.time or "both"
        remarks = [f"({each})"] if choice == "both" else []
        remarks += ["overran"] if cell.overran else []
        if (place := list(self.machines).index(cell.machines) + 1) > 1:
            remarks.append(f"[{place}]")
        return Entry(each if choice == "each" else wall, remark=" ".join(remarks))

    def _notes(self) -> list[str]:
        lines = [notes.gap_definition(self.cells)]
        if self.perfect:
            lines[0] += " Opt.: the share solved optimally."
        if self.style.intervals:
            lines[0] += " In brackets: its 95% confidence interval."
        if self.style.against is not None:
            lines.append(
                f"{DAGGER}: differs from {self.style.against} by a paired t-test on the instances, "
                "at 5% with Holm's correction for all the table's comparisons."
            )
        if self.style.paper:
            lines.append(
                "Paper: the objective in Kool et al. (2019); q if they quote it from others, on "
                "other instances. Diff.: ours minus theirs; ~ if ours is for fewer instances, and "
                "was carried over to all 10,000 by its gap."
            )
        if self.style.paper and any(later_gaps(cell.source) for cell in self.cells):
            lines.append(
                "POMO, LEHD and BQ: the gap that Luo et al. (2023) or Drakulic et al. (2023) "
                "publish, on their own instances at n = 100, and on CVRP to LKH-3."
            )
        wholes = [cell for cell in self.cells if cell.part == "all"] or self.cells
        lines += [*notes.on_references(wholes), *notes.on_rows(wholes)]
        if "time" in self.figures:
            total, each = "wall clock for all instances", "solver time for one"
            what = {"total": total, "each": f"{each} instance"}.get(
                self.style.time or "", f"{total} ({each})"
            )
            lines.append(f"Time: {what}, without set-up.")
            if self.style.time != "each" and any(self._scale(cell) > 1 for cell in self.cells):
                lines[-1] += " ~ is scaled up from fewer instances."
            lines += self._on_machines()
        return lines if self.style.notes else []

    def _on_machines(self) -> list[str]:
        lines = []
        for place, machines in enumerate(self.machines, 1):
            mark = f"[{place}] " if place > 1 else ""
            how = "partly with" if len(machines) > 1 else "with"
            lines.append(f"{mark}Timed {how} {' and partly with '.join(machines)}.")
        return lines


def _group_of(cell: Cell) -> tuple[str, int]:
    return (cell.heading or "", 0) if cell.heading is not None else ("", cell.group)


def gap_entry(cell: Cell, *, interval: bool) -> Entry:
    if isnan(gap := cell.figures.gap_percent):
        return Entry(MISSING)
    remarks = []
    if interval and not isnan(margin := cell.figures.gap_ci95):
        remarks.append(f"[{gap - margin:z.2f}, {gap + margin:z.2f}]")
    if cell.seeds > 1 and not isnan(cell.gap_spread):
        remarks.append(f"± {cell.gap_spread:.2f}")
    return Entry(f"{gap:.2f}%" if cell.beaten else f"{gap:z.2f}%", remark=" ".join(remarks))


def _as_published(row: Published) -> str:
    return f"{row.objective:.2f} q" if row.quoted else f"{row.objective:.2f}"


def _beside_the_paper(cell: Cell) -> tuple[str, str]:
    if (theirs := counterpart(cell.source, cell.spec)) is None:
        return "", ""
    if isnan(cell.on_whole_set):
        return _as_published(theirs), MISSING
    difference = f"{cell.on_whole_set - theirs.objective:+z.2f}"
    return _as_published(theirs), f"~{difference}" if cell.instances < SET_SIZE else difference
