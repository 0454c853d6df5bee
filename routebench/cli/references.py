"""The commands that look after committed figures: the references, and the gate's gaps."""

from pathlib import Path

import click

from routebench.cli import options
from routebench.cli.output import deliver
from routebench.common.defaults import GATE

_FAULTS_SHOWN = 5


@click.command()
@click.option("--merge", is_flag=True, help="Take in the store's solutions that are better.")
@options.results
def references(merge: bool, results: str) -> int:
    """Recheck the routes behind our reference values."""
    from routebench.api.references import check_references, merge_references
    from routebench.references.store import set_name

    reports = merge_references(results) if merge else check_references()
    for report in reports:
        outcome = f"{report.improved:,} improved" if merge else f"{len(report.faults):,} faulty"
        if report.quoted:
            outcome += f", {report.quoted:,} quoted without routes"
        deliver(
            f"{set_name(report.source):20} mean {report.mean:8.4f} of {report.known:6,}, "
            f"{report.proven:6,} proven optimal, {outcome}\n"
        )
        deliver("".join(f"    {fault}\n" for fault in report.faults[:_FAULTS_SHOWN]))
    if not reports:
        click.echo("There is nothing here for the sets that have references of ours.", err=True)
    return int(any(report.faults for report in reports))


@click.command()
@click.argument("path", metavar="[LIST]", type=options.FILE, default=GATE)
@click.option("--update", is_flag=True, help="Write the gaps that are found into the list.")
@options.workers
def regress(path: Path, update: bool, workers: int | None) -> int:
    """Rerun a list of solvers, and fail if a gap has got worse.

    LIST is an experiment, or a CSV with the columns problem, n and solver. By default it is
    results/gate.csv.
    """
    from routebench.api.regression import regress

    if path.suffix.lower() == ".toml":
        from routebench.api.experiment import Experiment

        outcomes = Experiment(path).regress(update=update, workers=workers)
    else:
        outcomes = regress(path, update=update, workers=workers)
    deliver("".join(outcome.text() for outcome in outcomes if outcome.verdict != "same"))
    failed = [o for o in outcomes if (o.trouble if update else not o.passed)]
    deliver(
        f"{len(outcomes) - len(failed)} of {len(outcomes)} {'updated' if update else 'passed'}\n"
    )
    return int(bool(failed))
