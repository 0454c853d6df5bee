"""A CSV of boxes to pack."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from routebench.common.errors import InputError, unknown
from routebench.formats.loaded import PACKING_CONVENTION, Loaded, ReadOptions, packings
from routebench.formats.sheets import Sheet, heading, read_sheet, require_distinct
from routebench.problems import Packing
from routebench.problems.packing import Rotation

# In the order of the axes. Of those that a file has, the last points up.
_EDGES = {"length": ("l",), "width": ("w",), "depth": ("d",), "height": ("h",)}
_SYNONYMS = {
    "id": ("no", "nr", "boxid", "itemid", "sku"),
    "name": ("box", "item", "label"),
    **_EDGES,
    "quantity": ("qty", "count", "pieces", "pcs", "copies", "amount"),
    "weight": ("mass",),
    "rotation": ("rotate", "rotatable", "orientation", "orientations"),
    "upright": ("thissideup", "keepupright"),
    "max_offset": (),
}
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")
_WORDS = {
    "rotation": {
        **dict.fromkeys(("", "any", "all", "free", *_YES), Rotation.ANY),
        **dict.fromkeys(("upright", "thissideup"), Rotation.UPRIGHT),
        **dict.fromkeys(("none", "fixed", *_NO), Rotation.NONE),
    },
    "upright": dict.fromkeys(("", *_NO), Rotation.ANY) | dict.fromkeys(_YES, Rotation.UPRIGHT),
}
_CONSTRAINTS = {"limits on stacking": r"fragile|(non|not)?stackable|max(imum)?(load|stack).*"}


def read_boxes(path: Path, options: ReadOptions) -> Loaded[Packing]:
    sheet = read_sheet(
        path, _SYNONYMS, lambda names: len(names & _EDGES.keys()) > 1, "width and height"
    )
    require_distinct(sheet, _SYNONYMS)
    sheet.refuse_extras(_CONSTRAINTS)
    edges = [name for name in _EDGES if name in sheet]
    if len(edges) > 3:
        raise InputError("a box has three edges, not all of length, width, depth and height")
    data: dict[str, Any] = {"sizes": sheet.complete(edges)}
    sheet.refuse_rows((data["sizes"] <= 0).any(axis=1), "has an edge that is not above zero")
    if "weight" in sheet and sheet.cells["weight"].any():
        data["weight"] = sheet.complete(["weight"])[:, 0]
    if limits := [_rotations(sheet, column) for column in _WORDS if column in sheet]:
        data["rotation"] = np.max(limits, axis=0)
    counts = _counts(sheet)
    data = {name: np.repeat(rows, counts, axis=0)[None] for name, rows in data.items()}
    if "max_offset" in sheet and (limit := sheet.setting("max_offset")) is not None:
        data["max_offset"] = np.array([limit])
    ids = [
        name if count == 1 else f"{name}#{copy + 1}"
        for name, count in zip(sheet.ids(), counts, strict=True)
        for copy in range(count)
    ]
    if len(set(map(str, ids))) < len(ids):
        raise InputError("copies of a box are named like name#2, and so is another box; rename it")
    places = range(len(ids))
    return Loaded(packings(data, options), ids, places, places, PACKING_CONVENTION)


def _counts(sheet: Sheet) -> list[int]:
    counts = (
        sheet.complete(["quantity"])[:, 0] if "quantity" in sheet else np.ones(len(sheet.cells))
    )
    uncountable = (counts < 0) | (counts % 1 != 0)
    sheet.refuse_rows(uncountable, "has a quantity that is not a whole number of boxes")
    if counts.sum() > Packing.max_n:
        raise InputError(f"{counts.sum():,.0f} boxes are more than the limit of {Packing.max_n:,}")
    return [int(count) for count in counts]


def _rotations(sheet: Sheet, column: str) -> list[Rotation]:
    words = _WORDS[column]
    for row, cell in sheet.cells[column].items():
        if heading(cell) not in words:
            raise unknown(f"{column} in row {row}:", cell, filter(None, words))
    return [words[heading(cell)] for cell in sheet.cells[column]]


def boxes_text(instance: Packing) -> str:
    names = ["length", "width", "height"][-instance.axes :]
    frame = pd.DataFrame(instance.sizes[0], columns=names)
    return frame.to_csv(index_label="id", float_format="%.17g")
