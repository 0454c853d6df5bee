"""The time windows and service times of a CSV of stops, as numbers or as a clock shows them."""

import re
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats.sheets import Sheet

WINDOW_COLUMNS = "opens", "closes", "window"
SERVICE_COLUMNS = "service_duration", "service_time"

_CLOCK = re.compile(
    r"(?:(?P<day>\d{4}-\d\d-\d\d)[ t])?(?P<hours>\d{1,3})"
    r"(?:(?:[:h]|\.(?=\d\d\s*[ap]))(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?"
    r"\s*(?:(?P<half>[ap])\.?\s*m\.?)?",
    re.IGNORECASE,
)
_LIKE_A_CLOCK = r"(?i)\d[:h]\d|\d\s*[ap]\.?\s*m"
_AFTER_THE_HOUR = r"([:h]\d\d|\s*[ap]\.?\s*m\b)"
_LIKE_A_DURATION = r"(?i)\bmins?\b|minute|duration|unload|dwell|time"
_RANGE = r"\s*(?:[\u2013\u2014]|\bto\b|(?<!\d{4})(?<!\d{4}-\d\d)-)\s*"
_MINUTES_IN = {r"s|secs?|seconds": 1 / 60, r"h|hrs?|hours": 60.0}


class Times(NamedTuple):
    """If `is_clock`, in minutes from midnight."""

    windows: Floats
    service: Floats
    is_clock: bool
    states_start: bool


def refuse_unread_times(sheet: Sheet) -> None:
    """A plan that passes over such a column would be late, and look right."""
    has_service = any(name in sheet for name in SERVICE_COLUMNS)
    for place, name in enumerate(sheet.cells.columns):
        cells = sheet.cells.iloc[:, place]
        if name in (*WINDOW_COLUMNS, *SERVICE_COLUMNS, "id", "name") or not cells.any():
            continue
        has_times = cells[cells != ""].str.match(rf"(?i)(\S+[ t])?\d+{_AFTER_THE_HOUR}").all()
        if has_times or (not has_service and re.search(_LIKE_A_DURATION, sheet.headings[place])):
            raise InputError(
                f"its column '{sheet.headings[place]}' seems to hold times, and would be ignored; "
                "call it opens, closes, window or service, or remove it"
            )


def read_times(sheet: Sheet, depot: int) -> Times | None:
    """None if no stop has a window. A blank is no limit."""
    stated = [name for name in WINDOW_COLUMNS if name in sheet and sheet.cells[name].any()]
    if not stated:
        return None
    if "window" in stated:
        if len(stated) > 1:
            raise InputError("it has both a column of windows and one of their ends; remove one")
        sheet = _with_ends(sheet)
    ends = Sheet(sheet.cells.reindex(columns=["opens", "closes"], fill_value=""), sheet.separator)
    is_clock = bool(ends.cells.stack().str.contains(_LIKE_A_CLOCK).any())
    windows = _minutes(ends) if is_clock else ends.numbers(["opens", "closes"])
    states_start = not np.isnan(windows[depot, 0])
    windows = np.where(np.isnan(windows), [0, np.inf], windows)
    return Times(windows, _service(sheet, is_clock=is_clock), is_clock, states_start)


def _with_ends(sheet: Sheet) -> Sheet:
    parts = [re.split(_RANGE, cell) if cell else ["", ""] for cell in sheet.cells["window"]]
    wrong = np.array([len(ends) != 2 for ends in parts])
    sheet.refuse_rows(wrong, "has a window that is not written like 9:00-12:30")
    opens, closes = map(list, zip(*parts, strict=True))
    return Sheet(sheet.cells.assign(opens=opens, closes=closes), sheet.separator, sheet.headings)


def _service(sheet: Sheet, *, is_clock: bool) -> Floats:
    columns = [name for name in SERVICE_COLUMNS if name in sheet]
    if len(columns) > 1:
        raise InputError("more than one column could be the service time; rename or remove one")
    if not columns:
        return np.zeros(len(sheet.cells))
    cells = sheet.cells[columns].replace(r"(?i)(?<=\d)\s*min(ute)?s?\.?$", "", regex=True)
    own = Sheet(cells, sheet.separator)
    if cells[columns[0]].str.contains(":").any():
        own.refuse_rows(
            cells[columns[0]].str.fullmatch(r"0*[1-9]\d*:\d\d").to_numpy(),
            "has a service time that may be hours or minutes; give minutes, or h:mm:ss",
        )
        return np.nan_to_num(_minutes(own)[:, 0])
    heading, factor = sheet.heading_of(columns[0]), 1.0
    for unit, minutes in _MINUTES_IN.items():
        if is_clock and re.search(rf"(?:[\W_]|(?<=[a-z])(?=[A-Z]))(?i:{unit})\W*$", heading):
            factor = minutes
    return own.complete(columns, excused=True)[:, 0] * factor


def _minutes(sheet: Sheet) -> Floats:
    """NaN for a blank. Where cells have dates, the earliest day is the first."""
    values, days = np.full((2, *sheet.cells.shape), np.nan)
    for (row, column), cell in np.ndenumerate(sheet.cells.to_numpy()):
        try:
            values[row, column], days[row, column] = _parsed(cell) if cell else (np.nan, np.nan)
        except ValueError:
            raise InputError(
                f"row {sheet.cells.index[row]}, column {sheet.cells.columns[column]}: "
                f"'{cell[:40]}' is no time like 9:30, 09:30:00 or 9:30 AM"
            ) from None
    if np.isnan(days).all():
        return np.asarray(values)
    sheet.refuse_rows((np.isnan(days) & ~np.isnan(values)).any(axis=1), "has a time without a date")
    return np.asarray(values + 24 * 60 * (days - np.nanmin(days)))


def _parsed(cell: str) -> tuple[float, float]:
    found: Any = _CLOCK.fullmatch(cell)
    if not found or not (found["minutes"] or found["half"] or int(found["hours"]) == 0):
        raise ValueError
    hours = int(found["hours"])
    if found["half"]:
        if not 1 <= hours <= 12:
            raise ValueError
        hours = hours % 12 + 12 * (found["half"].lower() == "p")
    minutes = 60 * hours + int(found["minutes"] or 0) + float(found["seconds"] or 0) / 60
    return minutes, date.fromisoformat(found["day"]).toordinal() if found["day"] else np.nan
