"""Reading a store."""

from pathlib import Path
from typing import TYPE_CHECKING

from routebench.common.defaults import RESULTS
from routebench.common.files import write_text
from routebench.reporting import comparison, summary
from routebench.reporting.layout import Shown
from routebench.reporting.selection import Selection
from routebench.reporting.table import Table
from routebench.store import Store

if TYPE_CHECKING:
    import pandas as pd

EVERYTHING = Selection()


def table(results: str | Path = RESULTS, only: Selection = EVERYTHING, **shown: bool) -> Table:
    """The table of objective, gap and time. The keywords are those of `Shown`."""
    cells = summary.summarise(only.load(Store(results), summary.COLUMNS), only.names)
    return Table(cells, Shown(**shown))


def compare(
    first: str, second: str, results: str | Path = RESULTS, only: Selection = EVERYTHING
) -> list[comparison.Comparison]:
    """Two solvers, instance by instance, on each set that both have been run on."""
    return comparison.compare(only.load(Store(results), comparison.COLUMNS), first, second)


def report(
    output: str | Path,
    results: str | Path = RESULTS,
    only: Selection = EVERYTHING,
    *,
    figures: str | Path | None = None,
) -> None:
    """Write the HTML report, and into the folder `figures` its pictures as PDF and PNG."""
    from routebench.reporting import report
    from routebench.reporting.plotting import save_figure

    sections = list(report.sections(only.load(Store(results), report.COLUMNS), only.names))
    write_text(Path(output), report.as_html(sections))
    if figures is not None:
        Path(figures).mkdir(parents=True, exist_ok=True)
        for name, figure in (named for section in sections for named in section.file_names()):
            for ending in ("pdf", "png"):
                save_figure(figure, Path(figures, f"{name}.{ending}"))


def export(
    results: str | Path = RESULTS, only: Selection = EVERYTHING, *, solutions: bool = False
) -> "pd.DataFrame":
    """A row for each solver on each instance."""
    from routebench.reporting import frames

    columns = frames.COLUMNS + frames.SOLUTION_COLUMNS * solutions
    return frames.instance_frame(only.load(Store(results), columns), only.names)
