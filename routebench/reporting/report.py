"""The report: one HTML file that needs nothing else."""

import io
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isnan

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib import rc_context
from matplotlib.figure import Figure

from routebench import __version__
from routebench.common.wording import duration
from routebench.reporting import frames, notes, plots, summary
from routebench.reporting.arranging import pooled, split
from routebench.reporting.examples import examples
from routebench.reporting.layout import gap_entry
from routebench.reporting.summary import Cell
from routebench.reporting.view import Block

COLUMNS = (*summary.COLUMNS, *frames.COLUMNS, *frames.SOLUTION_COLUMNS)

_SIZE_RANGES = 5


@dataclass(frozen=True)
class Section:
    """One set, or one problem over its sizes. `figures` are keyed by their captions."""

    title: str
    figures: dict[str, Figure]
    cells: list[Cell] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    integrals: dict[str, float] = field(default_factory=dict)

    def file_names(self) -> Iterator[tuple[str, Figure]]:
        for caption, figure in self.figures.items():
            words = f"{self.title} {caption}".lower().replace("n=", "")
            yield re.sub(r"[^a-z0-9]+", "-", words).strip("-")[:150], figure


def sections(blocks: Sequence[Block], instance_gaps: bool | None) -> Iterator[Section]:
    blocks = list(map(pooled, blocks))
    by_block = [summary.summarise([block], instance_gaps) for block in blocks]
    looks = plots.Looks([cell for cells in by_block for cell in cells])
    yield from _over_sizes(blocks, by_block, looks)
    for block, cells in zip(blocks, by_block, strict=True):
        rows = frames.instance_frame([block])
        cells.sort(key=lambda c: (bool(c.failed), isnan(g := c.figures.gap_percent), g))
        figures = dict(_figures(block, cells, rows, looks))
        if len(sizes := np.unique(rows["n"])) > 1:
            edges = np.unique(np.quantile(sizes, np.linspace(0, 1, _SIZE_RANGES + 1)).astype(int))
            by = "n" if len(sizes) <= _SIZE_RANGES else f"n={','.join(map(str, edges))}"
            parts = [part for part in split(block, by) if part.part != "all"]
            points = [(_size(p), c) for p in parts for c in summary.summarise([p], instance_gaps)]
            figures["Gap against n"] = plots.gap_against_size(points, looks)
        remarks = [
            notes.gap_definition(cells),
            *notes.on_references(cells),
            *notes.on_rows(cells),
            *notes.on_what_is_left_out([block]),
        ]
        drawn = {caption: made for caption, made in figures.items() if made}
        yield Section(
            block.title or notes.name_of(block.source),
            drawn,
            cells,
            remarks,
            plots.primal_integrals(rows, cells),
        )


def as_html(parts: Sequence[Section], tables: str = "") -> str:
    """`tables` is HTML to come first."""
    pages = Environment(loader=PackageLoader("routebench.reporting", "."), autoescape=True)
    pages.filters |= {"duration": duration, "image": _image, "number": _number}
    pages.filters["gap"] = lambda cell: str(gap_entry(cell, interval=True))
    return pages.get_template("report.html").render(
        sections=parts, tables=tables, version=__version__
    )


def _size(block: Block) -> float:
    return float(max((row.seeds[0].results["n"] for row in block.rows), key=len).mean())


def _over_sizes(
    blocks: Sequence[Block], by_block: Sequence[list[Cell]], looks: plots.Looks
) -> Iterator[Section]:
    """For each problem whose sets are of one size each, and all of different sizes."""
    series: dict[str, list[tuple[float, Cell]]] = {}
    for block, cells in zip(blocks, by_block, strict=True):
        if all(np.ptp(seed.results["n"]) == 0 for row in block.rows for seed in row.seeds):
            title = re.sub(r"[ ,]capacity=\d+", "", notes.title_of(block.source))
            title = (
                title
                if block.source.is_generated and not block.title
                else block.source.problem.upper()
            )
            series.setdefault(title, []).extend((_size(block), cell) for cell in cells)
    for title, points in series.items():
        is_function = len({(n, cell.name) for n, cell in points}) == len(points)
        if is_function and (figure := plots.gap_against_size(points, looks)):
            yield Section(title, {"Gap against n": figure})


def _figures(
    block: Block, cells: Sequence[Cell], rows: pd.DataFrame, looks: plots.Looks
) -> Iterator[tuple[str, Figure | None]]:
    ordered = sorted(cells, key=lambda cell: cell.order or 0)
    yield "Gap against time", plots.gap_against_time(ordered, looks)
    yield "Distribution of gaps", plots.gap_distribution(rows, cells)
    yield "Performance profile", plots.performance_profile(rows, ordered, looks)
    yield "Incumbent over time", plots.incumbents(rows, ordered, looks)
    for cell in {(c.heading, c.heading is None and c.group): c for c in reversed(cells)}.values():
        yield f"Solutions of {cell.name}", examples(block.source, rows, cell.runs[0])


def _image(figure: Figure) -> str:
    """A drawing of routes has thousands of points, so it goes as pixels."""
    drawn = io.BytesIO()
    if figure.get_figwidth() > plots.COLUMN_INCHES:
        figure.savefig(drawn, format="webp", dpi=80, pil_kwargs={"quality": 55})
        return f"data:image/webp;base64,{b64encode(drawn.getvalue()).decode()}"
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(drawn.getvalue()).decode()}"


def _number(value: float, form: str) -> str:
    return "-" if isnan(value) else format(value, form)
