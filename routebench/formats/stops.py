"""A CSV of stops, with an optional second CSV of road distances."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from routebench.common.errors import InputError
from routebench.formats.loaded import (
    Loaded,
    ReadOptions,
    build,
    depot_first,
    reading,
    require_enough_prize,
    require_size,
    unhandled,
)
from routebench.formats.matrices import read_matrix
from routebench.formats.sheets import Sheet
from routebench.formats.stop_columns import implied_problem, read_stop_sheet
from routebench.problems import ROUTING, SCALARS, Instances, Metric

_DEPOT_MARKS = ("1", "1.0", "true", "yes", "y", "x", "depot")


def read_stops(path: Path, options: ReadOptions) -> Loaded[Instances]:
    matrix = Path(options.matrix) if options.matrix else None
    sheet = read_stop_sheet(path, matrix is not None)
    rows = len(sheet.cells)
    require_size(rows, matrix=matrix is not None)
    problem = options.problem or implied_problem(sheet)
    ids, depot = sheet.ids(), _depot(sheet) if ROUTING[problem].has_depot else 0
    data, metric, convention = _positions(sheet)
    data |= _amounts(sheet, problem, depot)
    if matrix is not None:
        with reading(matrix) as plain:
            data["matrix"], _, kind = read_matrix(
                plain, rows, lambda labels: _places(labels, sheet)
            )
            convention = f"the {kind} in {matrix.name}"
        if metric is Metric.SPHERE:
            data["coords"] = ROUTING["tsp"](coords=data["coords"][None], metric=metric).plane()[0]
    data, order = depot_first(data, rows, depot)
    numbers = [i if isinstance(i, int) else k + 1 for k, i in enumerate(ids)]
    own = [ids[k] for k in order], [numbers[k] for k in order]
    names = list(sheet.cells["name"].iloc[order]) if "name" in sheet else None
    instances = build(problem, data, options, metric=metric)
    if "min_prize" in data:
        require_enough_prize(instances)
    return Loaded(instances, *own, order, convention, names)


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


def _amounts(sheet: Sheet, problem: str, depot: int) -> dict[str, Any]:
    """Columns that the chosen problem has no use for are left aside."""
    usable = [name for name in ROUTING[problem].array_fields() if name in sheet]
    at_depot = np.arange(len(sheet.cells))[:, None] == depot
    per_node = [
        name for name in usable if ROUTING[problem].array_fields()[name]["shape"] == ("nodes",)
    ]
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
    frame = pd.DataFrame({"id": range(instance.nodes), "x": x, "y": y, **data})
    return frame.rename(columns={"sealed_prize": "real_prize"}).to_csv(index=False)
