"""Solutions that were computed elsewhere, for many instances."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Floats, as_array
from routebench.common.errors import InputError
from routebench.formats.array_files import read_npz
from routebench.formats.loaded import reading
from routebench.formats.sections import to_numbers
from routebench.problems import END, Routes
from routebench.problems.routes import flatten

_SYNONYMS = {
    "instance": (),
    "routes": ("route", "tour", "tours", "visits", "actions", "solution"),
    "quantities": (),
    "placements": (),
    "seconds": ("time", "duration"),
}


class Entry(NamedTuple):
    """`instance` is a place in the set or a file's name. Nodes count from 0, the depot first."""

    instance: str
    lists: dict[str, Floats]  # By the fields of a solution.
    seconds: float


def read_entries(path: Path) -> list[Entry]:
    with reading(path) as plain:
        reader = {".npz": _from_npz, ".csv": _from_csv}.get(plain.suffix.lower(), _from_json)
        return entries_of(reader(plain))


def entries_of(records: Any) -> list[Entry]:
    """Each record is a list of visits or of routes, or a dict that holds one."""
    records = records.to_lists() if isinstance(records, Routes) else records
    records = as_array(records).tolist() if hasattr(records, "shape") else records
    if not isinstance(records, list | tuple) or not records:
        raise InputError("it holds no routes")
    return [_entry(place, record) for place, record in enumerate(records)]


def _entry(place: int, record: Any) -> Entry:
    named = record if isinstance(record, dict) else {"routes": record}
    values = {
        key: named[word]
        for key, words in _SYNONYMS.items()
        for word in (*words, key)
        if word in named
    }
    try:
        seconds = float(np.nan if values.get("seconds") is None else values["seconds"])
        boxes = np.asarray(values.get("placements") or (), float).ravel()
        lists = {"placements": boxes} if len(boxes) else _routes(values)
        if seconds < 0:
            raise ValueError
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"entry {place + 1} must have routes of whole numbers or placements, and may have "
            "an instance, seconds, and a quantity for each visit"
        ) from error
    return Entry(str(values.get("instance", place)).removesuffix(".0"), lists, seconds)


def _routes(values: dict[str, Any]) -> dict[str, Floats]:
    visits, amounts = np.array(flatten(values["routes"]), float), values.get("quantities")
    if amounts and np.ndim(amounts[0]):
        amounts = [amount for route in amounts if route for amount in (0, *route)][1:]
    lists = {"visits": visits} | ({"quantities": np.array(amounts, float)} if amounts else {})
    if any(given.shape != (len(visits),) for given in lists.values()):
        raise ValueError
    if not ((visits == np.trunc(visits)) & (np.abs(visits) < 2**31)).all():
        raise ValueError
    end = len(visits)
    while end and (visits[end - 1] == END or (end > 1 and visits[end - 1] == visits[end - 2] <= 0)):
        end -= 1  # Batched models pad their output, with -1 or by staying at the depot.
    return {name: given[:end] for name, given in lists.items()}


def _from_json(path: Path) -> list[Any]:
    text = path.read_text(encoding="utf-8-sig")
    try:
        lines = path.suffix.lower() == ".jsonl"
        found = (
            [json.loads(t) for t in text.splitlines() if t.strip()] if lines else json.loads(text)
        )
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"routes go in .json, .jsonl, .csv or .npz, and this is no JSON ({error})"
        ) from error
    return found if isinstance(found, list) else [found]


def _from_npz(path: Path) -> list[Any]:
    arrays = {name: np.atleast_1d(array).tolist() for name, array in read_npz(path).items()}
    if len(set(map(len, arrays.values()))) > 1:
        raise InputError("its arrays must all have a row for each instance")
    return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]


def _from_csv(path: Path) -> list[Any]:
    from routebench.formats.sheets import read_sheet, require_distinct

    sheet = read_sheet(
        path,
        _SYNONYMS,
        lambda names: "routes" in names or "placements" in names,
        "instance and route",
    )
    require_distinct(sheet, _SYNONYMS)
    columns: dict[str, Any] = {"instance": sheet.cells["instance"]} if "instance" in sheet else {}
    columns |= {"seconds": sheet.numbers(["seconds"])[:, 0]} if "seconds" in sheet else {}
    for name in (name for name in ("routes", "quantities", "placements") if name in sheet):
        between = " " if name == "placements" else " 0 "
        words = (re.sub(r"\]\s*,?\s*\[", between, cell) for cell in sheet.cells[name])
        columns[name] = [to_numbers(re.findall(r"[^\s,;\[\]]+", w), name).tolist() for w in words]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
