"""The report: one HTML file that needs nothing else."""

import io
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import isnan

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from routebench import __version__
from routebench.common.wording import duration
from routebench.datasets.dataset import Source
from routebench.reporting import frames, notes, plots, summary
from routebench.reporting.examples import examples
from routebench.reporting.layout import gap_text
from routebench.reporting.summary import Cell
from routebench.reporting.view import Block

COLUMNS = (*summary.COLUMNS, *frames.COLUMNS, *frames.SOLUTION_COLUMNS)


@dataclass(frozen=True)
class Section:
    """One set of instances. `figures` are keyed by their captions."""

    title: str
    cells: list[Cell]
    notes: list[str]
    integrals: dict[str, float]
    figures: dict[str, Figure]

    def file_names(self) -> Iterator[tuple[str, Figure]]:
        for caption, figure in self.figures.items():
            words = f"{self.title} {caption}".lower().replace("n=", "")
            yield re.sub(r"[^a-z0-9]+", "-", words).strip("-")[:150], figure


def sections(blocks: Iterable[Block], instance_gaps: bool | None) -> Iterator[Section]:
    for block in blocks:
        cells, rows = summary.summarise([block], instance_gaps), frames.instance_frame([block])
        cells.sort(key=lambda c: (bool(c.failed), isnan(g := c.figures.gap_percent), g))
        figures = {caption: made for caption, made in _figures(block.source, cells, rows) if made}
        remarks = [
            notes.gap_definition(cells),
            *notes.on_references(cells),
            *notes.on_rows(cells),
            *notes.on_what_is_left_out([block]),
        ]
        integrals = plots.primal_integrals(rows, cells)
        yield Section(notes.name_of(block.source), cells, remarks, integrals, figures)


def as_html(parts: Sequence[Section]) -> str:
    pages = Environment(loader=PackageLoader("routebench.reporting", "."), autoescape=True)
    pages.filters |= {"duration": duration, "image": _image, "number": _number}
    pages.filters["gap"] = lambda cell: gap_text(cell, interval=True)
    return pages.get_template("report.html").render(sections=parts, version=__version__)


def _figures(
    source: Source, cells: Sequence[Cell], rows: pd.DataFrame
) -> Iterator[tuple[str, Figure | None]]:
    yield "Gap against time", plots.gap_against_time(cells)
    yield "Distribution of gaps", plots.gap_distribution(rows)
    yield "Incumbent over time", plots.incumbents(rows)
    for cell in {cell.group: cell for cell in reversed(cells)}.values():  # Each group's best.
        yield f"Solutions of {cell.runs[0]}", examples(source, rows, cell.runs[0])


def _image(figure: Figure) -> str:
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(drawn.getvalue()).decode()}"


def _number(value: float, form: str) -> str:
    return "-" if isnan(value) else format(value, form)
