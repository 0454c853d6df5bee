"""The commands that show what a store holds."""

from pathlib import Path
from typing import Any

import click

from routebench.cli import options
from routebench.cli.output import deliver, deliver_table


@click.command()
@options.experiment
@options.forms
@options.gaps
@click.option("--by", metavar="instance|n=100,200,500", help="Split each set.")
@click.option("--columns", metavar="objective,gap,time", help="Show only these.")
@click.option(
    "--bold", metavar="group|best|none|HEADING", help="Whose best is bold.  [default: group]"
)
@click.option("--time", metavar="total|each|both", help="[default: both, but total in LaTeX]")
@click.option("--against", metavar="ROW", help="Mark significant differences from this row.")
@click.option("--intervals", is_flag=True, help="Show 95% confidence intervals.")
@click.option("--paper", is_flag=True, help="Show the published figures beside ours.")
@click.option("--specs", is_flag=True, help="Call rows by their SPECs.")
@click.option("--notes/--no-notes", default=True, help="The notes under the table.")
@click.option("--caption", metavar="TEXT", help="In LaTeX: make it a float with this caption.")
@click.option("--label", metavar="KEY", help="The float's label.")
@click.option("--width", type=float, metavar="INCHES", help="For LaTeX.  [default: 5.5]")
@options.selection
@options.output
def table(experiment: Path | None, output: Path | None, **chosen: Any) -> None:
    """Print objective, gap and time, from the store or for an experiment."""
    from dataclasses import fields

    from routebench.api.reading import require_output, table
    from routebench.reporting.style import Style

    form = options.take_form(chosen, output)
    style = options.given({f.name: chosen.pop(f.name) for f in fields(Style)})
    if experiment:
        opened, others = options.open_experiment(experiment, chosen, ["limit"])
        opened.require_output(output)
        made = opened.table(**others, **style)
    else:
        require_output(output, chosen["results"])
        made = table(only=options.take_selection(chosen), **chosen, **style)
    deliver_table(made, form, output)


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
@options.experiment
@options.selection
@options.gaps
@click.option("-o", "--output", type=options.FILE, default="report.html", show_default=True)
@click.option("--figures", type=Path, metavar="DIR", help="Save the figures there as PDF and PNG.")
def report(experiment: Path | None, output: Path, **chosen: Any) -> None:
    """Write one HTML file with tables, plots and drawings."""
    from routebench.api.reading import report

    if experiment:
        opened, others = options.open_experiment(experiment, chosen, ["limit", "figures"])
        opened.report(output, **others)
    else:
        report(output, only=options.take_selection(chosen), **chosen)
    deliver(f"{output}\n")
