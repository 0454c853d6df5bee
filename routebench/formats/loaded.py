"""What every reader of instances takes and gives."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError, unknown
from routebench.problems import PROBLEMS, SCALARS, Batch, Instances, Metric, Packing, Routes
from routebench.problems.tolerances import TOLERANCE
from routebench.problems.vrp import variant_name

DISTANCES = ("tsplib", "exact", "dimacs")
MAX_MATRIX_NODES = 10_000
MAX_FILE_BYTES = 1 << 31
PACKING_CONVENTION = "in the boxes' own units, with the last axis up"

MATRIX_SUFFIX = ".matrix.csv"

NodeId = int | str


class UnknownFormat(InputError):
    """The file holds no instances in any form that is known."""


def unhandled(constraint: str) -> InputError:
    return InputError(f"it needs {constraint}, which routebench does not handle")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a file does not say, or should be read otherwise than it says."""

    problem: str | None = None
    distances: str | None = None
    matrix: str | Path | None = None
    durations: str | Path | None = None
    speed: float | None = None
    capacity: float | None = None
    max_length: float | None = None
    vehicles: int | None = None
    min_prize: float | None = None
    max_offset: float | None = None

    def __post_init__(self) -> None:
        for kind, choices in (("problem", PROBLEMS), ("distances", DISTANCES)):
            if getattr(self, kind) not in (None, *choices):
                raise unknown(kind, getattr(self, kind), choices)
        if self.speed is not None and not 0 < self.speed < np.inf:
            raise InputError(f"the speed must be above zero, not {self.speed}")

    def choose_problem(self, *possible: str) -> str:
        """The problem that was asked for, if the file can hold it, or else the first."""
        if self.problem not in (None, *possible):
            raise InputError(f"it holds {' or '.join(possible)} instances, not {self.problem}")
        return self.problem or possible[0]


@dataclass(frozen=True)
class Loaded[Kind: Batch]:
    """A file's instances. The lists say what the file calls each of our nodes or boxes."""

    instances: Kind
    ids: Sequence[NodeId]
    # Whole numbers for the formats that allow nothing else, and places in the file from 0.
    numbers: Sequence[int]
    places: Sequence[int]
    convention: str
    # Where a sheet has them beside its ids.
    names: Sequence[str] | None = None
    # The objectives of the solutions that the file holds, with NaN for a faulty one.
    known: Floats | None = None
    routes: Routes | None = None
    # Whether it has its times as a clock shows them. They are then minutes from midnight.
    is_clock: bool = False

    def time(self, value: float) -> str:
        return as_clock(value) if self.is_clock else f"{value:.10g}"


def arrival_times(loaded: Loaded[Any], routes: Routes) -> list[float] | None:
    """At each visit of one solution, and then at the depot. None without time windows."""
    if "time_windows" not in loaded.instances.arrays():
        return None
    return list(loaded.instances.arrivals(routes)[0].tolist())


def as_clock(minutes: float) -> str:
    hours, seconds = divmod(round(minutes * 60), 3600)
    return f"{hours:02}:{seconds // 60:02}:{seconds % 60:02}".removesuffix(
        ":00" * (not seconds % 60)
    )


def in_labels(message: str, labels: Sequence[NodeId], *, is_clock: bool = False) -> str:
    """A checker's message, with the nodes, boxes and times as the user writes them."""
    if is_clock:
        message = re.sub(r"\btime (\d[\d.e+-]*)", lambda found: as_clock(float(found[1])), message)
    names = {str(node): str(label) for node, label in enumerate(labels)}
    numbered = r"((?:^|[:,] |from |(?<=\d )to )node|\bbox) (\d+)"
    return re.sub(numbered, lambda found: f"{found[1]} {names.get(found[2], found[2])}", message)


def numbered_from_zero[Kind: Batch](instances: Kind) -> Loaded[Kind]:
    if not isinstance(instances, Instances):
        boxes = range(instances.n)
        return Loaded(instances, boxes, boxes, boxes, PACKING_CONVENTION)
    nodes, metric = range(instances.nodes), instances.metric
    usual = {Metric.EXACT: "Euclidean, not rounded", Metric.MATRIX: "the file's matrix"}
    return Loaded(instances, nodes, nodes, nodes, usual.get(metric, metric.name.lower()))


def unpacked(path: Path) -> Path:
    """The name that a file has without any `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    return unpacked(path).suffix.lower()


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Give the file to read: itself, or a `.gz` unpacked. Put its name before any complaint."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GB")
    try:
        if unpacked(path) == path:
            yield path
        else:
            with TemporaryDirectory() as folder:
                yield _gunzip(path, Path(folder, unpacked(path).name))
    except UnicodeError as error:
        raise InputError(f"{path}: it is not UTF-8 text; save it as UTF-8") from error
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


def _gunzip(path: Path, target: Path) -> Path:
    try:
        with gzip.open(path) as source, target.open("wb") as plain:
            while block := source.read(1 << 20):
                if plain.tell() > MAX_FILE_BYTES:
                    raise InputError(f"it unpacks to more than {MAX_FILE_BYTES >> 30} GB")
                plain.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is damaged, or no gzip file ({error})") from error
    return target


def require_size(nodes: int, *, matrix: bool) -> None:
    limit = MAX_MATRIX_NODES if matrix else Instances.max_n + 1
    if nodes > limit:
        kind = " with a distance matrix" if matrix else ""
        raise InputError(f"{nodes:,} nodes are more than the limit of {limit:,}{kind}")


def delivery_problem(
    data: Collection[str], options: ReadOptions, *usual: str, is_open: bool = False
) -> str:
    """The one that has these fields. With capacity and length alone, it is one of the `usual`."""
    name = variant_name(
        is_open=is_open or (options.problem or "").startswith("ovrp"),
        backhauls="backhaul" in data,
        limit="max_length" in data or options.max_length is not None,
        windows="time_windows" in data,
    )
    plain = name in ("cvrp", "vrpl")
    return options.choose_problem(*dict.fromkeys([*(usual or ("cvrp", "sdvrp")) * plain, name]))


def build(
    problem: str,
    data: dict[str, Any],
    options: ReadOptions,
    labels: Sequence[NodeId] = (),
    *,
    is_clock: bool = False,
    **settings: Any,
) -> Any:
    """Instances from arrays over instances, with the user's limits in place of the file's."""
    count = len(next(iter(data.values())))
    data = _with_timing(data, options, count)
    if problem.startswith("ovrp"):
        data["open_routes"] = np.ones(count)
    given = {name: getattr(options, name, None) for name in SCALARS}
    data = data | {
        name: np.full(count, value) for name, value in given.items() if value is not None
    }
    known = {f.name: f for f in fields(PROBLEMS[problem])}
    if foreign := sorted(data.keys() - known.keys()):
        raise InputError(f"{problem} cannot honour {foreign[0]}")
    if missing := [name for name in known if known[name].default is MISSING and name not in data]:
        name = missing[0].replace("sealed", "real")
        hint = f"; give it with --{name.replace('_', '-')}" if hasattr(options, name) else ""
        raise InputError(f"{problem} needs {name}, which is missing{hint}")
    instances = PROBLEMS[problem](**data, **settings)
    require_size(instances.geometry.shape[1], matrix="matrix" in data)
    try:
        instances.validate()
    except InputError as error:
        raise InputError(in_labels(str(error), labels, is_clock=is_clock)) from error
    if options.min_prize is not None:
        require_enough_prize(instances)
    return instances


def _with_timing(data: dict[str, Any], options: ReadOptions, count: int) -> dict[str, Any]:
    data = dict(data)
    if "time_windows" not in data:
        if options.speed is not None or options.durations is not None:
            raise InputError("--speed and --durations go with time windows, and it has none")
        return data
    if options.speed is not None:
        data["pace"] = np.full(count, 60 / options.speed)
    if "service_duration" in data:  # The depot's is for loading, before a route leaves.
        windows, service = data["time_windows"].copy(), data["service_duration"].copy()
        windows[:, 0, 0], service[:, 0] = windows[:, 0, 0] + service[:, 0], 0
        data |= {"time_windows": windows, "service_duration": service}
    return data


def require_enough_prize(instances: Any) -> None:
    """For a minimum that the user states. In the paper's sets, visiting everyone always does."""
    arrays = instances.arrays()
    total = np.max([arrays[k].sum(axis=1) for k in ("prize", "sealed_prize") if k in arrays], 0)
    if len(short := np.flatnonzero(total < instances.min_prize * (1 - TOLERANCE))):
        raise InputError(
            f"no solution exists: the prizes total {total[short[0]]:.12g}, "
            f"below the minimum of {instances.min_prize[short[0]]:.12g}"
        )


def packings(data: dict[str, Any], options: ReadOptions) -> Packing:
    shape = data["sizes"].shape
    if len(shape) != 3 or shape[2] not in (2, 3):
        raise InputError(f"sizes are by instance, box and 2 or 3 axes, not of the shape {shape}")
    for name in ("distances", "matrix"):
        if getattr(options, name) is not None:
            raise InputError(f"--{name} does not apply to boxes")
    instances: Packing = build(options.choose_problem(f"pack{shape[2]}d"), data, options)
    return instances


def depot_first(data: dict[str, Any], nodes: int, depot: int) -> tuple[dict[str, Any], list[int]]:
    """One instance's data as a batch of one with the depot as node 0, and the nodes' old places."""
    order = [depot, *range(depot), *range(depot + 1, nodes)]
    moved = {name: v if name in SCALARS or not depot else v[order] for name, v in data.items()}
    for name in moved.keys() & {"matrix", "duration_matrix"} if depot else ():
        moved[name] = moved[name][:, order]
    return {name: np.asarray(value, float)[None] for name, value in moved.items()}, order


def matrix_beside(sheet: Path) -> Path | None:
    beside = sheet.parent / f"{unpacked(sheet).stem}{MATRIX_SUFFIX}"
    return beside if beside.exists() else None
