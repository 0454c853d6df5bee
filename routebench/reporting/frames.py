"""Results and their summary as pandas frames, and those as CSV."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from routebench.common.status import Status
from routebench.datasets.dataset import Source
from routebench.formats.sheets import inert
from routebench.reporting import references
from routebench.reporting.published import counterpart
from routebench.reporting.references import find_reference
from routebench.reporting.selection import by_source
from routebench.reporting.summary import Cell
from routebench.solver.interface import Group
from routebench.store import Header, Results, schema

_ROWS_AT_ONCE = 100_000
_AS_STORED = ("seconds", "wall_seconds", "bound", "machine", "message")
COLUMNS = (*references.COLUMNS, "n", "name", *_AS_STORED)
SOLUTION_COLUMNS = (*schema.SOLUTION_COLUMNS, "trace")


def instance_frame(
    found: Iterable[Results], shown: Callable[[Header], bool] = lambda _: True
) -> pd.DataFrame:
    """A row for each solver on each instance."""
    frames = []
    for source, stored in by_source(found).items():
        runs = stored if source.n is not None else _with_distinct_names(stored)
        reference = find_reference(runs)
        for results, places in zip(runs, reference.places, strict=True):
            if shown(results.header):
                values = reference.values[places]
                gaps = reference.problem.gap(results["objective"], values)
                frames.append(_rows(results, values, gaps))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def summary_frame(cells: Sequence[Cell], *, paper: bool = False) -> pd.DataFrame:
    """A row for each cell of the table."""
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


def _with_distinct_names(runs: list[Results]) -> list[Results]:
    """A file that was edited and solved again is another instance, so each gets its checksum."""
    pairs = pd.concat(r.rows.select(["name", "digest"]).to_pandas() for r in runs).drop_duplicates()
    if not (edited := set(pairs["name"][pairs["name"].duplicated()])):
        return runs

    def named(results: Results) -> Results:
        own = zip(results["name"], results["digest"].tolist(), strict=True)
        names = [name + f" [{digest % 16**6:06x}]" * (name in edited) for name, digest in own]
        return results.changed(name=np.array(names))

    return list(map(named, runs))


def _spaced(values: np.ndarray | None) -> str:
    return "" if values is None else " ".join(map(str, values.tolist()))


def _paper_columns(cell: Cell) -> dict[str, Any]:
    if (theirs := counterpart(cell.source, cell.method)) is None:
        return {}
    return {
        "paper_method": theirs.method,
        "paper_objective": theirs.objective,
        "paper_quotes_it": theirs.quoted,
        "paper_difference": cell.on_whole_set - theirs.objective,
    }


def _set_columns(source: Source) -> dict[str, Any]:
    return {"set": source.variant, "seed": source.seed}


def _rows(results: Results, reference: np.ndarray, gap: np.ndarray) -> pd.DataFrame:
    header, stored = results.header, results.rows.to_pandas()
    frame = pd.DataFrame(
        {
            "problem": header.source.problem,
            "n": stored["n"],
            "instance": stored["name" if header.source.n is None else "position"],
            "solver": header.solver,
            "status": pd.Categorical.from_codes(stored["status"], pd.Index(map(str, Status))),
            "objective": stored["objective"],
            "reference": reference,
            "gap_percent": gap,
            **{name: stored[name] for name in _AS_STORED},
            **_set_columns(header.source),
            "solver_version": header.version,
            **{name: stored[name] for name in SOLUTION_COLUMNS if name in stored},
        }
    )
    return frame.astype({"seed": "Int64"}).iloc[np.argsort(results["position"], kind="stable")]
