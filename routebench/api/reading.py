"""Reading a store."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from routebench.common.defaults import RESULTS
from routebench.common.files import require_writable, write_text
from routebench.formats.known import require_unclaimed
from routebench.formats.loaded import matrix_beside
from routebench.reporting import comparison, notes, summary
from routebench.reporting.layout import Shown
from routebench.reporting.selection import Selection, choose_seeds
from routebench.reporting.table import Table
from routebench.reporting.view import View
from routebench.store import Store

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

EVERYTHING = Selection()


def table(
    results: str | Path = RESULTS,
    only: Selection = EVERYTHING,
    *,
    instance_gaps: bool | None = None,
    intervals: bool = False,
    paper: bool = False,
) -> Table:
    """The table of objective, gap and time.

    Args:
        results: The store's folder.
        only: Which results.
        instance_gaps: True for the mean of the instances' own gaps, and False for the ratio of
            means. By default, files take the first and generated sets the second.
        intervals: Show the gaps' 95% confidence intervals.
        paper: Show the figures of Kool et al. beside ours.
    """
    blocks = only.load(Store(results), summary.COLUMNS)
    cells = summary.summarise(blocks, instance_gaps)
    return Table(cells, Shown(intervals, paper), notes.on_what_is_left_out(blocks))


def compare(
    first: str,
    second: str,
    results: str | Path = RESULTS,
    only: Selection = EVERYTHING,
    *,
    instance_gaps: bool | None = None,
) -> list[comparison.Comparison]:
    """Two methods, instance by instance, on each set that both have been run on.

    Args:
        first: A SPEC or a row's label. It takes all seeds unless it names one.
        second: Likewise.
        results: The store's folder.
        only: Which sets and instances.
        instance_gaps: True for relative differences, and False for absolute ones. By default,
            files take the first and generated sets the second.
    """
    view = View(Store(results).existing(), ())
    sides = (comparison.Side(spec, choose_seeds(view, spec)) for spec in (first, second))
    return comparison.compare(only.blocks(view), next(sides), next(sides), instance_gaps)


def report(
    output: str | Path,
    results: str | Path = RESULTS,
    only: Selection = EVERYTHING,
    *,
    figures: str | Path | None = None,
    instance_gaps: bool | None = None,
) -> None:
    """Write the HTML report.

    Args:
        output: The file to write.
        results: The store's folder.
        only: Which results.
        figures: A folder in which to save its figures as PDF and PNG.
        instance_gaps: As for `table`.
    """
    from routebench.reporting import report
    from routebench.reporting.plotting import save_figure

    require_output(Path(output), results)
    sections = list(report.sections(only.load(Store(results), report.COLUMNS), instance_gaps))
    write_text(Path(output), report.as_html(sections))
    if figures is not None:
        Path(figures).mkdir(parents=True, exist_ok=True)
        for name, figure in (named for section in sections for named in section.file_names()):
            for ending in ("pdf", "png"):
                save_figure(figure, Path(figures, f"{name}.{ending}"))


def export(
    results: str | Path = RESULTS, only: Selection = EVERYTHING, *, solutions: bool = False
) -> "pd.DataFrame":
    """A row for each solver on each instance.

    Args:
        results: The store's folder.
        only: Which results.
        solutions: Add the visits, quantities or placements, and any incumbents.
    """
    from routebench.reporting import frames

    blocks = only.load(Store(results), frames.columns(solutions=solutions))
    for note in notes.on_what_is_left_out(blocks):
        log.info(note)
    return frames.instance_frame(blocks)


def require_output(output: Path | None, results: str | Path) -> None:
    """Refuse to write over a store's own files, or the instances and solvers behind it."""
    inputs: list[Path | None] = []
    if output is not None and output.is_file():
        store = Store(results)
        index = store.index()
        inputs += store.folder.rglob("*.parquet")
        inputs += [path for stored in index.listings for path in stored.listing.paths()]
        inputs += [place.matrix for place in index.places]
        inputs += [method.file for method in index.events]
        inputs += [matrix_beside(path) for path in inputs if path and path.suffix != ".parquet"]
        require_unclaimed(output)
    require_writable(output, *inputs)
