"""A CSV of stops, with an optional second CSV of road distances."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats.loaded import (
    Loaded,
    ReadOptions,
    build,
    depot_first,
    matrix_beside,
    reading,
    require_size,
)
from routebench.formats.sheets import Sheet, read_grid, read_sheet, require_distinct
from routebench.problems import ROUTING, SCALARS, Instances, Metric
from routebench.problems.batch import PER_NODE

_SYNONYMS = {
    "id": ("no", "nr", "node", "nodeid", "stopid", "customerid", "custno"),
    "name": ("stop", "label", "stopname"),
    "depot": ("isdepot", "type"),
    "x": ("xcoord", "xcoordinate", "easting"),
    "y": ("ycoord", "ycoordinate", "northing"),
    "latitude": ("lat",),
    "longitude": ("lon", "lng", "long"),
    "demand": ("demands", "load", "quantity", "qty"),
    "prize": ("prizes", "score", "profit", "reward"),
    "penalty": (),
    "sealed_prize": ("realprize",),
    **dict.fromkeys(sorted(SCALARS), ()),
}
_CONSTRAINTS = {
    "time windows": r"(tw|.*window|earliest|latest).*|(ready|due|open|close|start|end)(time|date)?",
    "pickups": r"pickup.*|backhaul.*",
}
_DEPOT_MARKS = ("1", "1.0", "true", "yes", "y", "x", "depot")


def read_stops(path: Path, options: ReadOptions) -> Loaded[Instances]:
    matrix = Path(options.matrix) if options.matrix else matrix_beside(path)
    sheet = _read(path, matrix is not None)
    rows = len(sheet.cells)
    require_size(rows, matrix=matrix is not None)
    problem = options.problem or _implied_problem(sheet)
    ids, depot = sheet.ids(), _depot(sheet) if ROUTING[problem].has_depot else 0
    data, metric, convention = _positions(sheet)
    data |= _amounts(sheet, problem, depot)
    if matrix is not None:
        with reading(matrix):
            data["matrix"] = _road_distances(matrix, sheet)
            convention = f"the matrix in {matrix.name}"
        if metric is Metric.SPHERE:
            data["coords"] = ROUTING["tsp"](coords=data["coords"][None], metric=metric).plane()[0]
    data, order = depot_first(data, rows, depot)
    numbers = [i if isinstance(i, int) else k + 1 for k, i in enumerate(ids)]
    own = [ids[k] for k in order], [numbers[k] for k in order]
    names = list(sheet.cells["name"].iloc[order]) if "name" in sheet else None
    return Loaded(build(problem, data, options, metric=metric), *own, order, convention, names)


def _read(path: Path, has_matrix: bool) -> Sheet:
    def suffices(names: set[str]) -> bool:
        placed = {"x", "y"} <= names or {"latitude", "longitude"} <= names
        return placed or (has_matrix and len(names & set(_SYNONYMS)) >= min(2, len(names) or 1))

    sheet = read_sheet(
        path, _SYNONYMS, suffices, "x and y, latitude and longitude, or width and height"
    )
    require_distinct(sheet, _SYNONYMS)
    sheet.refuse_extras(_CONSTRAINTS)
    return sheet


def _implied_problem(sheet: Sheet) -> str:
    marks = {"sealed_prize": "spctsp", "penalty": "pctsp", "prize": "op", "demand": "cvrp"}
    if "demand" in sheet and "prize" in sheet:
        raise InputError("it has both demands and prizes; say which count with --problem")
    return next((problem for column, problem in marks.items() if column in sheet), "tsp")


def _depot(sheet: Sheet) -> int:
    for column, marks in (("depot", _DEPOT_MARKS), ("name", ("depot",)), ("id", ("depot",))):
        if column in sheet and len(
            at := np.flatnonzero(sheet.cells[column].str.lower().isin(marks))
        ):
            if len(at) > 1:
                raise InputError("it needs several depots, which routebench does not handle")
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


def _amounts(sheet: Sheet, problem: str, depot: int) -> dict[str, Any]:
    """Columns that the chosen problem has no use for are left aside."""
    usable = [name for name in ROUTING[problem].array_fields() if name in sheet]
    at_depot = np.arange(len(sheet.cells))[:, None] == depot
    per_node = [name for name in usable if ROUTING[problem].array_fields()[name] == PER_NODE]
    data: dict[str, Any] = {name: sheet.complete([name], at_depot)[:, 0] for name in per_node}
    if "demand" in data and data["demand"][depot]:
        raise InputError(
            f"row {sheet.cells.index[depot]} is taken for the depot, but has a demand; "
            "put the depot first, or name it 'depot'"
        )
    for name in (name for name in usable if name in SCALARS):
        if (stated := sheet.setting(name, at_depot[:, 0])) is not None:
            data[name] = stated
    return data


def _road_distances(path: Path, stops: Sheet) -> Floats:
    """From each row's stop to each column's: in the stops' order, or in any under their names."""
    grid, count = read_grid(path), len(stops.cells)
    cells, (height, width) = grid.cells, grid.cells.shape
    if not (0 <= height - count <= 1 and 0 <= width - count <= 1):
        raise InputError(f"it has {height} rows and {width} columns, but there are {count} stops")
    body = cells.iloc[height - count :, width - count :]
    rows = columns = list(range(count))
    if height > count:
        rows = columns = _places(list(cells.iloc[0, width - count :]), stops)
    if width > count:
        rows = _places(list(cells.iloc[height - count :, 0]), stops)
        columns = columns if height > count else rows
    body = body.iloc[rows, columns].mask(np.eye(count, dtype=bool), "0")
    return Sheet(body, grid.separator).complete(list(body.columns))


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
    x, y = data.pop("coords").T
    frame = pd.DataFrame({"id": range(instance.nodes), "x": x, "y": y, **data})
    return frame.rename(columns={"sealed_prize": "real_prize"}).to_csv(index=False)
