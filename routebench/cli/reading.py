"""The commands that show what a store holds."""

import logging
from pathlib import Path
from typing import Any

import click

from routebench.cli import options
from routebench.cli.output import deliver
from routebench.common.errors import InputError

log = logging.getLogger(__name__)

_FORMS = {".tex": "latex", ".md": "markdown", ".csv": "csv"}


@click.command()
@click.option("--latex", is_flag=True, help="As booktabs LaTeX.")
@click.option("--markdown", is_flag=True, help="As Markdown.")
@click.option("--csv", is_flag=True, help="As CSV, with every digit.")
@options.gaps
@click.option("--intervals", is_flag=True, help="Show 95% confidence intervals.")
@click.option("--paper", is_flag=True, help="Show the published figures beside ours.")
@options.selection
@options.output
def table(output: Path | None, **chosen: Any) -> None:
    """Print objective, gap and time, in the paper's layout."""
    from routebench.api.reading import require_output, table

    forms = [form for form in _FORMS.values() if chosen.pop(form)]
    if len(forms) > 1:
        raise InputError("choose one of --latex, --markdown and --csv")
    require_output(output, chosen["results"])
    made = table(only=options.take_selection(chosen), **chosen)
    form = forms[0] if forms else _FORMS.get(output.suffix.lower() if output else "")
    deliver(getattr(made, form)() if form else made.text(bold=output is None), output)
    for note in made.left_out if form == "csv" else ():
        log.info(note)


@click.command()
@click.option("--solutions", is_flag=True, help="Include the visits, separated by spaces.")
@options.selection
@options.output
def export(output: Path | None, **chosen: Any) -> None:
    """Print one CSV row for each instance and solver."""
    from routebench.api.reading import export, require_output
    from routebench.reporting.frames import as_csv

    require_output(output, chosen["results"])
    deliver(as_csv(export(only=options.take_selection(chosen), **chosen)), output)


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@options.sets_in_store
@options.gaps
def compare(**chosen: Any) -> None:
    """Compare two solvers' stored results, instance by instance."""
    from routebench.api.reading import compare

    deliver("\n".join(c.text() for c in compare(only=options.take_selection(chosen), **chosen)))


@click.command()
@options.selection
@options.gaps
@click.option("-o", "--output", type=options.FILE, default="report.html", show_default=True)
@click.option("--figures", type=Path, metavar="DIR", help="Save the figures there as PDF and PNG.")
def report(output: Path, **chosen: Any) -> None:
    """Write one HTML file with tables, plots and drawings."""
    from routebench.api.reading import report

    report(output, only=options.take_selection(chosen), **chosen)
    deliver(f"{output}\n")
