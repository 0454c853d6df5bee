"""Which column of a CSV of stops holds what."""

import re
from dataclasses import replace
from pathlib import Path

from routebench.common.errors import InputError
from routebench.formats.loaded import unhandled
from routebench.formats.sheets import Sheet, heading, read_sheet, require_distinct
from routebench.problems import ROUTING, SCALARS, VRP


def _time_words(alone: str, of_a_window: str) -> tuple[str, ...]:
    own = (word + end for word in alone.split() for end in ("", "time", "date", "at", "arrival"))
    windows = "tw", "window", "timewindow"
    return *own, *(window + word for window in windows for word in of_a_window.split())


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
    "backhaul": ("backhauls", "pickup", "pickups"),
    "opens": _time_words("open opens opening ready earliest start", "start early open from"),
    "closes": _time_words("close closes closing due latest end deadline", "end late close to"),
    "window": ("timewindow", "tw", "deliverywindow", "openinghours"),
    "service_duration": tuple(
        f"service{kind}{unit}"
        for kind in ("", "time", "duration")
        for unit in ("", "min", "mins", "minutes", "s", "sec", "seconds", "h", "hours")
        if (kind, unit) != ("time", "")
    ),
    **dict.fromkeys(sorted(SCALARS), ()),
}
_POSITIONS = {"x", "y"}, {"latitude", "longitude"}
_CONSTRAINTS = {
    "time windows under another heading than opens and closes": (
        r"(?!window$)(tw|.*window|earliest|latest).*"
    ),
    "pickups under another heading than backhaul": r"pickup.*|backhaul.+",
}
_UNITS = {
    "kg": ("kgs", "kilo", "kilos", "kilograms"),
    "t": ("tons", "tonnes"),
    "lb": ("lbs", "pounds"),
    "l": ("litres", "liters"),
    "m": ("metres", "meters"),
    "km": ("kilometres", "kilometers"),
    "mi": ("miles",),
    "pcs": ("pieces", "units", "items"),
    **dict.fromkeys(("g", "m3", "pallets", "boxes", "cases", "deg", "degrees"), ()),
}
_UNIT = "|".join(word for unit, words in _UNITS.items() for word in (unit, *words))
# These may come with whose they are, and with a unit: stop_lat, demand_kg, VehicleCapacity.
_QUALIFIED = re.compile(
    r"(?:stop|customer|cust|client|node|location|loc|site|delivery|order|vehicle|truck)?"
    rf"(x|y|lat|latitude|lon|lng|long|longitude|demand|prize|penalty|capacity|maxlength|backhaul|pickup)"
    rf"(?:{_UNIT})?"
)
# A limit is in the units of what it limits.
_SAME_UNIT = ("demand", "capacity"), ("backhaul", "capacity"), ("x", "y"), ("x", "max_length")
_AMOUNTS = "demand", "prize", "penalty"


def read_stop_sheet(path: Path, has_matrix: bool) -> Sheet:
    def suffices(names: set[str]) -> bool:
        found = set(_qualified(list(names)))
        placed = any(pair <= found for pair in _POSITIONS)
        return placed or (has_matrix and len(found & set(_SYNONYMS)) >= min(2, len(names) or 1))

    sheet = read_sheet(
        path, _SYNONYMS, suffices, "x and y, latitude and longitude, or width and height"
    )
    sheet = replace(sheet, cells=sheet.cells.set_axis(_qualified([*sheet.cells.columns]), axis=1))
    require_distinct(sheet, _SYNONYMS)
    sheet.refuse_extras(_CONSTRAINTS)
    for pair in _SAME_UNIT:
        headings = [sheet.heading_of(name) for name in pair if name in sheet]
        if len(set(filter(None, map(_unit, headings)))) > 1:
            raise InputError(f"the columns {' and '.join(headings)} must be in the same unit")
    return sheet


def implied_problem(sheet: Sheet, *, is_variant: bool) -> str:
    """The problem that leaves out none of the sheet's limits and amounts, but for its variant."""
    if "demand" in sheet and ("prize" in sheet or "penalty" in sheet):
        raise InputError("it has both demands and prizes; say which count with --problem")
    marks = {"sealed_prize": "spctsp", "penalty": "pctsp", "prize": "op", "demand": "cvrp"}
    problem = next((problem for column, problem in marks.items() if column in sheet), "tsp")
    if is_variant and problem not in ("tsp", "cvrp"):
        raise unhandled("prizes together with time windows, backhauls or open routes")
    problem = "cvrp" if is_variant else problem
    used = (VRP if is_variant else ROUTING[problem]).array_fields()
    if is_variant and "demand" not in sheet and "backhaul" not in sheet:
        used = {name: each for name, each in used.items() if name != "capacity"}
    for place, name in enumerate(sheet.cells.columns):
        cells = sheet.cells.iloc[:, place]
        is_limit = name in SCALARS - {"service_time"} or "capacity" in heading(name)
        is_amount = any(word in heading(name) and word not in sheet for word in _AMOUNTS)
        is_void = not cells.any() or (name == "vehicles" and cells.isin(("", "1")).all())
        if (is_limit or is_amount) and name not in used and not is_void:
            raise InputError(
                f"as {problem}, its column '{sheet.headings[place]}' would be ignored; the amounts "
                f"go under {', '.join(_AMOUNTS)}, or say --problem {problem} to ignore it"
            )
    return problem


def _qualified(names: list[str]) -> list[str]:
    """Headings like stop_lat stand for what no plain heading does."""
    known = {word: name for name, words in _SYNONYMS.items() for word in (heading(name), *words)}
    taken = set(names)
    if any(pair <= taken for pair in _POSITIONS):
        taken = taken.union(*_POSITIONS)
    meanings = (
        found and known[found[1]] for found in map(_QUALIFIED.fullmatch, map(heading, names))
    )
    return [m if m and m not in taken else name for name, m in zip(names, meanings, strict=True)]


def _unit(text: str) -> str | None:
    found = re.search(rf"(?:[\W_]|(?<=[a-z])(?=[A-Z]))((?i:{_UNIT}))\W*$", text)
    word = found and found[1].lower()
    return next((unit for unit, words in _UNITS.items() if word in (unit, *words)), None)
