"""What is stored: a header for each solver on each set, and a row for each instance."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from routebench.common.arrays import Flags
from routebench.common.status import LAST_FINAL, LAST_GOOD
from routebench.datasets.dataset import Source

# Format 1 has no placements.
FORMAT_VERSION = 2

REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    {
        "digest": pa.uint64(),
        "position": pa.int64(),
        "name": pa.string(),
        "n": pa.int32(),
        "status": pa.int8(),
        "message": pa.string(),
        "objective": pa.float64(),
        "bound": pa.float64(),
        "known": pa.float64(),
        "seconds": pa.float64(),
        "wall_seconds": pa.float64(),
        "setup_seconds": pa.float64(),
        "finished": pa.float64(),
        "machine": REPEATED_TEXT,
        "routebench": REPEATED_TEXT,
        "visits": pa.list_(pa.int32()),
        "quantities": pa.list_(pa.float64()),
        "placements": pa.list_(pa.float64()),
        "trace": pa.list_(pa.list_(pa.float64())),
    }
)
SOLUTION_COLUMNS = "visits", "quantities", "placements"


@dataclass(frozen=True)
class Header:
    """Everything besides an instance's content that could change its result."""

    source: Source
    solver: str
    # The label without the solver's seed: the table pools the rows that share it.
    method: str
    group: int
    version: str
    parameters: dict[str, Any]
    device: str = "cpu"

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        values = json.loads(text)
        return cls(**values | {"source": Source(**values["source"])})

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True, default=str)

    @cached_property
    def key(self) -> str:
        """The name of the folder that holds these results."""
        words = re.sub(r"[^a-z0-9]+", "-", f"{self.source} {self.solver}".lower().replace("=", ""))
        return f"{words[:80]}-{hashlib.sha256(self.to_json().encode()).hexdigest()[:16]}"


@dataclass(frozen=True)
class Results:
    """One solver's results on one set, with a row for each instance."""

    header: Header
    rows: pa.Table

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def __getitem__(self, column: str) -> NDArray[Any]:
        values: NDArray[Any] = self.rows[column].to_numpy()
        return values

    def where(self, keep: Flags) -> "Results":
        return self if keep.all() else Results(self.header, self.rows.filter(keep))

    def changed(self, **columns: NDArray[Any]) -> "Results":
        kept = dict(zip(self.rows.column_names, self.rows.columns, strict=True))
        return Results(self.header, pa.table(kept | columns, self.rows.schema))

    @property
    def good(self) -> Flags:
        return self["status"] <= LAST_GOOD

    @property
    def final(self) -> Flags:
        return self["status"] <= LAST_FINAL

    def deduplicated(self) -> "Results":
        """One row for each instance: its latest final result, or else its latest attempt."""
        digests = np.sort(self["digest"])
        if not (digests[1:] == digests[:-1]).any():
            return self
        order = np.lexsort((-self["finished"], ~self.final))
        _, first = np.unique(self["digest"][order], return_index=True)
        return Results(self.header, self.rows.take(np.sort(order[first])))
