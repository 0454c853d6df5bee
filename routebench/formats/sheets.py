"""CSV as spreadsheets save it: any separator, decimal commas, titles and empty rows."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from routebench.common.arrays import Floats
from routebench.common.errors import InputError

log = logging.getLogger(__name__)

# Under the wrong separator, a whole row of a matrix is one cell.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 20))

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
    # As the file has them, where the cells' columns have our names.
    headings: Sequence[str] = ()

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def heading_of(self, column: str) -> str:
        return self.headings[list(self.cells).index(column)]

    def plain_numbers(self, columns: Iterable[str | int]) -> Floats | None:
        """The quick way, if every cell is a finite number that can be read in only one way."""
        block = self.cells[list(columns)].to_numpy()
        if self.separator == ";" and "." in "".join(block.flat):
            return None
        try:
            values = block.astype(np.float64)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def numbers(self, columns: Sequence[str | int]) -> Floats:
        """These columns as numbers, with NaN for an empty cell. They share one decimal mark."""
        if (values := self.plain_numbers(columns)) is not None:
            return values
        block = self.cells[list(columns)]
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
        for name in ("id", "name"):
            if name in self and (ids := ids_from(list(self.cells[name]))):
                return ids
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


def ids_from(labels: list[str]) -> list[int | str]:
    """Numbers if all are whole. Nothing if some are blank or repeated."""
    if not all(labels) or len(set(labels)) < len(labels):
        return []
    whole = all(map(re.compile(r"0|[1-9]\d{0,14}").fullmatch, labels))
    return [int(label) if whole else label for label in labels]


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
    for separator in _SEPARATORS:
        with path.open(encoding="utf-8-sig") as file:
            rows = csv_rows(file, separator)
            for place, row in enumerate(islice(rows, _HEADER_WITHIN)):
                names = [known.get(heading(cell), cell.strip()) for cell in row]
                if suffices(set(names)):
                    return Sheet(_table(rows, names, place + 2), separator, [*map(str.strip, row)])
    raise NoHeadings(f"no row has the headings of {wanted}")


def csv_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"it is not a CSV file ({error})") from error


def _table(rows: Iterable[list[str]], names: list[str], first: int) -> pd.DataFrame:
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
