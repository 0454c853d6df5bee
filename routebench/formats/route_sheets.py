"""Routes as a CSV, with a row for each stop in the order of the visits."""

from pathlib import Path
from typing import Any

import pandas as pd

from routebench.common.errors import InputError
from routebench.common.wording import inert
from routebench.formats.loaded import Loaded, reading
from routebench.formats.sheets import read_sheet, require_distinct
from routebench.formats.solutions import Written
from routebench.problems import Instances, Routes
from routebench.problems.routes import by_route

_SYNONYMS = {"route": ("vehicle",), "visit": ("order", "sequence"), "id": (), "quantity": ()}


def route_sheet_text(loaded: Loaded[Instances], routes: Routes, separator: str) -> str:
    """Each route starts and ends with the depot's row, where there is a depot."""
    visits, has_depot = routes.to_lists()[0], loaded.instances.has_depot
    amounts = [0.0] * len(visits) if routes.quantities is None else routes.quantities[0].tolist()
    depot, rows = [(0, 0.0)] if has_depot else [], []
    tours = by_route(list(zip(visits, amounts, strict=False)), visits, has_depot) or [[]]
    for route, stops in enumerate(tours, 1):
        for visit, (node, amount) in enumerate([*depot, *stops, *depot], int(not has_depot)):
            row: dict[str, Any] = {"route": route, "visit": visit, "id": inert(loaded.ids[node])}
            row |= {} if loaded.names is None else {"name": inert(loaded.names[node])}
            rows.append(row if routes.quantities is None else row | {"quantity": amount})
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
