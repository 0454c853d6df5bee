"""Instance files of any format, told apart by their names' endings."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from routebench.common.errors import InputError
from routebench.common.files import replacing, write_text
from routebench.formats import batches, tsplib
from routebench.formats.loaded import Loaded, ReadOptions, reading
from routebench.problems import PACKING, Batch, Placements, Routes

TSPLIB_SUFFIXES = (".tsp", ".atsp", ".vrp", ".oplib")
SHEET_SUFFIXES = (".csv", ".tsv")
SUFFIXES = (*TSPLIB_SUFFIXES, *SHEET_SUFFIXES, ".npz", ".pkl")


def read_instances(path: Path, options: ReadOptions) -> Loaded[Batch]:
    """A file with an ending that says nothing is taken for TSPLIB."""
    suffix = path.suffix.lower()
    with reading(path):
        if suffix in SHEET_SUFFIXES:
            return _read_sheet(path, options)
        if options.matrix is not None:
            raise InputError("--matrix goes with a CSV of stops only")
        if suffix in (".xlsx", ".xls", ".ods", ".gz", ".zip"):
            raise InputError(
                "routebench reads neither workbooks nor archives; save it as CSV, or unpack it"
            )
        readers = {".npz": batches.read_npz, ".pkl": batches.read_pickle}
        return readers.get(suffix, tsplib.read_tsplib)(path, options)


def _read_sheet(path: Path, options: ReadOptions) -> Loaded[Batch]:
    """Stops, or failing their headings, boxes."""
    # These import pandas.
    from routebench.formats.boxes import read_boxes
    from routebench.formats.sheets import NoHeadings
    from routebench.formats.stops import read_stops

    if options.problem in PACKING:
        return read_boxes(path, options)
    try:
        return read_stops(path, options)
    except NoHeadings:
        with suppress(NoHeadings):
            return read_boxes(path, options)
        raise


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
