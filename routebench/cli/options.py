"""Options that several commands share, and their translation for the API."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from routebench.common.defaults import RESULTS, TEST_SEED
from routebench.common.errors import InputError, unknown

if TYPE_CHECKING:
    from routebench.api.inputs import Input
    from routebench.reporting.selection import Selection

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(dir_okay=False, path_type=Path)
_SET_OPTIONS = "seed", "layout", "prizes", "bin"
_FILE_OPTIONS = "distances", "matrix", "max_length", "vehicles", "min_prize", "max_offset", "known"


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


results = click.option(
    "--results", metavar="DIR", default=RESULTS, show_default=True, help="The store."
)
output = click.option("-o", "--output", type=FILE, help="Write to this file.")
limit = click.option("--limit", type=int, metavar="K", help="Take the first K instances.")
workers = click.option("--workers", type=int, metavar="W", help="Cores to use.  [default: all]")
capacity = click.option("--capacity", type=float, help="The vehicles' capacity.")
device = click.option("--device", default="auto", metavar="auto|cpu|cuda", help="Where models run.")
timeout = click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    help="Stop a solver after this long on one instance.  [default: 1.5 × its time + 10 s, or 1 h]",
)
sizes = together(
    click.option(
        "--problem",
        multiple=True,
        metavar="P",
        help="tsp, cvrp, sdvrp, op, pctsp, spctsp, pack2d, pack3d or all. Repeats.",
    ),
    click.option("--n", multiple=True, metavar="N", help="Customers or boxes, or all. Repeats."),
)
sets = together(
    sizes,
    click.option(
        "--seed", type=int, help=f"The instance set.  [default: {TEST_SEED}, the test set]"
    ),
    click.option("--layout", metavar="uniform|clustered|mixed", help="Where customers lie."),
    click.option("--prizes", metavar="dist|unif|const", help="OP's prizes."),
    capacity,
    click.option("--bin", type=int, help="The side of what is cut into boxes.  [default: 10]"),
)
reading = together(
    click.option(
        "--distances", metavar="tsplib|exact", help="Round distances as TSPLIB does, or not."
    ),
    click.option("--matrix", type=FILE, help="A CSV of road distances, for a CSV of stops."),
    click.option("--max-length", type=float, help="The longest that a route may be."),
    click.option("--vehicles", type=int, help="The size of the fleet.  [default: unlimited]"),
    click.option("--min-prize", type=float, help="The prize that PCTSP must collect."),
    click.option("--max-offset", type=float, help="How far off-centre a packed load may be."),
)
one_file = together(
    click.option("--problem", metavar="P", help="Where the file does not say."), capacity, reading
)
sets_or_files = together(
    sets,
    click.option(
        "--files", multiple=True, metavar="PATH...", help="Instance files or folders, not a set."
    ),
    click.argument("more_files", nargs=-1, metavar=""),
    reading,
    click.option("--known", type=FILE, help="A CSV of the files' best-known objectives."),
)
sets_in_store = together(
    results, sizes, click.option("--seed", type=int, help="Show only this instance set."), limit
)
selection = together(
    sets_in_store,
    click.option("--solver", multiple=True, metavar="SPEC", help="Show only this solver. Repeats."),
)


def take_inputs(options: dict[str, Any]) -> list["Input"]:
    """Remove the options that say which instances are meant, and return those instances."""
    from routebench.datasets.files import Files
    from routebench.datasets.generated import InstanceSet
    from routebench.problems import PROBLEMS

    named, ns = options.pop("problem"), options.pop("n")
    problems = _problems(named)
    files, more, size = (
        options.pop("files", ()),
        options.pop("more_files", ()),
        options.pop("capacity"),
    )
    for_sets, for_files = _take(options, _SET_OPTIONS), _take(options, _FILE_OPTIONS)
    if more and not files:
        raise InputError(f"unexpected argument '{more[0]}'; instance files go after --files")
    for name in [*for_sets, *["n"] * bool(ns)] if files else for_files:
        where = "generated sets, not --files" if files else "--files only"
        raise InputError(f"--{name.replace('_', '-')} applies to {where}")
    if files:
        return [
            Files(*files, *more, problem=p, capacity=size, **for_files) for p in problems or [None]
        ]
    if not problems or not ns:
        raise InputError("say which instances with --problem and --n, as in --problem cvrp --n 100")
    if size is not None and not size.is_integer():
        raise InputError(f"a generated set's capacity is a whole number, not {size}")
    for_sets |= {} if size is None else {"capacity": int(size)}
    pairs = [(p, n) for p in problems for n in _sizes(ns, PROBLEMS[p].usual_sizes)]
    possible = [(p, n) for p, n in pairs if n <= PROBLEMS[p].max_n or "all" not in named]
    return [InstanceSet(problem, n, **for_sets) for problem, n in possible or pairs]


def take_selection(options: dict[str, Any]) -> "Selection":
    from routebench.reporting.selection import Selection

    problems, ns = options.pop("problem"), options.pop("n")
    return Selection(
        _problems(problems),
        () if "all" in ns else _sizes(ns),
        options.pop("solver", ()),
        options.pop("seed"),
        options.pop("limit"),
    )


def _take(options: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := options.pop(name, None)) is not None}


def _problems(given: Sequence[str]) -> list[Any]:
    from routebench.problems import PROBLEMS

    names = [name.strip().lower() for text in given for name in text.split(",")]
    for name in (name for name in names if name not in (*PROBLEMS, "all")):
        raise unknown("problem", name, PROBLEMS)
    return list(PROBLEMS if "all" in names else dict.fromkeys(names))


def _sizes(given: Sequence[str], usual: Sequence[int] = ()) -> list[int]:
    try:
        return list(dict.fromkeys(n for t in given for n in (usual if t == "all" else [int(t)])))
    except ValueError as error:
        raise InputError(f"--n takes a whole number or all, not {' '.join(given)}") from error
