"""Options that several commands share, and their translation for the API."""

import logging
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from routebench.common.defaults import RESULTS, TEST_SEED
from routebench.common.errors import InputError
from routebench.common.values import SIZE_RANGE, parse_sizes

if TYPE_CHECKING:
    from routebench.api.experiment import Experiment
    from routebench.api.inputs import Input
    from routebench.reporting.selection import Selection

log = logging.getLogger(__name__)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(dir_okay=False, path_type=Path)
_FORMS = {".tex": "latex", ".md": "markdown", ".csv": "csv"}
_SET_OPTIONS = "seed", "layout", "prizes", "bin"
_FILE_OPTIONS = (
    "distances",
    "matrix",
    "durations",
    "speed",
    "max_length",
    "vehicles",
    "min_prize",
    "max_offset",
    "known",
)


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
device = click.option(
    "--device", default="auto", metavar="auto|cpu|cuda[:N]", help="Where models run."
)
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
        help="tsp, cvrp, sdvrp, op, pctsp, spctsp, pack2d, pack3d, or all of these; one of the "
        "VRP variants, such as vrptw or ovrpbl, or `variants` for all 15. Repeats.",
    ),
    click.option(
        "--n",
        multiple=True,
        metavar="N",
        help="Customers or boxes, all, or of sets and files a range like 100-200. Repeats.",
    ),
)
sets = together(
    sizes,
    click.option(
        "--seed",
        type=int,
        multiple=True,
        help=f"The instance set. Repeats.  [default: {TEST_SEED}, the test set]",
    ),
    click.option(
        "--layout",
        multiple=True,
        metavar="NAME",
        help="Where customers lie: uniform, clustered, mixed, gaussian-mixture[-MODES-SCALE], "
        "explosion, implosion or rotation. Repeats.",
    ),
    click.option(
        "--prizes", multiple=True, metavar="dist|unif|const", help="OP's prizes. Repeats."
    ),
    click.option("--capacity", type=float, multiple=True, help="The vehicles' capacity. Repeats."),
    click.option(
        "--bin",
        type=int,
        multiple=True,
        help="The side of what is cut into boxes. Repeats.  [default: 10]",
    ),
)
reading = together(
    click.option(
        "--distances",
        metavar="tsplib|exact|dimacs",
        help="Round distances as TSPLIB does, or not, or cut them to one decimal.",
    ),
    click.option("--matrix", type=FILE, help="A CSV of road distances, for a CSV of stops."),
    click.option("--durations", type=FILE, help="A CSV of travel minutes, for time windows."),
    click.option("--speed", type=float, help="Distance an hour, for time windows in minutes."),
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
    click.option("--set", multiple=True, metavar="NAME", help="One of `routebench sets`. Repeats."),
    click.option("--files", multiple=True, metavar="PATH...", help="Instance files or folders."),
    click.argument("more_files", nargs=-1, metavar="[EXPERIMENT.toml]"),
    reading,
    click.option(
        "--known", type=Path, help="A CSV of best-known objectives, or a folder of solutions."
    ),
)
gaps = click.option(
    "--instance-gaps/--ratio-of-means",
    default=None,
    help="The mean of the instances' own gaps, or the gap between the means.  "
    "[default: the first on files, the second on generated sets]",
)
sets_in_store = together(
    results,
    sizes,
    click.option("--seed", type=int, help="Only the generated sets of this seed."),
    click.option("--set", multiple=True, metavar="NAME", help="Only this set, or path. Repeats."),
    limit,
)
filters = together(
    sets_in_store,
    click.option(
        "--solver", multiple=True, metavar="SPEC", help="Only this solver, or NAME=SPEC. Repeats."
    ),
)
selection = together(
    filters,
    click.option("--history", is_flag=True, help="Older revisions too, and files before an edit."),
)
forms = together(
    click.option("--latex", is_flag=True, help="As booktabs LaTeX."),
    click.option("--markdown", is_flag=True, help="As Markdown."),
    click.option("--csv", is_flag=True, help="As CSV, with every digit."),
)
experiment = click.argument("experiment", type=FILE, required=False, metavar="[EXPERIMENT.toml]")


def take_form(options: dict[str, Any], output: Path | None) -> str | None:
    chosen = [form for form in _FORMS.values() if options.pop(form)]
    if len(chosen) > 1:
        raise InputError("choose one of --latex, --markdown and --csv")
    return chosen[0] if chosen else _FORMS.get(output.suffix.lower() if output else "")


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that the user wrote."""
    source = click.get_current_context().get_parameter_source
    return {k: v for k, v in options.items() if source(k) is not click.core.ParameterSource.DEFAULT}


def open_experiment(
    path: Path, options: dict[str, Any], allowed: Sequence[str]
) -> tuple["Experiment", dict[str, Any]]:
    """With the `allowed` options that were given. The file says what the others would."""
    from routebench.api.experiment import Experiment

    if path.suffix.lower() != ".toml":
        raise InputError(f"unexpected argument '{path}'; an experiment's name ends in .toml")
    chosen = given(options)
    if misplaced := chosen.keys() - {"results", *allowed}:
        raise InputError(
            f"--{min(misplaced).replace('_', '-')} is for the experiment's file to say"
        )
    return Experiment(path, chosen.pop("results", None)), chosen


def take_inputs(options: dict[str, Any]) -> list["Input"]:
    """Remove the options that say which instances are meant, and return those instances."""
    from routebench.datasets.files import Files
    from routebench.datasets.named import NamedSet

    named, ns, capacities = options.pop("problem"), options.pop("n"), options.pop("capacity")
    files, more = options.pop("files", ()), options.pop("more_files", ())
    names = dict.fromkeys(n.strip().lower() for t in options.pop("set", ()) for n in t.split(","))
    for_sets, for_files = _take(options, _SET_OPTIONS), _take(options, _FILE_OPTIONS)
    if more and not files:
        raise InputError(f"unexpected argument '{more[0]}'; instance files go after --files")
    if for_files and not files:
        raise InputError(f"--{next(iter(for_files)).replace('_', '-')} applies to --files only")
    if not files and not names:
        return _generated(named, ns, for_sets | ({"capacity": capacities} if capacities else {}))
    if misplaced := [*for_sets, *(["capacity"] if capacities and not files else [])]:
        where = "--files" if files else "--set"
        raise InputError(f"--{misplaced[0]} applies to generated sets, not {where}")
    sizes = set() if "all" in ns else set(parse_sizes(ns))
    inputs: list[Input] = []
    for chosen in (NamedSet(name, sizes) for name in names):
        if named and not files and (own := chosen.definition.problem) not in _problems(named):
            raise InputError(f"{chosen.definition.name} is a set of {own}; leave out --problem")
        inputs.append(chosen)
    return inputs + [
        Files(*files, *more, problem=problem, capacity=capacity, sizes=sizes, **for_files)
        for problem in (_problems(named) or [None] if files else [])
        for capacity in capacities or [None]
    ]


def _generated(named: Sequence[str], ns: Sequence[str], choices: dict[str, Any]) -> list["Input"]:
    """A set for each combination of the values that were given."""
    from routebench.datasets.generated import InstanceSet
    from routebench.problems import PROBLEMS

    if not (problems := _problems(named)) or not ns:
        raise InputError(
            "say which instances with --problem and --n, as in --problem cvrp --n 100, "
            "or with --set or --files"
        )
    if any(map(SIZE_RANGE.fullmatch, ns)):
        raise InputError("a range of sizes selects from --set or --files; here, give each --n")
    if fractions := [size for size in choices.get("capacity", ()) if not size.is_integer()]:
        raise InputError(f"a generated set's capacity is a whole number, not {fractions[0]}")
    if "capacity" in choices:
        choices["capacity"] = map(int, choices["capacity"])
    for name in choices.keys() - {"seed"}.union(*(PROBLEMS[p].options for p in problems)):
        log.warning(f"--{name} does not apply to {' or '.join(problems)}")
    pairs = [(p, n) for p in problems for n in parse_sizes(ns, PROBLEMS[p].usual_sizes)]
    possible = [(p, n) for p, n in pairs if n <= PROBLEMS[p].max_n or "all" not in named]
    variants = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    sets = (InstanceSet(p, n, **variant) for p, n in possible or pairs for variant in variants)
    return list({(s.problem, s.n, s.seed, s.variant): s for s in sets}.values())


def take_selection(options: dict[str, Any]) -> "Selection":
    from routebench.reporting.selection import Selection

    problems, ns = options.pop("problem"), options.pop("n")
    return Selection(
        () if "all" in problems else _problems(problems),
        () if "all" in ns else parse_sizes(ns),
        options.pop("solver", ()),
        options.pop("seed"),
        options.pop("limit"),
        options.pop("set"),
        options.pop("history", False),
    )


def _take(options: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := options.pop(name, None)) not in (None, ())}


def _problems(given: Sequence[str]) -> list[Any]:
    from routebench.problems import named_problems

    return named_problems(name.strip().lower() for text in given for name in text.split(","))
