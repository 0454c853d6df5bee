"""The table, in each of its forms."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from routebench.reporting.grid import Grid
from routebench.reporting.latex import as_latex
from routebench.reporting.layout import lay_out
from routebench.reporting.plain import as_html, as_markdown, as_text
from routebench.reporting.style import Style
from routebench.reporting.summary import Cell

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    """The table, as `text()`, `markdown()`, `latex()`, `html()`, `csv()` or `frame()`."""

    cells: list[Cell]
    style: Style = field(default_factory=Style)
    # Notes on the older results that it does not show.
    left_out: Sequence[str] = ()
    # An experiment's further tables.
    following: Sequence["Table"] = ()

    def text(self, *, bold: bool = False, width: int | None = None) -> str:
        """With a `width`, columns that do not fit beside each other go below each other."""
        return as_text(self._all_grids(), bold=bold, width=width)

    def markdown(self) -> str:
        return as_markdown(self._all_grids())

    def html(self) -> str:
        return as_html(self._all_grids())

    def latex(self) -> str:
        tables = (
            replace(t, style=replace(t.style, time=t.style.time or "total")) for t in self._all()
        )
        return as_latex([(table._grids(), table.style) for table in tables])

    def frame(self) -> "pd.DataFrame":
        from routebench.reporting.frames import summary_frame

        cells = [cell for table in self._all() for cell in table.cells]
        return summary_frame(cells, paper=any(table.style.paper for table in self._all()))

    def csv(self) -> str:
        from routebench.reporting.frames import as_csv

        return as_csv(self.frame())

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def _all(self) -> list["Table"]:
        return [self, *self.following]

    def _all_grids(self) -> list[Grid]:
        return [grid for table in self._all() for grid in table._grids()]

    def _grids(self) -> list[Grid]:
        grids = lay_out(self.cells, self.style)
        if grids and self.style.notes:
            grids[-1].notes += self.left_out
        return grids
