"""A CSV of stops, with an optional second CSV of road distances."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats.loaded import (
    Loaded,
    ReadOptions,
    UnknownFormat,
    build,
    delivery_problem,
    depot_first,
    reading,
    require_enough_prize,
    require_size,
    suffix_of,
    unhandled,
)
from routebench.formats.matrices import OSRM_KINDS, read_matrix
from routebench.formats.sheets import Sheet
from routebench.formats.stop_columns import implied_problem, read_stop_sheet
from routebench.formats.stop_times import (
    SERVICE_COLUMNS,
    WINDOW_COLUMNS,
    Times,
    read_times,
    refuse_unread_times,
)
from routebench.problems import ROUTING, SCALARS, VARIANTS, VRP, Instances, Metric

_DEPOT_MARKS = ("1", "1.0", "true", "yes", "y", "x", "depot")
_AMOUNTS = "backhaul", "open_routes"


def read_stops(path: Path, options: ReadOptions) -> Loaded[Instances]:
    matrix = Path(options.matrix) if options.matrix else None
    sheet = read_stop_sheet(path, matrix is not None)
    rows = len(sheet.cells)
    require_size(rows, matrix=matrix is not None or options.durations is not None)
    is_variant = options.problem in VARIANTS or any(
        name in sheet and sheet.cells[name].str.strip("0.," * (name in _AMOUNTS)).any()
        for name in (*WINDOW_COLUMNS, *_AMOUNTS)
    )
    problem = options.problem or implied_problem(sheet, is_variant=is_variant)
    ids, depot = sheet.ids(), _depot(sheet) if is_variant or ROUTING[problem].has_depot else 0
    data, metric, convention = _positions(sheet)
    times = read_times(sheet, depot) if is_variant else None
    if times or options.speed or options.durations:
        refuse_unread_times(sheet)
    if is_variant:
        data |= _variant(sheet, times, depot, options)
        problem = delivery_problem(data, options, is_open=bool(data.pop("open_routes", 0)))
    else:
        data |= _amounts(sheet, ROUTING[problem].array_fields(), depot)
    if matrix is not None:
        data["matrix"], kind = _matrix(matrix, sheet)
        convention = f"the {kind} in {matrix.name}"
    if times:
        data |= _travel_times(sheet, options, needed=times.is_clock or metric is Metric.SPHERE)
    if matrix is not None and metric is Metric.SPHERE:
        data["coords"] = ROUTING["tsp"](coords=data["coords"][None], metric=metric).plane()[0]
    data, order = depot_first(data, rows, depot)
    numbers = [i if isinstance(i, int) else k + 1 for k, i in enumerate(ids)]
    own = [ids[k] for k in order], [numbers[k] for k in order]
    names = list(sheet.cells["name"].iloc[order]) if "name" in sheet else None
    is_clock = bool(times and times.is_clock)
    instances = build(problem, data, options, own[0], is_clock=is_clock, metric=metric)
    if "min_prize" in data:
        require_enough_prize(instances)
    if times and not times.states_start:
        instances = _starting_when_needed(instances)
    return Loaded(instances, *own, order, convention, names, is_clock=is_clock)


def _matrix(path: Path, sheet: Sheet, kinds: Sequence[str] = OSRM_KINDS) -> tuple[Floats, str]:
    with reading(path) as plain:
        found = read_matrix(plain, len(sheet.cells), lambda labels: _places(labels, sheet), kinds)
    return found.values, found.kind


def _variant(sheet: Sheet, times: Times | None, depot: int, options: ReadOptions) -> dict[str, Any]:
    """Where stops only have times, any number of them fit a vehicle."""
    taken = SERVICE_COLUMNS if times else ["service_duration"]
    data = _amounts(sheet, {k: v for k, v in VRP.array_fields().items() if k not in taken}, depot)
    if not np.any(data.get("backhaul")) and "b" not in (options.problem or ""):
        data.pop("backhaul", None)
    if "demand" not in data and "backhaul" not in data:
        if options.capacity is not None:
            raise InputError("--capacity needs a column called demand, and it has none")
        data.setdefault("capacity", 1)
    data.setdefault("demand", np.zeros(len(sheet.cells)))
    if times:
        data |= {"time_windows": times.windows, "service_duration": times.service}
    return data


def _travel_times(sheet: Sheet, options: ReadOptions, *, needed: bool) -> dict[str, Any]:
    """In minutes. OSRM's are in seconds."""
    if options.speed is not None and options.durations is not None:
        raise InputError("give either --speed or --durations")
    if options.durations is not None:
        values, kind = _matrix(Path(options.durations), sheet, ["durations"])
        return {"duration_matrix": values / 60 if kind == "durations" else values}
    if options.speed is not None or "pace" in sheet:
        return {}
    if options.matrix is not None and suffix_of(Path(options.matrix)) == ".json":
        with suppress(UnknownFormat):
            return {"duration_matrix": _matrix(Path(options.matrix), sheet, ["durations"])[0] / 60}
    if needed:
        raise InputError(
            "its time windows need travel times; give --speed, in distance an hour (km/h with "
            "latitudes; 60 if distances are minutes), or --durations, a matrix of minutes"
        )
    return {}


def _starting_when_needed(instances: VRP) -> VRP:
    """A depot without an opening time opens when the first vehicle could have reason to leave."""
    windows = instances.windows().copy()
    leaving = windows[..., 0] - instances.duration(0, np.arange(instances.nodes))
    first = leaving[:, 1:].min(initial=windows[0, 0, 1], where=np.isfinite(leaving[:, 1:]))
    windows[:, 0, 0] = max(windows[0, 0, 0], np.floor(first))
    return replace(instances, time_windows=windows)


def _depot(sheet: Sheet) -> int:
    for column, marks in (("depot", _DEPOT_MARKS), ("name", ("depot",)), ("id", ("depot",))):
        if column in sheet and len(
            at := np.flatnonzero(sheet.cells[column].str.lower().isin(marks))
        ):
            if len(at) > 1:
                raise unhandled("several depots")
            return int(at[0])
    return 0


def _positions(sheet: Sheet) -> tuple[dict[str, Any], Metric, str]:
    if "latitude" in sheet and "longitude" in sheet:
        coords = sheet.complete(["latitude", "longitude"])
        off_earth = (np.abs(coords) > (90, 360)).any(axis=1)
        sheet.refuse_rows(off_earth, "is not on Earth; are latitude and longitude swapped?")
        return {"coords": coords}, Metric.SPHERE, "kilometres along the Earth's surface"
    data = {"coords": sheet.complete(["x", "y"])} if "x" in sheet and "y" in sheet else {}
    return data, Metric.EXACT, "Euclidean, not rounded"


def _amounts(sheet: Sheet, fields: Mapping[str, Any], depot: int) -> dict[str, Any]:
    """Columns that the chosen problem has no use for are left aside."""
    usable = [name for name in fields if name in sheet]
    at_depot = np.arange(len(sheet.cells))[:, None] == depot
    per_node = [name for name in usable if fields[name]["shape"] == ("nodes",)]
    # Beside a column of pickups, each stop has only one of its two amounts.
    has_pickups = "backhaul" in usable and bool(sheet.cells["backhaul"].any())
    data: dict[str, Any] = {
        name: sheet.complete([name], at_depot | has_pickups | (name == "backhaul"))[:, 0]
        for name in per_node
    }
    if "demand" in data and data["demand"][depot]:
        raise InputError(
            f"row {sheet.cells.index[depot]} is taken for the depot, but has a demand; "
            "put the depot first, or name it 'depot'"
        )
    for name in (name for name in usable if name in SCALARS):
        if (stated := sheet.setting(name, at_depot[:, 0])) is not None:
            data[name] = stated
    return data


def _places(labels: list[str], stops: Sheet) -> list[int]:
    places, count = {label.lower(): k for k, label in enumerate(labels)}, len(labels)
    named = [list(stops.cells[column].str.lower()) for column in ("id", "name") if column in stops]
    counted = [[str(first + k) for k in range(count)] for first in (0, 1)]
    for names in named + counted:
        if sorted(names) == sorted(places):
            return [places[name] for name in names]
    stranger = next((label for label in labels if not any(label.lower() in n for n in named)), None)
    raise InputError(
        f"'{stranger}' is no stop's name" if stranger is not None else "it names a stop twice"
    )


def stops_text(instance: Instances) -> str:
    data: dict[str, Any] = {name: rows[0] for name, rows in instance.arrays().items()}
    if "min_prize" in data:  # A generated instance may fall short, and then all of it will do.
        most = max(data[name].sum() for name in ("prize", "sealed_prize") if name in data)
        data["min_prize"] = min(data["min_prize"], most)
    x, y = data.pop("coords").T
    if "time_windows" in data:
        data["opens"], data["closes"] = data.pop("time_windows").T
    frame = pd.DataFrame({"id": range(instance.nodes), "x": x, "y": y, **data})
    return frame.rename(columns={"sealed_prize": "real_prize"}).to_csv(index=False)
