"""The commands that put results in a store."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from routebench.cli import options
from routebench.cli.output import deliver
from routebench.common.errors import InputError

if TYPE_CHECKING:
    from routebench.api.running import Run


@click.command()
@options.sets_or_files
@click.option("--solver", multiple=True, metavar="SPEC", help="name:key=value,... Repeats.")
@click.option(
    "--preset",
    default="quick",
    metavar="quick|paper",
    help="100 instances at small budgets, or 10,000 at the paper's.",
)
@options.limit
@click.option("--repeats", type=int, default=1, metavar="R", help="Run R solver seeds.")
@options.workers
@options.device
@options.timeout
@click.option("--shard", metavar="I/N", help="Solve the I-th of N shares, counting from 1.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.results
def run(solver: tuple[str, ...], shard: str | None, **chosen: Any) -> int:
    """Run solvers, store their results, and print the table.

    The same command again resumes. Without --solver, the preset's solvers run.
    """
    from routebench.api.running import run

    share = None
    if shard is not None:
        if not (found := re.fullmatch(r"(\d+)/(\d+)", shard)):
            raise InputError(f"--shard takes I/N, as in 1/4, not '{shard}'")
        share = int(found[1]), int(found[2])
    return _conclude(run(options.take_inputs(chosen), solver, shard=share, **chosen))


@click.command("import")
@click.argument("routes", type=options.FILE)
@click.option("--name", help="The row's label.  [default: the file's name]")
@click.option(
    "--group", default="search", metavar="solver|construction|search", help="The row's group."
)
@options.sets_or_files
@options.results
def import_(routes: Path, name: str | None, **chosen: Any) -> int:
    """Check and store routes that were computed elsewhere.

    ROUTES is .json, .jsonl, .csv or .npz. Its times are marked as self-reported.
    """
    from routebench.api.importing import import_routes

    inputs, *others = options.take_inputs(chosen)
    if others:
        raise InputError("import takes one problem and one size")
    return _conclude(import_routes(routes, inputs, name or routes.stem, **chosen))


def _conclude(finished: "Run") -> int:
    table = finished.table()
    deliver(table.text(bold=True))
    return int(
        not table.cells or bool(finished.refused) or any(cell.failed for cell in table.cells)
    )
