"""Files of many instances: rl4co's npz files, and the pickles of Kool et al."""

import io
import pickle
import re
import zipfile
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats.loaded import (
    MAX_FILE_BYTES,
    PACKING_CONVENTION,
    Loaded,
    ReadOptions,
    build,
    packings,
)
from routebench.problems import ROUTING, SCALARS, Batch, Instances, Metric
from routebench.problems.generators import with_depot

# Each problem's arrays under rl4co's names, in the order of the fields of a pickled record.
_RECORDS = {
    "tsp": ("locs",),
    **dict.fromkeys(("cvrp", "sdvrp"), ("depot", "locs", "demand", "capacity")),
    "op": ("depot", "locs", "prize", "max_length"),
    **dict.fromkeys(
        ("pctsp", "spctsp"), ("depot", "locs", "penalty", "deterministic_prize", "stochastic_prize")
    ),
}
_OUR_NAMES = {"deterministic_prize": "prize", "stochastic_prize": "sealed_prize"}


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an npz file. Pickled objects in it are refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 2 * MAX_FILE_BYTES:
                raise InputError(f"it unpacks to more than {MAX_FILE_BYTES >> 29} GB")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(array, np.float64) for name, array in arrays.items()}
    except (zipfile.BadZipFile, ValueError, TypeError, EOFError, MemoryError) as error:
        raise InputError(f"it is not an npz file of plain numbers ({error})") from error


def read_npz(path: Path, options: ReadOptions) -> Loaded[Batch]:
    arrays = read_arrays(path)
    if "sizes" in arrays:
        instances = packings(arrays, options)
        boxes = range(instances.n)
        return Loaded(instances, boxes, boxes, boxes, PACKING_CONVENTION)
    if set(arrays) == {"cost_matrix"}:
        data = {"matrix": arrays["cost_matrix"]}
        return _loaded(build(options.choose_problem("tsp"), data, options, metric=Metric.MATRIX))
    optional = {"pctsp": {"stochastic_prize"}}
    fitting = [
        problem
        for problem, names in _RECORDS.items()
        if set(names) - optional.get(problem, set()) <= set(arrays) <= set(names)
    ]
    if not fitting:
        strange = set(arrays).difference(*_RECORDS.values())
        what = f"routebench does not handle {min(strange)}" if strange else "an array is missing"
        raise InputError(f"it holds {', '.join(sorted(arrays))}: {what}")
    return _from_arrays(options.choose_problem(*_by_name(path, fitting)), arrays, options)


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise InputError(f"it asks for {module}.{name}, but only lists of numbers are safe to load")


def read_pickle(path: Path, options: ReadOptions) -> Loaded[Instances]:
    try:
        records = _PlainUnpickler(io.BytesIO(path.read_bytes())).load()
        if prod(_shape(records[0][-1])) <= 2 and _shape(records[0][0]) == _shape(records[0][-1]):
            columns = [_floats(records)]
        else:
            columns = [_floats(column) for column in zip(*records, strict=True)]
    except InputError:
        raise
    except Exception as error:  # Unpickling raises whatever the bytes happen to lead to.
        raise InputError("it is not a pickled list of instances of one size") from error
    fitting = [problem for problem, names in _RECORDS.items() if len(names) == len(columns)]
    if not fitting:
        raise InputError(f"no problem has records of {len(columns)} fields")
    fitting = _by_name(path, fitting)
    if "op" in fitting and options.problem is None and not _is_named(path, fitting[0]):
        if (columns[2] == np.trunc(columns[2])).all():
            raise InputError("its records suit both cvrp and op; say which with --problem")
        fitting = ["op"]
    problem = options.choose_problem(*fitting)
    return _from_arrays(problem, dict(zip(_RECORDS[problem], columns, strict=True)), options)


def _is_named(path: Path, problem: str) -> bool:
    words = re.findall("[a-z]+", path.stem.lower())
    return problem in words or (problem == "cvrp" and "vrp" in words)


def _by_name(path: Path, problems: list[str]) -> list[str]:
    return sorted(problems, key=lambda problem: not _is_named(path, problem))


def _shape(nested: Any, depth: int = 4) -> tuple[int, ...]:
    is_list = isinstance(nested, list | tuple) and nested and depth
    return (len(nested), *_shape(nested[0], depth - 1)) if is_list else ()


def _floats(nested: Any) -> Floats:
    # A small pickle can repeat one list a billion times.
    if len(_shape(nested)) > 3 or prod(_shape(nested)) > MAX_FILE_BYTES // 4:
        raise InputError("it holds more numbers than a data set may")
    return np.array(nested, np.float64)


def _from_arrays(
    problem: str, arrays: dict[str, Floats], options: ReadOptions
) -> Loaded[Instances]:
    coords = arrays.pop("locs")
    try:
        count, n, _ = coords.shape
        if "depot" in arrays:
            coords = np.hstack([arrays.pop("depot").reshape(count, 1, 2), coords])
        data = {
            _OUR_NAMES.get(name, name): np.broadcast_to(array.ravel(), count)
            if name in SCALARS
            else with_depot(array.reshape(count, n))
            for name, array in arrays.items()
        }
    except ValueError as error:
        raise InputError(f"its arrays' shapes do not fit each other ({error})") from error
    if "penalty" in data:
        data["min_prize"] = np.ones(count)
    if not ROUTING[problem].stochastic:
        data.pop("sealed_prize", None)
    if "demand" in data and 0 < data["demand"].max() < 1 < data["capacity"].min():
        # rl4co's environments divide demands by the capacity, but keep the capacity as it was.
        whole = data["demand"] * data["capacity"][:, None]
        data["demand"] = whole.round() if np.allclose(whole, whole.round()) else data["demand"]
    return _loaded(build(problem, data | {"coords": coords}, options, metric=Metric.EXACT))


def _loaded(instances: Instances) -> Loaded[Instances]:
    nodes = range(instances.nodes)
    convention = "Euclidean, not rounded" if instances.matrix is None else "the file's matrix"
    return Loaded(instances, nodes, nodes, nodes, convention)


def as_record_arrays(instances: Batch) -> dict[str, Floats]:
    if not isinstance(instances, Instances):
        raise InputError(f"the authors' pickles have no form for {instances.name}; write .npz")
    ours, coords = instances.arrays(), instances.geometry
    # The record has room for real prizes, which in the deterministic problem are the stated ones.
    ours.setdefault("sealed_prize", ours.get("prize", coords))
    arrays = {"depot": coords[:, 0], "locs": coords[:, int(instances.has_depot) :]}
    for name in set(_RECORDS[instances.name]) - set(arrays):
        values = ours[_OUR_NAMES.get(name, name)]
        arrays[name] = values if name in SCALARS else values[:, 1:]
    return {name: arrays[name] for name in _RECORDS[instances.name]}


def npz_bytes(instances: Batch) -> bytes:
    buffer = io.BytesIO()
    arrays = as_record_arrays(instances) if instances.name in _RECORDS else instances.arrays()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def pickle_bytes(instances: Batch) -> bytes:
    columns = [array.tolist() for array in as_record_arrays(instances).values()]
    return pickle.dumps(list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0])
