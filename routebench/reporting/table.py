"""The table, in each of its forms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from routebench.reporting.latex import as_latex
from routebench.reporting.layout import Grid, Shown, lay_out
from routebench.reporting.plain import as_markdown, as_text
from routebench.reporting.summary import Cell

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Table:
    """The table of results, as `text()`, `markdown()`, `latex()`, `csv()` or `frame()`."""

    cells: list[Cell]
    shown: Shown = field(default_factory=Shown)
    # Notes on the older results that it does not show.
    left_out: Sequence[str] = ()

    def text(self, *, bold: bool = False) -> str:
        return as_text(self._grids(), bold=bold)

    def markdown(self) -> str:
        return as_markdown(self._grids())

    def latex(self) -> str:
        return as_latex(self._grids())

    def frame(self) -> "pd.DataFrame":
        from routebench.reporting.frames import summary_frame

        return summary_frame(self.cells, paper=self.shown.paper)

    def csv(self) -> str:
        from routebench.reporting.frames import as_csv

        return as_csv(self.frame())

    def __repr__(self) -> str:
        return self.text()

    def _grids(self) -> list[Grid]:
        grids = lay_out(self.cells, self.shown)
        if grids:
            grids[-1].notes += self.left_out
        return grids
