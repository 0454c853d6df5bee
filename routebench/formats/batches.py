"""Instances as arrays: the data sets of Kool et al., rl4co, POMO and RouteFinder."""

import io
import pickle
import re
from collections.abc import Callable
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats import array_files
from routebench.formats.array_files import all_as_floats, as_floats, shape_of
from routebench.formats.loaded import (
    Loaded,
    ReadOptions,
    UnknownFormat,
    build,
    delivery_problem,
    numbered_from_zero,
    packings,
    unhandled,
)
from routebench.problems import ROUTING, SCALARS, VARIANTS, VRP, Batch, Instances
from routebench.problems.generators import with_depot
from routebench.problems.op import distance_prizes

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
_POMO_NAMES = {"depot_xy": "depot", "node_xy": "locs", "node_demand": "demand"}
# The depot of MVMoE's instances closes then.
_MVMOE_HORIZON = 3.0
_MAX_WHOLE_CAPACITY = 2000


def _read_npz(path: Path, options: ReadOptions) -> Loaded[Batch]:
    return _from_named(path, array_files.read_npz(path), options)


def _read_npy(path: Path, options: ReadOptions) -> Loaded[Batch]:
    return _from_bare(array_files.read_npy(path), options)


def _read_pickle(path: Path, options: ReadOptions) -> Loaded[Batch]:
    return _from_any(path, array_files.read_pickle(path), options)


def _read_torch(path: Path, options: ReadOptions) -> Loaded[Batch]:
    saved = array_files.read_torch(path)
    if isinstance(saved, dict) and not saved.keys() & {"locs", "node_xy", "cost_matrix"}:
        raise UnknownFormat("it has no tensor called locs or node_xy")
    return _from_any(path, saved, options)


READERS: dict[str, Callable[[Path, ReadOptions], Loaded[Batch]]] = {
    ".npz": _read_npz,
    ".npy": _read_npy,
    ".pkl": _read_pickle,
    ".pt": _read_torch,
}


def _from_any(path: Path, saved: Any, options: ReadOptions) -> Loaded[Batch]:
    if isinstance(saved, dict):
        return _from_named(path, all_as_floats(saved), options)
    first = saved[0] if isinstance(saved, list | tuple) and saved else None
    if not isinstance(first, list | tuple) or len(set(map(shape_of, first))) < 2:
        return _from_bare(as_floats(saved), options)
    try:
        columns = dict(enumerate(zip(*saved, strict=True)))
    except (ValueError, TypeError) as error:
        raise InputError("its records do not all have the same fields") from error
    return _from_records(path, list(all_as_floats(columns).values()), options)


def _from_bare(array: Floats, options: ReadOptions) -> Loaded[Instances]:
    """Coordinates or matrices, of one instance or many."""
    array = array[None] if array.ndim == 2 else array
    if array.ndim == 3 and array.shape[2] == 2:
        data = {"coords": array}
    elif _are_matrices(array):
        data = {"matrix": array}
        array[:, range(array.shape[1]), range(array.shape[1])] = 0
    else:
        raise UnknownFormat(f"an array of the shape {array.shape} is neither points nor a matrix")
    return numbered_from_zero(build(options.choose_problem("tsp"), data, options))


def _are_matrices(array: Floats) -> bool:
    if array.ndim != 3 or not array.size or array.shape[1] != array.shape[2]:
        return False
    return bool((array.diagonal(0, 1, 2) == array[:, :1, 0]).all())


def _from_named(path: Path, arrays: dict[str, Floats], options: ReadOptions) -> Loaded[Batch]:
    if "sizes" in arrays:
        return numbered_from_zero(packings(arrays, options))
    if set(arrays) == {"cost_matrix"}:
        data = {"matrix": arrays["cost_matrix"]}
        return numbered_from_zero(build(options.choose_problem("tsp"), data, options))
    if set(arrays) == {"arr_0"}:  # np.savez's name for an array without one.
        return _from_bare(arrays["arr_0"], options)
    if {"locs", "demand_linehaul"} <= arrays.keys():
        return _from_routefinder(arrays, options)
    if "node_demand" in arrays:  # POMO's are shares of the capacity, unless it is stated.
        arrays = {"capacity": np.ones(1)} | arrays
    arrays = {_POMO_NAMES.get(name, name): array for name, array in arrays.items()}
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
    if "cvrp" in fitting and (_is_named_open(path, options) or options.problem in VARIANTS):
        return _from_mvmoe(path, [arrays[name] for name in _RECORDS["cvrp"]], options)
    return _from_arrays(options.choose_problem(*_by_name(path, fitting)), arrays, options)


def _from_routefinder(arrays: dict[str, Floats], options: ReadOptions) -> Loaded[Instances]:
    """Its `locs` start with the depot, and its demands are shares of `vehicle_capacity`."""
    if (arrays.pop("num_depots", np.ones(1)) != 1).any():
        raise unhandled("several depots (num_depots)")
    locs, demand = arrays.pop("locs"), arrays.pop("demand_linehaul")
    if locs.ndim != 3 or demand.ndim != 2:
        raise InputError("locs are by instance, node and axis, and demands by instance and node")
    more, is_open = dict[str, Floats](), arrays.pop("open_route", np.zeros(1))
    if is_open.any() and not is_open.all():
        raise InputError("only some of its instances have open routes; save each kind apart")
    is_mixed = (arrays.pop("backhaul_class", np.ones(1)) != 1).any()
    if (pickups := arrays.pop("demand_backhaul", np.zeros(1))).any():
        if is_mixed or pickups.shape != demand.shape or (pickups * demand).any():
            raise unhandled("pickups among the deliveries (demand_backhaul, backhaul_class)")
        demand = demand - pickups
    if demand.shape[1] == locs.shape[1] and not demand[:, 0].any():
        demand = demand[:, 1:]
    ours = {"depot": locs[:, 0], "locs": locs[:, 1:], "demand": demand}
    ours["capacity"] = arrays.pop("vehicle_capacity", np.ones(1))
    original = arrays.pop("capacity_original", ours["capacity"])
    if (ours["capacity"] == 1).all() and np.abs(demand).max(initial=0) <= 1:
        ours["capacity"] = original
        ours["demand"] = _whole_if_nearly(demand * original.reshape(-1, 1))
    if np.isfinite(limit := arrays.pop("distance_limit", np.array(np.inf))).any():
        # Where only some have a limit, no route of the others is this long.
        ours["max_length"] = np.minimum(limit, 4 * locs.shape[1] * np.ptp(locs))
    windows, speed = arrays.pop("time_windows", np.zeros(1)), arrays.pop("speed", np.ones(1))
    service = arrays.pop("service_time", np.zeros(locs.shape[:2]))
    if ((windows > 0) & (windows < np.inf)).any():
        if windows.shape != locs.shape or service.shape != locs.shape[:2] or not speed.all():
            raise InputError("time_windows and service_time need a row for each node, and a speed")
        more = {"time_windows": windows, "service_duration": service}
        ours |= {"pace": 1 / speed} if (speed != 1).any() else {}
    if arrays:
        raise InputError(f"routebench does not handle its array {min(arrays)}")
    return _from_variant(ours, more, options, is_open=bool(is_open.any()))


def _from_variant(
    arrays: dict[str, Floats], more: dict[str, Floats], options: ReadOptions, *, is_open: bool
) -> Loaded[Instances]:
    """A negative demand is a pickup. `more` has arrays that include the depot."""
    fields = [*arrays, *more, *["backhaul"] * bool((arrays["demand"] < 0).any())]
    usual = "vrpl" if "max_length" in arrays else "cvrp", "cvrp", "sdvrp"
    problem = delivery_problem(fields, options, *usual, is_open=is_open)
    return _from_arrays(problem, arrays, options, more)


def _from_mvmoe(path: Path, columns: list[Floats], options: ReadOptions) -> Loaded[Instances]:
    """After the fields of CVRP come any length limit, and any service times and windows."""
    if (columns[2] < 0).any():
        raise unhandled("MVMoE's backhauls (negative demands), whose goods go on to others")
    arrays, more = dict(zip((*_RECORDS["cvrp"], "max_length"), columns, strict=False)), {}
    if len(columns) == 7:
        del arrays["max_length"]
    if len(columns) > 6:
        if len({column.shape for column in (columns[2], *columns[-3:])}) > 1:
            raise InputError("its service times and windows are not one for each customer")
        service, opens, closes = (with_depot(x.reshape(len(x), -1)) for x in columns[-3:])
        closes[:, 0] = _MVMOE_HORIZON
        more = {"time_windows": np.dstack([opens, closes]), "service_duration": service}
    return _from_variant(arrays, more, options, is_open=_is_named_open(path, options))


def _from_records(path: Path, columns: list[Floats], options: ReadOptions) -> Loaded[Instances]:
    """The fields of Kool et al., or MVMoE's, which go on after those of CVRP."""
    if len(columns) in (4, 5, 7, 8) and prod(columns[3].shape[1:]) == 1:
        # With one customer, PCTSP's five fields have the same shapes.
        is_longer = len(columns) > 4 and (columns[3].ndim == 1 or prod(columns[2].shape[1:]) > 1)
        is_variant = _is_named_open(path, options) or options.problem in VARIANTS
        if is_longer or is_variant or len(columns) > 5 or (columns[2] < 0).any():
            return _from_mvmoe(path, columns, options)
    fitting = [problem for problem, names in _RECORDS.items() if len(names) == len(columns)]
    if not fitting:
        raise InputError(f"no problem has records of {len(columns)} fields")
    fitting = _by_name(path, fitting)
    if "op" in fitting and options.problem is None and not _is_named(path, fitting[0]):
        if not _has_distance_prizes(*columns[:3]):
            raise InputError("its records suit both cvrp and op; say which with --problem")
        fitting = ["op"]
    problem = options.choose_problem(*fitting)
    return _from_arrays(problem, dict(zip(_RECORDS[problem], columns, strict=True)), options)


def _has_distance_prizes(depot: Floats, locs: Floats, amounts: Floats) -> bool:
    if locs.shape != (*amounts.shape, 2) or depot.size != 2 * len(locs) or locs.shape[1] < 2:
        return False
    prizes = distance_prizes(np.hstack([depot.reshape(-1, 1, 2), locs]))
    return np.allclose(prizes, amounts, rtol=0, atol=0.011)  # Rounding may move one a step.


def _is_named_open(path: Path, options: ReadOptions) -> bool:
    """Only its name tells MVMoE's open routes from closed ones."""
    return options.problem is None and bool(re.search(r"(?<![a-z])ovrp", path.stem.lower()))


def _is_named(path: Path, problem: str) -> bool:
    words = re.findall("[a-z]+", path.stem.lower())
    return problem in words or (problem == "cvrp" and "vrp" in words)


def _by_name(path: Path, problems: list[str]) -> list[str]:
    return sorted(problems, key=lambda problem: not _is_named(path, problem))


def _from_arrays(
    problem: str,
    arrays: dict[str, Floats],
    options: ReadOptions,
    more: dict[str, Floats] | None = None,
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
    if "demand" in data and 0 < np.abs(data["demand"]).max(initial=0) < 1:
        data |= _whole_demands(data["demand"], data["capacity"], options)
    if problem in VARIANTS and (signed := data["demand"]).min() < 0:
        data |= {"demand": np.maximum(signed, 0), "backhaul": np.abs(np.minimum(signed, 0))}
    return numbered_from_zero(build(problem, data | {"coords": coords} | (more or {}), options))


def _whole_demands(shares: Floats, capacity: Floats, options: ReadOptions) -> dict[str, Floats]:
    """Demands that were divided by the capacity, as they were before.

    Solvers that work in whole numbers would otherwise miss the routes that are exactly full.
    """
    # rl4co keeps the capacity as it was. POMO makes it 1.
    candidates: Any = [capacity] if capacity.min() > 1 else []
    if (capacity == 1).all() and options.capacity is None:
        distinct = np.unique(shares)[:_MAX_WHOLE_CAPACITY]
        fitting = (k for k in range(2, _MAX_WHOLE_CAPACITY + 1) if _is_nearly_whole(distinct * k))
        candidates = (capacity * k for k in islice(fitting, 1))
    for original in candidates:
        if _is_nearly_whole(demand := shares * original[:, None]):
            return {"demand": demand.round(), "capacity": original}
    return {}


def _is_nearly_whole(values: Floats) -> bool:
    """As near as single precision leaves them."""
    return np.allclose(values, values.round(), rtol=1e-6, atol=0)


def _whole_if_nearly(values: Floats) -> Floats:
    return values.round() if _is_nearly_whole(values) else values


def as_record_arrays(instances: Batch) -> dict[str, Floats]:
    if not isinstance(instances, Instances) or instances.name not in _RECORDS:
        raise InputError(f"the authors' pickles have no form for {instances.name}; write .npz")
    ours, coords = instances.arrays(), instances.geometry
    # The record has room for real prizes, which in the deterministic problem are the stated ones.
    ours.setdefault("sealed_prize", ours.get("prize", coords))
    arrays = {"depot": coords[:, 0], "locs": coords[:, int(instances.has_depot) :]}
    for name in set(_RECORDS[instances.name]) - set(arrays):
        values = ours[_OUR_NAMES.get(name, name)]
        arrays[name] = values if name in SCALARS else values[:, 1:]
    return {name: arrays[name] for name in _RECORDS[instances.name]}


def _as_routefinder(instances: VRP) -> dict[str, Floats]:
    ours = instances.arrays()
    arrays = {"locs": ours["coords"], "demand_linehaul": ours["demand"][:, 1:]}
    arrays |= {"demand_backhaul": ours["backhaul"][:, 1:]} if "backhaul" in ours else {}
    names = {
        "capacity": "vehicle_capacity",
        "open_routes": "open_route",
        "max_length": "distance_limit",
        "time_windows": "time_windows",
        "service_duration": "service_time",
    }
    present = (name for name in names if name in ours)
    return arrays | {names[k]: ours[k][:, None] if k in SCALARS else ours[k] for k in present}


def npz_bytes(instances: Batch) -> bytes:
    buffer = io.BytesIO()
    arrays = as_record_arrays(instances) if instances.name in _RECORDS else instances.arrays()
    if isinstance(instances, VRP):
        arrays = _as_routefinder(instances)
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def pickle_bytes(instances: Batch) -> bytes:
    columns = [array.tolist() for array in as_record_arrays(instances).values()]
    return pickle.dumps(list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0])
