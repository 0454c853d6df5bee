"""Instances in TSPLIB's format and its descendants, CVRPLIB and OPLib."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from routebench.common.errors import InputError
from routebench.formats.loaded import (
    Loaded,
    ReadOptions,
    build,
    delivery_problem,
    depot_first,
    unhandled,
)
from routebench.formats.sections import Sections
from routebench.formats.tsplib_distances import read_geometry
from routebench.problems import ROUTING, VRP, Batch, Instances

_TYPES = {
    **dict.fromkeys(("TSP", "ATSP"), ("tsp",)),
    **dict.fromkeys(("CVRP", "ACVRP", "DCVRP", "ADCVRP", "VRP"), ("cvrp", "sdvrp")),
    "SDVRP": ("sdvrp", "cvrp"),
    "OP": ("op",),
    **dict.fromkeys(("OVRP", "VRPTW", "CVRPTW", "OVRPTW", "VRPB", "VRPBTW"), ("cvrp",)),
}
_NODE_SECTIONS = {"DEMAND_SECTION": "demand", "NODE_SCORE_SECTION": "prize"}
_LIMITS = {
    "CAPACITY": "capacity",
    "DISTANCE": "max_length",
    "COST_LIMIT": "max_length",
    "VEHICLES_MAX_DISTANCE": "max_length",
    "SERVICE_TIME": "service_time",
    "VEHICLES": "vehicles",
}
_UNDERSTOOD = {
    *_NODE_SECTIONS,
    *("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION", "DEPOT_SECTION"),
}
_VARIANT_SECTIONS = {
    "TIME_WINDOW_SECTION": "time windows",
    "SERVICE_TIME_SECTION": "a service time for each customer",
    "BACKHAUL_SECTION": "backhauls",
}
_CONSTRAINTS = {
    "FIXED_EDGES_SECTION": "fixed edges",
    "PICKUP_AND_DELIVERY_SECTION": "paired pickups and deliveries",
    "EDGE_DATA_SECTION": "a graph with missing edges",
    "SALESMEN": "several salesmen",
    "VEHICLES_MAX_DURATION": "a limit on a route's duration",
    "VEHICLES_FIXED_COST": "a cost for each vehicle",
    "RISK_THRESHOLD": "a limit on risk",
}


def read_tsplib(text: str, options: ReadOptions) -> Loaded[Instances]:
    file = Sections(text)
    kind = _type(file)
    dimension = file.number("DIMENSION")
    if dimension < 1 or not dimension.is_integer():
        raise InputError(f"DIMENSION must be a whole number above zero, not {dimension:g}")
    nodes = int(dimension)
    ids, arrays, metric, convention = read_geometry(file, nodes, options.distances)
    data: dict[str, Any] = dict(arrays)
    for section in (section for section in _NODE_SECTIONS if section in file):
        listed, values = file.by_node(section, nodes, 1)
        if strangers := set(listed) - set(ids or listed):
            raise InputError(f"{section} has node {min(strangers)}, which has no coordinates")
        ids, data[_NODE_SECTIONS[section]] = listed, values[:, 0]
    ids = ids or list(range(1, nodes + 1))
    data |= {name: file.number(key) for key, name in _LIMITS.items() if key in file}
    if "cvrp" in _TYPES[kind]:
        data = _with_variants(file, kind, ids, data)
        problem = delivery_problem(data, options, *_TYPES[kind], is_open=kind.startswith("OVRP"))
    else:
        problem = options.choose_problem(*_TYPES[kind])
    if not ROUTING[problem].has_depot:
        data.pop("capacity", None)  # Without demands it limits nothing.
        if data.get("vehicles") == 1:  # PyVRP's way to state a TSP.
            del data["vehicles"]
    data, order = depot_first(data, nodes, _depot(file, ids) if ROUTING[problem].has_depot else 0)
    ids = [ids[place] for place in order]
    return Loaded(build(problem, data, options, ids, metric=metric), ids, ids, order, convention)


def _with_variants(
    file: Sections, kind: str, ids: list[int], data: dict[str, Any]
) -> dict[str, Any]:
    def by_node(section: str, columns: int) -> Any:
        listed, values = file.by_node(section, len(ids), columns)
        if listed != ids:
            raise InputError(f"{section} has other nodes than the rest of the file")
        return values.squeeze(1) if columns == 1 else values

    if "TIME_WINDOW_SECTION" in file or kind.endswith("TW"):
        data["time_windows"] = by_node("TIME_WINDOW_SECTION", 2)
        if "service_time" in data:
            customers = np.arange(len(ids)) != _depot(file, ids)
            data["service_duration"] = data.pop("service_time") * customers
        if "SERVICE_TIME_SECTION" in file:
            data["service_duration"] = by_node("SERVICE_TIME_SECTION", 1)
        if "DISTANCE" in file and np.any(data.get("service_duration")):
            raise InputError(
                "its DISTANCE may or may not count service; if it does not, call it "
                "VEHICLES_MAX_DISTANCE"
            )
    elif "SERVICE_TIME_SECTION" in file:
        raise unhandled("a service time for each customer without time windows")
    if kind.startswith("VRPB"):
        data["linehaul_required"] = 1
        if -1 in file.numbers("BACKHAUL_SECTION") and "demand" in data:  # LKH lists the nodes.
            picks = np.isin(ids, file.listed("BACKHAUL_SECTION"))
            data["backhaul"], data["demand"] = data["demand"] * picks, data["demand"] * ~picks
        else:
            data["backhaul"] = by_node("BACKHAUL_SECTION", 1)
    elif "BACKHAUL_SECTION" in file:
        raise InputError("its backhauls may or may not come last; if they do, say TYPE: VRPB")
    return data


def _type(file: Sections) -> str:
    strange = [key for key in _CONSTRAINTS if key in file]
    if strange := strange or [
        name for name in file.names if name not in (*_UNDERSTOOD, *_VARIANT_SECTIONS)
    ]:
        key = strange[0]
        if key == "TOUR_SECTION":
            raise InputError("it holds a tour, not an instance")
        raise unhandled(f"{_CONSTRAINTS[key]} ({key})" if key in _CONSTRAINTS else key)
    if not file.names:
        raise InputError("it has no TSPLIB section, such as NODE_COORD_SECTION")
    implied = (
        "CVRP" if "DEMAND_SECTION" in file else "OP" if "NODE_SCORE_SECTION" in file else "TSP"
    )
    if (kind := file.word("TYPE") or implied) not in _TYPES:
        raise InputError(f"its TYPE is {kind}, but routebench handles {', '.join(_TYPES)}")
    if "cvrp" not in _TYPES[kind] and (extra := [key for key in _VARIANT_SECTIONS if key in file]):
        raise unhandled(f"{_VARIANT_SECTIONS[extra[0]]} in a {kind} ({extra[0]})")
    return kind


def _depot(file: Sections, ids: list[int]) -> int:
    depots = file.listed("DEPOT_SECTION") if "DEPOT_SECTION" in file else []
    if len(set(depots)) > 1:
        raise unhandled("several depots (DEPOT_SECTION)")
    if depots and depots[0] not in ids:
        raise InputError(f"the depot, {depots[0]}, is not among the nodes")
    return ids.index(depots[0]) if depots else 0


def tsplib_text(headers: dict[str, Any], sections: dict[str, Iterable[Any]]) -> str:
    """A section's items are its lines, or the numbers on them."""
    lines = [f"{key} : {_written(value)}" for key, value in headers.items()]
    for name, items in sections.items():
        rows = items.tolist() if isinstance(items, np.ndarray) else items
        lines += [
            name,
            *(" ".join(map(_written, r)) if isinstance(r, list) else str(r) for r in rows),
        ]
    return "\n".join([*lines, "EOF", ""])


def numbered(values: np.ndarray) -> list[list[Any]]:
    return [[k, *row] for k, row in enumerate(values.reshape(len(values), -1).tolist(), 1)]


def instance_text(instance: Batch, name: str) -> str:
    """A generated instance, with every digit and with distances that are not rounded."""
    if (
        not isinstance(instance, Instances)
        or isinstance(instance, VRP)
        or instance.name.upper() not in _TYPES
    ):
        raise InputError(f"TSPLIB has no form for {instance.name}; write .npz or .csv")
    data = {key: rows[0] for key, rows in instance.arrays().items()}
    limits = {"CAPACITY": "capacity", "COST_LIMIT": "max_length"}
    headers = {"NAME": name, "TYPE": instance.name.upper(), "DIMENSION": instance.nodes}
    headers |= {key: float(data[field]) for key, field in limits.items() if field in data}
    columns = {"NODE_COORD_SECTION": "coords"} | _NODE_SECTIONS
    sections: dict[str, Any] = {key: numbered(data[f]) for key, f in columns.items() if f in data}
    sections |= {"DEPOT_SECTION": [1, -1]} if instance.has_depot else {}
    return tsplib_text(headers | {"EDGE_WEIGHT_TYPE": "EXACT_2D"}, sections)


def _written(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
