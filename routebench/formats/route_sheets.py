"""Routes as a CSV, with a row for each stop in the order of the visits."""

from pathlib import Path
from typing import Any

import pandas as pd

from routebench.common.errors import InputError
from routebench.common.wording import inert
from routebench.formats.loaded import Loaded, arrival_times, reading
from routebench.formats.sheets import read_sheet, require_distinct
from routebench.formats.solutions import Written
from routebench.problems import VRP, Instances, Routes
from routebench.problems.routes import by_route

_SYNONYMS = {"route": ("vehicle",), "visit": ("order", "sequence"), "id": (), "quantity": ()}


def route_sheet_text(loaded: Loaded[Instances], routes: Routes, separator: str) -> str:
    """Each route starts with the depot's row, where there is one, and unless open ends with it."""
    instances, visits = loaded.instances, routes.to_lists()[0]
    has_depot, is_open = instances.has_depot, isinstance(instances, VRP) and instances.is_open
    arrivals, rows = arrival_times(loaded, routes), []
    for route, places in enumerate(by_route(range(len(visits)), visits, has_depot) or [[]], 1):
        stops = [(visits[place], place) for place in places]
        if has_depot:
            stops = [(0, -1), *stops, *[(0, places[-1] + 1 if places else -1)] * (not is_open)]
        for visit, (node, place) in enumerate(stops, int(not has_depot)):
            row: dict[str, Any] = {"route": route, "visit": visit, "id": inert(loaded.ids[node])}
            row |= {} if loaded.names is None else {"name": inert(loaded.names[node])}
            if routes.quantities is not None:
                row["quantity"] = routes.quantities[0, place] if node else 0.0
            if arrivals is not None:
                row["arrival"] = loaded.time(arrivals[place]) if place >= 0 else ""
            rows.append(row)
    return pd.DataFrame(rows).to_csv(
        sep=separator,
        index=False,
        lineterminator="\n",
        float_format=lambda value: str(value).removesuffix(".0"),
    )


def read_route_sheet(path: Path) -> Written:
    with reading(path) as plain:
        sheet = read_sheet(plain, _SYNONYMS, {"route", "id"}.issubset, "route and id")
        require_distinct(sheet, _SYNONYMS)
        numeric = [name for name in ("visit", "quantity") if name in sheet]
        stops = sheet.cells[["route", "id"]].assign(
            **{n: sheet.complete([n])[:, 0] for n in numeric}
        )
        if (blank := stops.index[(stops[["route", "id"]] == "").any(axis=1)]).size:
            raise InputError(f"row {blank[0]} needs both a route and an id")
    routes = [route for _, route in stops.groupby("route", sort=False)]
    if "visit" in sheet:
        routes = [route.sort_values("visit", kind="stable") for route in routes]
    amounts = [list(route["quantity"]) for route in routes] if "quantity" in sheet else None
    return Written([list(route["id"]) for route in routes], "ids", amounts)
