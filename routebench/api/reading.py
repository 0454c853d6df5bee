"""Reading a store."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from routebench.common.defaults import RESULTS
from routebench.common.files import require_writable, write_text
from routebench.formats.known import require_unclaimed
from routebench.formats.loaded import matrix_beside
from routebench.reporting import comparison, notes, summary
from routebench.reporting.selection import Selection, choose_seeds
from routebench.reporting.style import Style
from routebench.reporting.table import Table
from routebench.reporting.tabulating import tabulate
from routebench.reporting.view import Block, View
from routebench.store import Store

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

EVERYTHING = Selection()


def table(results: str | Path = RESULTS, only: Selection = EVERYTHING, **style: Any) -> Table:
    """The table of objective, gap and time.

    Args:
        results: The store's folder.
        only: Which results.
        style: The keywords of `Style`.
    """
    chosen = Style(**style)
    return tabulate(only.load(Store(results), summary.COLUMNS), chosen)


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
        instance_gaps: As in `Style`.
    """
    from routebench.reporting import report

    require_output(Path(output), results)
    write_report(Path(output), only.load(Store(results), report.COLUMNS), instance_gaps, figures)


def write_report(
    output: Path,
    blocks: Sequence[Block],
    instance_gaps: bool | None,
    figures: str | Path | None,
    tables: str = "",
) -> None:
    from routebench.reporting import report
    from routebench.reporting.plotting import save_figure

    sections = list(report.sections(blocks, instance_gaps))
    write_text(output, report.as_html(sections, tables))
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
