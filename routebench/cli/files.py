"""The commands that work on instance files."""

from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from routebench.cli import options
from routebench.cli.output import deliver
from routebench.common.errors import InputError

if TYPE_CHECKING:
    from routebench.api.solving import Solution


@click.command()
@click.argument("file", type=options.FILE)
@click.option(
    "--solver", metavar="SPEC", help="[default: ruin-recreate for up to 10 s, or skyline]"
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "-o", "--output", type=options.FILE, help="Write it as .json, .csv, or else as .sol or .tour."
)
@click.option("--plot", type=options.FILE, metavar="IMAGE", help="Draw it as PNG, PDF or SVG.")
@options.one_file
@options.device
@options.timeout
def solve(file: Path, as_json: bool, output: Path | None, plot: Path | None, **chosen: Any) -> int:
    """Solve one instance file."""
    from routebench.api.solving import solve
    from routebench.common.files import require_writable
    from routebench.reporting.plain import printable

    require_writable(plot, output)
    if plot:
        from routebench.reporting.plotting import image_format

        image_format(plot)
    solution = solve(file, outputs=[path for path in (output, plot) if path], **chosen)
    failure = _write(solution, output, plot)
    routes = []
    for k, route in enumerate(solution.routes):
        if solution.arrivals and solution.starts:
            stops = zip(route, solution.arrivals[k], solution.starts[k], strict=True)
            routes += [f"route {k + 1}:", *starmap(_timed_stop, stops)]
        else:
            routes.append(f"route {k + 1}: {' '.join(map(str, route))}")
    boxes = [
        f"box {name}: " + " ".join(f"{key}={value:.12g}" for key, value in numbers)
        for (_, name), *numbers in map(dict.items, solution.placements or ())
    ]
    lines = [
        f"status: {solution.status}",
        solution.message or f"objective: {solution.objective:.12g}",
        f"problem: {solution.file.instances.name}",
        f"distances: {solution.file.convention}",
        f"solver: {solution.solver}, {solution.seconds:.3g} s",
        *(boxes or routes),
    ]
    deliver((solution.json() if as_json else "\n".join(map(printable, lines))) + "\n")
    if failure:
        raise failure
    return int(solution.objective is None)


def _timed_stop(stop: object, *times: float | str) -> str:
    arrival, start = (time if isinstance(time, str) else f"{time:.6g}" for time in times)
    return f"  {arrival:<8} {stop}" + ("" if start == arrival else f", waits until {start}")


def _write(solution: "Solution", output: Path | None, plot: Path | None) -> OSError | None:
    """Files come first, in case nobody reads what is printed. If they fail, it is still printed."""
    try:
        if output and solution.objective is not None:
            solution.save(output)
        if plot and solution.objective is not None:
            solution.plot(plot)
    except OSError as error:
        return error
    return None


@click.command()
@click.argument("instance", type=options.FILE)
@click.argument("solution", type=options.FILE)
@options.one_file
def check(**chosen: Any) -> int:
    """Check a solution file against an instance file."""
    from routebench.api.solving import check

    finding = check(**chosen)
    verdict = (
        f"ok: objective {finding.objective:.12g}" if finding.valid else f"faulty: {finding.fault}"
    )
    deliver(f"{verdict}\ndistances: {finding.convention}\n")
    return int(not finding.valid)


@click.command()
@options.sets
@click.option(
    "--limit", type=int, metavar="K", help="[default: the whole set for .npz and .pkl, else 1]"
)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    required=True,
    help=".npz, .pkl, .csv, .tsp, .vrp or .oplib",
)
def generate(output: Path, limit: int | None, **chosen: Any) -> None:
    """Write generated instances to a file."""
    from routebench.api.inputs import generate
    from routebench.common.files import require_writable
    from routebench.datasets.generated import InstanceSet
    from routebench.problems import PROBLEMS

    instances, *others = options.take_inputs(chosen)
    if others or not isinstance(instances, InstanceSet):
        raise InputError("generate takes one set: one problem, one size and one of each option")
    require_writable(output)
    usual = PROBLEMS[instances.problem].set_size if output.suffix.lower() in (".npz", ".pkl") else 1
    generate(instances, output, usual if limit is None else limit)
