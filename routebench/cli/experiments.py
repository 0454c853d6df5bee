"""The commands that only experiments have."""

from pathlib import Path

import click

from routebench.cli import options
from routebench.cli.output import deliver, deliver_table

_FAULTS_SHOWN = 20


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def init(folder: Path) -> None:
    """Write a small experiment, and a solver to edit."""
    from routebench.api.experiment import init

    experiment, solver = init(folder)
    deliver(f"{experiment}\n{solver}\n")
    click.echo(f"Edit them, and then: routebench run {experiment}", err=True)


@click.command()
@click.argument("experiment", type=options.FILE)
@click.option(
    "-o", "--output", type=options.FILE, help="[default: the experiment's name, with .zip]"
)
@click.option("--results", metavar="DIR", help="The store, in place of the experiment's own.")
def archive(experiment: Path, output: Path | None, results: str | None) -> None:
    """Write an experiment's results, routes, versions and citations for a reviewer."""
    from routebench.api.experiment import Experiment

    output = output or experiment.with_suffix(".zip")
    Experiment(experiment, results).archive(output)
    deliver(f"{output}\n")


@click.command()
@click.argument("archive", type=options.FILE)
@options.forms
@options.output
def recheck(archive: Path, output: Path | None, **chosen: bool) -> int:
    """Check every route in an archive, and print its tables. Nothing is solved."""
    from routebench.api.experiment import recheck
    from routebench.common.files import require_writable
    from routebench.reporting.plain import printable

    form = options.take_form(chosen, output)
    require_writable(output, archive)
    found = recheck(archive)
    deliver_table(found.table, form, output)
    for fault in found.faults[:_FAULTS_SHOWN]:
        click.echo(printable(f"faulty: {fault}"), err=True)
    click.echo(f"{found.solutions:,} solutions checked, {len(found.faults):,} faults", err=True)
    return int(bool(found.faults))
