"""The commands that put results in a store."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from routebench.cli import options
from routebench.cli.output import deliver, deliver_table
from routebench.common.errors import InputError

if TYPE_CHECKING:
    from routebench.api.outcome import Run
    from routebench.reporting.table import Table

_WITH_AN_EXPERIMENT = "limit", "workers", "device", "timeout", "shard", "scheduler", "force"


@click.command()
@options.sets_or_files
@click.option(
    "--solver", multiple=True, metavar="SPEC", help="[NAME=]solver:key=value,... Repeats."
)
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
@click.option("--force", is_flag=True, help="Solve again, whatever is stored.")
@options.gaps
@options.results
def run(**chosen: Any) -> int:
    """Run solvers or an experiment, store their results, and print the table.

    The same command again resumes. Without --solver, the preset's solvers run.
    """
    from routebench.api.running import run

    if (shard := chosen["shard"]) is not None:
        if not (found := re.fullmatch(r"(\d+)/(\d+)", shard)):
            raise InputError(f"--shard takes I/N, as in 1/4, not '{shard}'")
        chosen["shard"] = int(found[1]), int(found[2])
    style = {"instance_gaps": gaps} if (gaps := chosen.pop("instance_gaps")) is not None else {}
    first, *others = chosen["more_files"] or [""]
    if first.lower().endswith(".toml") and not chosen["files"] and not others:
        del chosen["more_files"]
        experiment, own = options.open_experiment(Path(first), chosen, _WITH_AN_EXPERIMENT)
        finished = experiment.run(**own)
        return _conclude(finished, experiment.table(limit=own.get("limit"), **style))
    solvers = chosen.pop("solver")
    finished = run(options.take_inputs(chosen), solvers, **chosen)
    return _conclude(finished, finished.table(**style))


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
        raise InputError("import takes one set: one problem, one size and one of each option")
    finished = import_routes(routes, inputs, name or routes.stem, **chosen)
    return _conclude(finished, finished.table())


def _conclude(finished: "Run", table: "Table") -> int:
    deliver_table(table)
    cells = [cell for part in (table, *table.following) for cell in part.cells]
    incomplete = not cells or bool(finished.refused) or finished.was_cut_short
    return int(incomplete or any(cell.failed for cell in cells))


@click.command()
@options.filters
@click.option("--older", is_flag=True, help="Only older revisions, and files before an edit.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def forget(yes: bool, **chosen: Any) -> None:
    """Remove results from the store, after showing them and asking."""
    from routebench.api.forgetting import forget
    from routebench.common.wording import counted
    from routebench.reporting.plain import printable

    def confirm(lines: list[str]) -> bool:
        deliver("".join(f"{printable(line)}\n" for line in lines))
        try:
            return yes or click.confirm("Remove these for good?", err=True)
        except click.Abort:
            raise InputError("nothing was removed; answer y, or add --yes") from None

    count = forget(only=options.take_selection(chosen), confirm=confirm, **chosen)
    deliver(f"removed {counted(count, 'result')}\n")
