"""Reading formats 1 and 2. Their files stay as they are.

Format 1 has no placements. In both, a header has the parameters that a solver had settled on, not
those that were asked for, and a set of files is known by its last name alone.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from routebench.store.schema import SCHEMA, Header

_TRAINED_SIZES = np.array([100, 50, 20])
_ALSO_TRAINED_ON_10 = "cvrp", "sdvrp"
_ALWAYS_IN_A_LABEL = "time", "iterations", "samples", "width", "simulations", "weights"


def migrated_header(file: pq.ParquetFile, stored: Header) -> tuple[Header, float]:
    """The header as format 3 has it, and when its last result was found."""
    rows = file.read(["n", "finished"], use_threads=False)
    shown = re.findall(r"[:,](\w+)=", stored.solver)
    non_default = [key for key in shown if key not in _ALWAYS_IN_A_LABEL]
    header = replace(stored, non_default=non_default, is_migrated=True)
    if own := re.match(r"([^:]+\.py):\w+", header.solver):
        header = replace(header, file=own[1])
    elif header.solver.startswith("am-"):
        header = _with_weights_as_asked(header, np.unique(rows["n"].to_numpy()))
    return header, float(rows["finished"].to_numpy().max(initial=0))


def with_placements(rows: pa.Table, columns: list[str]) -> pa.Table:
    if "placements" not in columns or "placements" in rows.column_names:
        return rows
    field = SCHEMA.field("placements")
    return rows.add_column(columns.index(field.name), field, pa.nulls(len(rows), field.type))


def _with_weights_as_asked(header: Header, sizes: np.ndarray) -> Header:
    """`paper100` stood for `paper` wherever 100 was the nearest trained size."""
    settled = str(header.parameters.get("weights"))
    if not (found := re.fullmatch(r"paper(\d*)(-dist)?", settled)):
        return header
    header = replace(header, version=re.sub(r" weights \w+", "", header.version))
    trained = _TRAINED_SIZES
    if header.source.problem in _ALSO_TRAINED_ON_10:
        trained = np.append(trained, 10)
    nearest = trained[np.abs(sizes[:, None] - trained).argmin(axis=1)]
    if settled == "paper" or (found[1] and (nearest != int(found[1])).any()):
        return header
    return replace(
        header,
        solver=header.solver.replace(f"weights={settled}", "weights=paper"),
        method=header.method.replace(f"weights={settled}", "weights=paper"),
        parameters=header.parameters | {"weights": "paper"},
        settled={"weights": settled},
    )
