"""Files that hold a packing: a CSV with a row for each box, or our own JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from routebench.common.errors import InputError
from routebench.common.wording import inert
from routebench.formats.loaded import Loaded, reading
from routebench.formats.solutions import Statement, by_label, label_key
from routebench.problems import Packing, Placements


def _columns(instance: Packing) -> list[str]:
    axes = "xyz"[: instance.axes]
    return [*axes, *(f"d{axis}" for axis in axes)]


def records(loaded: Loaded[Packing], found: Placements) -> list[dict[str, Any]]:
    """Each box's id, corner and extents, from the bottom up: an order in which to load them."""
    (corners,), (extents,) = loaded.instances.boxes(found)
    values, names = np.hstack([corners, extents]).tolist(), _columns(loaded.instances)
    return [
        {"id": loaded.ids[box], **dict(zip(names, values[box], strict=True))}
        for box in np.lexsort(corners.T).tolist()
    ]


def packing_text(loaded: Loaded[Packing], found: Placements) -> str:
    import pandas as pd

    frame = pd.DataFrame(records(loaded, found))
    return frame.assign(id=frame["id"].map(inert)).to_csv(
        index=False, lineterminator="\n", float_format=lambda x: str(x).removesuffix(".0")
    )


def read_packing(path: Path, loaded: Loaded[Packing]) -> tuple[Placements, Statement]:
    """Raise KeyError for a box that the instance does not have."""
    from routebench.formats.sheets import read_sheet, require_distinct

    names = _columns(loaded.instances)
    with reading(path) as plain:
        text, stated = plain.read_text(encoding="utf-8-sig"), None
        if text.lstrip().startswith("{"):
            labels, values, stated = _from_json(text, names)
        else:
            synonyms = {"id": ("name", "box", "item"), **dict.fromkeys(names, ())}
            sheet = read_sheet(plain, synonyms, set(synonyms).issubset, ", ".join(synonyms))
            require_distinct(sheet, synonyms)
            labels, values = list(sheet.cells["id"]), sheet.complete(names)
        boxes = by_label(loaded.ids)
        placed = np.full((1, loaded.instances.n, len(names)), np.nan)
        for label, row in zip(labels, values, strict=True):
            if not np.isnan(placed[0, box := boxes[label_key(label)], 0]):
                raise InputError(f"box {label} is placed twice")
            placed[0, box] = row
        return Placements(placed), Statement(stated=stated)


def _from_json(text: str, names: list[str]) -> tuple[list[Any], Any, str | None]:
    try:
        given = json.loads(text)
        values = [[float(box[name]) for name in names] for box in given["placements"]]
        labels = [box["id"] for box in given["placements"]]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        due = ", ".join(names)
        raise InputError(f'it is not a JSON object whose "placements" have id, {due}') from error
    return labels, values, None if given.get("objective") is None else str(given["objective"])
