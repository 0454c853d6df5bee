"""Instance files of any format, told apart by their names' endings, or failing that their text."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from routebench.common.errors import InputError
from routebench.common.files import replacing, write_text
from routebench.formats import batches, lines, solomon, tsplib
from routebench.formats.loaded import (
    Loaded,
    ReadOptions,
    UnknownFormat,
    matrix_beside,
    reading,
)
from routebench.formats.sections import read_plain_text
from routebench.problems import PACKING, Batch, Placements, Routes

TSPLIB_SUFFIXES = (".tsp", ".atsp", ".vrp", ".oplib")
SHEET_SUFFIXES = (".csv", ".tsv")
# Files with these endings more often hold something else.
GENERAL_SUFFIXES = (".txt", ".json", ".npy", ".pt")
SUFFIXES = (*TSPLIB_SUFFIXES, *SHEET_SUFFIXES, ".npz", ".pkl", *GENERAL_SUFFIXES)

_FORMATS = (
    "routebench reads TSPLIB, CVRPLIB, OPLib and Solomon's files, a CSV of stops or boxes, "
    "a matrix as CSV, "
    "text or OSRM's JSON, lines with 'output' and a tour, LEHD's CVRP lines, .npz, .npy, .pkl "
    "and .pt, and any of these as .gz"
)
_SECTION = re.compile(r"[a-z]_section\b|^\s*dimension\b", re.I | re.M)
_TELLING_CHARACTERS = 8_000_000  # A line of 100,000 nodes is shorter.


def read_instances(path: Path, options: ReadOptions) -> Loaded[Batch]:
    with reading(path) as plain:
        suffix = plain.suffix.lower()
        if suffix in SHEET_SUFFIXES:
            return _read_sheet(
                plain, replace(options, matrix=options.matrix or matrix_beside(path))
            )
        for name in ("matrix", "durations"):
            if getattr(options, name) is not None:
                raise InputError(f"--{name} goes with a CSV of stops only")
        if suffix in (".xlsx", ".xls", ".ods", ".zip", ".tar", ".tgz"):
            raise InputError(
                "routebench reads neither workbooks nor archives; save it as CSV, or unpack it"
            )
        try:
            return (batches.READERS.get(suffix) or _read_text)(plain, options)
        except UnknownFormat as error:
            raise UnknownFormat(f"{error}; {_FORMATS}") from error


def _read_text(path: Path, options: ReadOptions) -> Loaded[Batch]:
    if path.suffix.lower() != ".json":
        text = read_plain_text(path)
        start = text[:_TELLING_CHARACTERS]
        if _SECTION.search(start):
            return tsplib.read_tsplib(text, options)
        if lines.TSP_LINE.search(start):
            return lines.read_tsp_lines(text, options)
        if lines.CVRP_LINE.search(start):
            return lines.read_cvrp_lines(text, options)
        if solomon.HEADINGS.search(start):
            return solomon.read_solomon(text, options)
        del text
    from routebench.formats.matrices import read_matrix_alone  # It imports pandas.

    return read_matrix_alone(path, options)


def _read_sheet(path: Path, options: ReadOptions) -> Loaded[Batch]:
    """Stops, or failing their headings, boxes or a matrix."""
    # These import pandas.
    from routebench.formats.boxes import read_boxes
    from routebench.formats.matrices import read_matrix_alone
    from routebench.formats.sheets import NoHeadings
    from routebench.formats.stops import read_stops

    if options.problem in PACKING:
        return read_boxes(path, options)
    try:
        return read_stops(path, options)
    except NoHeadings as no_stops:
        with suppress(NoHeadings):
            return read_boxes(path, options)
        if options.matrix is not None:
            raise
        try:
            return read_matrix_alone(path, options)
        except InputError as no_matrix:
            raise NoHeadings(f"{no_stops}; and as a matrix, {no_matrix}") from no_matrix


def write_instances(instances: Batch, path: Path) -> list[Path]:
    """Formats that hold one instance get a numbered file for each."""
    suffix = path.suffix.lower()
    if suffix not in (writable := (".npz", ".pkl", ".csv", ".tsp", ".vrp", ".oplib")):
        raise InputError(f"{path} must end in one of {', '.join(writable)}")
    if packer := {".npz": batches.npz_bytes, ".pkl": batches.pickle_bytes}.get(suffix):
        with replacing(path) as draft:
            draft.write_bytes(packer(instances))
        return [path]
    from routebench.formats.boxes import boxes_text
    from routebench.formats.stops import stops_text

    writers: dict[type, Any] = {Routes: stops_text, Placements: boxes_text}
    as_sheet = writers[instances.form]
    count, digits = len(instances), len(str(len(instances) - 1))
    paths = (
        [path.with_stem(f"{path.stem}-{k:0{digits}}") for k in range(count)]
        if count > 1
        else [path]
    )
    for row, target in enumerate(paths):
        one = instances[[row]]
        write_text(
            target, as_sheet(one) if suffix == ".csv" else tsplib.instance_text(one, target.stem)
        )
    return paths
