"""CSV as spreadsheets save it: any separator, decimal commas, titles and empty rows."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from routebench.common.arrays import Floats
from routebench.common.errors import InputError

log = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+"


class NoHeadings(InputError):
    """The sheet is not of the kind that was expected."""


def heading(text: str) -> str:
    """A column's name without case, spacing, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", text.lower())


@dataclass(frozen=True)
class Sheet:
    """Cells as text, indexed by their row in the file."""

    cells: pd.DataFrame
    separator: str

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def numbers(self, columns: Iterable[str | int]) -> Floats:
        """These columns as numbers, with NaN for an empty cell. They share one decimal mark."""
        block = self.cells[list(columns)]
        try:
            values = block.to_numpy().astype(np.float64)
            if self.separator == "," and np.isfinite(values).all():
                return values
        except ValueError:
            pass
        text = block.stack().str.replace("\u2212", "-")
        assert isinstance(text, pd.Series)
        spaced = _GROUPED.format("[ \u00a0\u202f'\u2019]") + r"([.,]\d*)?"
        text = text.mask(text.str.fullmatch(spaced), text.str.replace(r"[^-+.,\d]", "", regex=True))
        point = self._decimal_mark(text)
        thousands = "," if point == "." else "."
        grouped = text.str.fullmatch(_GROUPED.format(re.escape(thousands)) + rf"([{point}]\d*)?")
        plain = text.mask(grouped, text.str.replace(thousands, "")).str.replace(point, ".")
        number = plain.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|")
        _refuse_first(text[~number], "is not a number")
        return plain.replace("", "nan").to_numpy().astype(np.float64).reshape(block.shape)

    def complete(self, columns: list[Any], excused: Any = False) -> Floats:
        """These columns as numbers. Only `excused` cells may be empty, and those count as 0."""
        values = self.numbers(columns)
        if len(empty := np.argwhere(np.isnan(values) & np.logical_not(excused))):
            row, column = empty[0]
            raise InputError(f"row {self.cells.index[row]} has nothing in column {columns[column]}")
        return np.nan_to_num(values)

    def refuse_rows(self, broken: Any, complaint: str) -> None:
        if broken.any():
            raise InputError(f"row {self.cells.index[broken][0]} {complaint}")

    def setting(self, column: str, unset: Any = False) -> float | None:
        """The one value that a column states for the whole instance."""
        values = self.numbers([column])[:, 0]
        stated = pd.unique(values[~np.isnan(values) & ~(unset & (values == 0))])
        if len(stated) > 1:
            raise InputError(f"the column {column} must hold one value for the whole instance")
        return float(stated[0]) if len(stated) else None

    def ids(self) -> list[int | str]:
        """The id or name column, if it tells all rows apart; otherwise the rows count from 1."""
        for column in (self.cells[name] for name in ("id", "name") if name in self):
            if column.is_unique and column.all():
                whole = column.str.fullmatch(r"0|[1-9]\d{0,14}").all()
                return [int(cell) if whole else cell for cell in column]
        if "id" in self or "name" in self:
            log.warning(
                "some ids or names are blank or repeated, so rows are counted from 1 instead"
            )
        return list(range(1, len(self.cells) + 1))

    def refuse_extras(self, constraints: Mapping[str, str]) -> None:
        """Refuse a row of totals, and columns whose headings match a constraint's pattern."""
        if self.cells.iloc[-1].str.fullmatch(r"(?i)(grand )?totals?:?|sum:?").any():
            raise InputError(f"row {self.cells.index[-1]} looks like totals; remove it")
        for place, column in enumerate(self.cells.columns):
            for what, pattern in constraints.items():
                if re.fullmatch(pattern, heading(column)) and self.cells.iloc[:, place].any():
                    raise InputError(
                        f"the column '{column}' asks for {what}, which routebench does not "
                        "handle; remove it to solve without them"
                    )

    def _decimal_mark(self, text: "pd.Series[str]") -> str:
        doubtful = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
        marks = text[~doubtful].str.extract(r"^[^.,]*(?:\.[^,]*(,)|,[^.]*(\.)|([.,]))[^.,]*$")
        if found := set(marks.stack().dropna()):
            return "," if "," in found else "."
        commas = text[doubtful & text.str.contains(",")]
        # 1.200 beside 950 may be twelve hundred, unless the file is plain comma-separated.
        beside_wholes = self.separator == ";" and bool(text.str.fullmatch(r"[1-9]\d*").any())
        _refuse_first(
            commas if len(commas) else text[doubtful & beside_wholes],
            "may be a decimal or have a thousands separator; save the numbers without "
            "separators, or with another number of decimals",
        )
        return "."


def _refuse_first(cells: Any, complaint: str) -> None:
    if len(cells):
        (row, column), value = next(cells.items())
        raise InputError(f"row {row}, column {column}: '{value[:40]}' {complaint}")


def read_sheet(
    path: Path,
    synonyms: Mapping[str, Iterable[str]],
    suffices: Callable[[set[str]], bool],
    wanted: str,
) -> Sheet:
    """The table under the first row whose headings suffice. Columns get their `synonyms`' keys."""
    known = {word: name for name, words in synonyms.items() for word in (heading(name), *words)}
    text = path.read_text(encoding="utf-8-sig")
    for separator in _SEPARATORS:
        for place, row in enumerate(islice(_rows(text, separator), _HEADER_WITHIN)):
            names = [known.get(heading(cell), cell.strip()) for cell in row]
            if suffices(set(names)):
                return Sheet(
                    _table(list(_rows(text, separator))[place + 1 :], names, place + 2), separator
                )
    raise NoHeadings(f"no row has the headings of {wanted}")


def read_grid(path: Path) -> Sheet:
    """All cells of a sheet without headings, less any title."""
    text = path.read_text(encoding="utf-8-sig")
    last = text.strip().rpartition("\n")[2]
    separator = next((mark for mark in ";\t|" if mark in last), ",")
    cells = pd.DataFrame(list(_rows(text, separator)), dtype=object).fillna("").map(str.strip)
    cells = cells.set_axis(cells.index + 1).set_axis(range(1, cells.shape[1] + 1), axis=1)
    cells = cells[(cells != "").sum(axis=1) > 1]
    return Sheet(cells.loc[:, (cells != "").any()], separator)


def _rows(text: str, separator: str) -> Iterable[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"it is not a CSV file ({error})") from error


def _table(rows: list[list[str]], names: list[str], first: int) -> pd.DataFrame:
    while not names[-1]:
        names = names[:-1]
    kept = {}
    for number, row in enumerate(rows, first):
        cells = [cell.strip() for cell in row]
        if any(cells[len(names) :]):
            raise InputError(
                f"row {number} has more cells than there are headings; "
                "does a number or a name hold the separator?"
            )
        if any(cells):
            kept[number] = (cells + [""] * len(names))[: len(names)]
    if not kept:
        raise InputError("there are no rows under the headings")
    return pd.DataFrame.from_dict(kept, orient="index", columns=names, dtype=object)


def require_distinct(sheet: Sheet, names: Iterable[str]) -> None:
    for name in names:
        if list(sheet.cells.columns).count(name) > 1:
            raise InputError(f"more than one column could be {name}; rename or remove one")
