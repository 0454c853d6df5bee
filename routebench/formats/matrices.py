"""Distance matrices as CSV, as plain text, or as OSRM's table service gives them."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats.loaded import (
    Loaded,
    ReadOptions,
    UnknownFormat,
    build,
    require_size,
)
from routebench.formats.sheets import Sheet, csv_rows, ids_from
from routebench.problems import Instances

OSRM_KINDS = "distances", "durations"

_CELLS_AT_ONCE = 500_000
_NO_ARC = {"inf", "+inf", "infinity", "∞", "null"}


class Matrix(NamedTuple):
    """From each row to each column, with `inf` where there is no arc."""

    values: Floats
    labels: Sequence[str] | None = None
    # What its numbers are, where the file says so.
    kind: str = "matrix"


# The place of each node among a matrix's labels.
Order = Callable[[list[str]], list[int]]


def read_matrix_alone(path: Path, options: ReadOptions) -> Loaded[Instances]:
    matrix = read_matrix(path)
    data = {"matrix": matrix.values[None]}
    instances = build(options.choose_problem("tsp"), data, options)
    places = range(instances.nodes)
    ids = ids_from(list(matrix.labels or ())) or [place + 1 for place in places]
    numbers = [name if isinstance(name, int) else k + 1 for k, name in enumerate(ids)]
    return Loaded(instances, ids, numbers, places, f"the file's {matrix.kind}")


def read_matrix(
    path: Path,
    stops: int | None = None,
    order: Order | None = None,
    kinds: Sequence[str] = OSRM_KINDS,
) -> Matrix:
    """With `stops` it must be of that size, and `order` sorts its labels, if it has any."""
    if path.suffix.lower() != ".json":
        return _Grid(path).matrix(stops, order)
    matrix = _from_osrm(path, kinds)
    if stops not in (None, size := len(matrix.values)):
        raise InputError(f"it has {size} rows and columns, but there are {stops} stops")
    return matrix


def _from_osrm(path: Path, kinds: Sequence[str]) -> Matrix:
    try:
        table = json.loads(path.read_text(encoding="utf-8-sig"))
        kind = next(key for key in kinds if isinstance(table.get(key), list))
    except (ValueError, AttributeError, StopIteration, RecursionError) as error:
        raise UnknownFormat(f"it is no table of OSRM, with {' or '.join(kinds)}") from error
    require_size(len(table[kind]), matrix=True)
    try:
        values = np.array(table[kind], np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"its {kind} are not rows of numbers of one length") from error
    ends = (table.get(key) or [] for key in ("sources", "destinations"))
    sources, targets = ([isinstance(p, dict) and p.get("location") for p in end] for end in ends)
    if values.shape != (len(values),) * 2 or (sources and targets and sources != targets):
        raise InputError("its sources and destinations must be the same stops, in the same order")
    values[np.isnan(values)] = np.inf
    np.fill_diagonal(values, 0)
    return Matrix(values, kind=kind)


class _Grid:
    """Cells without any title, empty row or empty column. It is read twice, and never held."""

    def __init__(self, path: Path) -> None:
        self._path, self._separator = path, _separator(path)
        self._columns: list[int] = []
        self._top: list[str] = []
        leading, used = list[tuple[int, str]](), set[int]()
        for _, row in self._rows():
            if not leading:
                self._top = row
            require_size(len(leading), matrix=True)
            if len(used) < len(row):
                used |= {k for k in set(range(len(row))) - used if row[k].strip()}
            leading.append(next((k, cell.strip()) for k, cell in enumerate(row) if cell.strip()))
        self._columns = sorted(used)
        self._left = [cell if k == self._columns[0] else "" for k, cell in leading]
        self._top = [cell.strip() for cell in self._used(self._top)]

    def matrix(self, stops: int | None, order: Order | None) -> Matrix:
        height, width = len(self._left), len(self._columns)
        size = stops or self._own_size()
        if not (0 <= height - size <= 1 and 0 <= width - size <= 1):
            raise InputError(
                f"it has {height} rows and {width} columns, but there are {size} stops"
            )
        require_size(size, matrix=True)
        over = self._top[width - size :] if height > size else None
        beside = self._left[height - size :] if width > size else None
        labels = over or beside
        rows = columns = list(range(size))
        if labels:
            order = order or (lambda given: _in_the_order_of(labels, given))
            rows, columns = order(beside or labels), order(labels)
        values = self._numbers(np.argsort(rows), [width - size + column for column in columns])
        if stops is None and np.ptp(np.nan_to_num(values.diagonal())):
            raise UnknownFormat("its diagonal is not that of a distance matrix")
        np.fill_diagonal(values, 0)
        return Matrix(values, labels)

    def _own_size(self) -> int:
        height, width = len(self._left), len(self._columns)
        if min(height, width) < 3 or abs(height - width) > 1:
            raise UnknownFormat("it is no square matrix")
        if height != width:
            return min(height, width)
        corner, top, left = self._top[0], self._top[1:], self._left[1:]
        if sorted(top) != sorted(left) or len(set(top)) < len(top) or _is_number(corner):
            return height
        # The first row and column of a symmetric matrix with an empty diagonal look like labels.
        second = next(row for k, (_, row) in enumerate(self._rows()) if k == 1)
        if not corner and all(map(_is_number, top)) and not self._used(second)[1].strip():
            counted = [[str(first + k) for k in range(len(top))] for first in (0, 1)]
            return height - (top in counted)
        return height - 1

    def _numbers(self, targets: np.ndarray, columns: list[int]) -> Floats:
        """`targets` says which node each row is for. The diagonal may hold anything."""
        size, rows = len(targets), self._rows()
        if len(self._left) > size:
            next(rows)
        values, done = np.empty((size, size)), 0
        for some in batched(rows, max(1, _CELLS_AT_ONCE // size), strict=False):
            nodes, done = targets[done : done + len(some)], done + len(some)
            cells = np.array([self._used(row) for _, row in some], object)[:, columns]
            diagonal = range(len(some)), nodes
            cells[diagonal] = [cell if _is_number(cell) else "0" for cell in cells[diagonal]]
            names = [self._columns[column] + 1 for column in columns]
            values[nodes] = self._parsed(cells, [number for number, _ in some], names)
        return values

    def _parsed(self, cells: np.ndarray, rows: list[int], columns: list[int]) -> Floats:
        def sheet() -> Sheet:
            return Sheet(pd.DataFrame(cells, rows, columns, dtype=object), self._separator)

        if (values := sheet().plain_numbers(columns)) is not None:
            return values
        cells = np.asarray(np.frompyfunc(str.strip, 1, 1)(cells))
        missing = np.frompyfunc(lambda cell: cell.lower() in _NO_ARC, 1, 1)(cells).astype(bool)
        cells[missing] = "0"
        return np.where(missing, np.inf, sheet().complete(columns))

    def _used(self, row: list[str]) -> list[str]:
        if len(row) == len(self._columns) == self._columns[-1] + 1 if self._columns else True:
            return row
        return [row[k] if k < len(row) else "" for k in self._columns]

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        with self._path.open(encoding="utf-8-sig") as file:
            lines = (line for line in file if not line.lstrip().startswith("#"))
            rows = map(str.split, lines) if self._separator == " " else None
            for number, row in enumerate(rows or csv_rows(lines, self._separator), 1):
                filled = filter(str.strip, row)
                if next(filled, None) and next(filled, None):
                    yield number, row


def _separator(path: Path) -> str:
    with path.open(encoding="utf-8-sig") as file:
        last = ""
        for line in file:
            last = line if line.strip() and not line.lstrip().startswith("#") else last
    return next((mark for mark in ";\t|," if mark in last), " ")


def _is_number(cell: str) -> bool:
    return cell.strip().replace(",", ".").removeprefix("-").replace(".", "", 1).isdecimal()


def _in_the_order_of(labels: list[str], given: list[str]) -> list[int]:
    if given == labels:
        return list(range(len(labels)))
    places = {label: k for k, label in enumerate(given)}
    if sorted(places) != sorted(labels):
        raise InputError("its rows and its columns have different names")
    return [places[label] for label in labels]
