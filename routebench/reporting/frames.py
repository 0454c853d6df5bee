"""Results and their summary as pandas frames, and those as CSV."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from routebench.common.status import Status
from routebench.common.wording import inert
from routebench.datasets.dataset import Source
from routebench.reporting.published import counterpart
from routebench.reporting.rows import Row, Seed
from routebench.reporting.summary import Cell
from routebench.reporting.view import Block
from routebench.solver.interface import Group
from routebench.store import schema

_ROWS_AT_ONCE = 100_000
_AS_STORED = ("seconds", "wall_seconds", "bound", "machine", "message")
COLUMNS = _AS_STORED
SOLUTION_COLUMNS = (*schema.SOLUTION_COLUMNS, "trace")


def columns(*, solutions: bool) -> tuple[str, ...]:
    return COLUMNS + SOLUTION_COLUMNS if solutions else COLUMNS


def instance_frame(blocks: Iterable[Block]) -> pd.DataFrame:
    """A row for each solver on each instance."""
    frames = [
        _rows(block, row, seed) for block in blocks for row in block.rows for seed in row.seeds
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def summary_frame(cells: Sequence[Cell], *, paper: bool = False) -> pd.DataFrame:
    """A row for each cell of the table."""
    has_parts = any(cell.part for cell in cells)
    is_tested = any(not np.isnan(cell.p_value) for cell in cells)
    rows = [
        {
            "problem": cell.source.problem,
            "n": cell.source.n,
            "solver": cell.solver,
            "instances": cell.instances,
            "failed": cell.failed,
            **cell.figures._asdict(),
            "reference": cell.reference,
            "compared_instances": cell.compared,
            "solver_seeds": cell.seeds,
            "gap_spread": cell.gap_spread,
            "group": Group(cell.group).name.lower(),
            **_set_columns(cell.source),
            "machine": "; ".join(cell.machines),
            "overran": cell.overran,
            "revision": cell.revision,
            "gap_to_published_percent": getattr(cell.against_published, "gap_percent", np.nan),
            "name": cell.name,
            **({"part": cell.part} if has_parts else {}),
            **({"p_value": cell.p_value, "significant": cell.is_significant} if is_tested else {}),
            **(_paper_columns(cell) if paper else {}),
        }
        for cell in cells
    ]
    return pd.DataFrame(rows).astype({"n": "Int64", "seed": "Int64"})


def as_csv(frame: pd.DataFrame) -> str:
    lists = {name: frame[name].map(_spaced) for name in schema.SOLUTION_COLUMNS if name in frame}
    frame = frame.drop(columns="trace", errors="ignore").assign(**lists)
    blocks = (_as_lines(frame[k : k + _ROWS_AT_ONCE]) for k in range(0, len(frame), _ROWS_AT_ONCE))
    return "\n".join([",".join(frame.columns), *blocks, ""])


def _as_lines(frame: pd.DataFrame) -> str:
    """pandas' own writer is many times slower, and Arrow's puts quotes around all text."""
    columns, comma = [_as_cells(c) for _, c in frame.items()], pa.scalar(",", pa.large_string())
    lines = pc.binary_join_element_wise(*columns, comma, null_handling="replace")
    return "\n".join(lines.to_pylist())


def _as_cells(column: "pd.Series[Any]") -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column).cast(pa.large_string())
    codes, values = pd.factorize(column)
    texts = (str(inert(value)) for value in values)
    cells = ['"{}"'.format(t.replace('"', '""')) if re.search('[,"\r\n]', t) else t for t in texts]
    return pa.array([*cells, ""], pa.large_string()).take(codes % (len(cells) + 1))


def _spaced(values: np.ndarray | None) -> str:
    return "" if values is None else " ".join(map(str, values.tolist()))


def _paper_columns(cell: Cell) -> dict[str, Any]:
    if (theirs := counterpart(cell.source, cell.spec)) is None:
        return {}
    return {
        "paper_method": theirs.method,
        "paper_objective": theirs.objective,
        "paper_quotes_it": theirs.quoted,
        "paper_difference": cell.on_whole_set - theirs.objective,
    }


def _set_columns(source: Source) -> dict[str, Any]:
    return {"set": source.variant, "seed": source.seed}


def _rows(block: Block, row: Row, seed: Seed) -> pd.DataFrame:
    source, results = block.source, seed.results
    stored, reference = results.rows.to_pandas(), block.references.values[results["position"]]
    status = np.where(block.references.false_proofs(results), Status.OK, results["status"])
    frame = pd.DataFrame(
        {
            "problem": source.problem,
            "n": stored["n"],
            "instance": stored["position" if source.is_generated else "name"],
            "solver": seed.label,
            "status": pd.Categorical.from_codes(status, pd.Index(map(str, Status))),
            "objective": stored["objective"],
            "reference": reference,
            "gap_percent": block.references.problem.gap(results["objective"], reference),
            **{name: stored[name] for name in _AS_STORED},
            **_set_columns(source),
            "solver_version": results.header.version,
            "revision": row.revision,
            "settled": stored["settled"],
            **{name: stored[name] for name in SOLUTION_COLUMNS if name in stored},
        }
    )
    return frame.astype({"seed": "Int64"}).iloc[np.argsort(results["position"], kind="stable")]
