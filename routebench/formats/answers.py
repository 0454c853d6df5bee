"""A solution in the words of its instance's file, whatever its form."""

from functools import singledispatch
from pathlib import Path
from typing import Any

import numpy as np

from routebench.formats.instances import SHEET_SUFFIXES
from routebench.formats.loaded import Loaded, arrival_times
from routebench.formats.packings import packing_text, records
from routebench.formats.solutions import solution_text
from routebench.problems import Placements, Routes
from routebench.problems.routes import by_route


@singledispatch
def described(found: Any, loaded: Loaded[Any]) -> dict[str, Any]:
    """What JSON says of it. There are always `routes`: lists of the file's own ids."""
    raise NotImplementedError


@described.register
def _(found: Routes, loaded: Loaded[Any]) -> dict[str, Any]:
    visits, has_depot = found.to_lists()[0], loaded.instances.has_depot
    lists: dict[str, Any] = {"routes": [loaded.ids[node] for node in visits]}
    lists |= {} if found.quantities is None else {"quantities": found.quantities[0].tolist()}
    if (arrivals := arrival_times(loaded, found)) is not None:
        starts = np.maximum(arrivals[: len(visits)], loaded.instances.time_windows[0, visits, 0])
        for name, times in (("arrivals", arrivals), ("starts", starts.tolist())):
            lists[name] = list(map(loaded.time, times)) if loaded.is_clock else times
    cut = {name: by_route(values, visits, has_depot) for name, values in lists.items()}
    return cut | ({"depot": loaded.ids[0]} if has_depot else {})


@described.register
def _(found: Placements, loaded: Loaded[Any]) -> dict[str, Any]:
    """Its one route is the order of loading."""
    boxes = records(loaded, found) if found.lengths()[0] else []
    return {"routes": [[box["id"] for box in boxes]] if boxes else [], "placements": boxes}


@singledispatch
def as_text(found: Any, loaded: Loaded[Any], objective: float, path: Path) -> str:
    """As CSV if `path` ends so, or else in the format that is usual for its problem."""
    if path.suffix.lower() in SHEET_SUFFIXES:
        from routebench.formats.route_sheets import route_sheet_text

        return route_sheet_text(loaded, found, "\t" if path.suffix.lower() == ".tsv" else ",")
    return solution_text(loaded, found, objective, path.stem)


@as_text.register
def _(found: Placements, loaded: Loaded[Any], objective: float, path: Path) -> str:
    return packing_text(loaded, found)
