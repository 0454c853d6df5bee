"""What is stored: a header for each solver on each set, and a row for each instance."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from routebench.common.arrays import Flags
from routebench.common.status import LAST_FINAL, LAST_GOOD
from routebench.datasets.dataset import Source

# `migration` reads the earlier ones.
FORMAT_VERSION = 3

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


# The first word of the version of routes that were computed elsewhere.
IMPORTED = "imported"


@dataclass(frozen=True, eq=False)
class Header:
    """Everything besides an instance's content that could change its result."""

    source: Source
    # The SPEC that was asked for, and the same without its seed: the table pools seeds.
    solver: str
    method: str
    group: int
    version: str
    parameters: dict[str, Any]
    device: str = "cpu"
    non_default: list[str] = field(default_factory=list)
    # The parameters that the solver chose for these instances, such as the nearest trained size.
    settled: dict[str, Any] = field(default_factory=dict)
    # Of a user's solver: its file, and the digests of what it used. Paths are portable ones.
    file: str | None = None
    dependencies: dict[str, str] = field(default_factory=dict)
    working_folder: str = ""
    # How often --force has had these instances solved again.
    attempt: int = 0
    is_migrated: bool = False

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        values = json.loads(text)
        return cls(**values | {"source": Source(**values["source"])})

    def to_json(self) -> str:
        return json.dumps(vars_of(self) | {"source": asdict(self.source)}, sort_keys=True)

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:16]

    @property
    def folder(self) -> str:
        """Where its results go. Dependencies show only as a run goes on, so they play no part."""
        words = re.sub(r"[^a-z0-9]+", "-", f"{self.source} {self.solver}".lower().replace("=", ""))
        return f"{words[:80]}-{replace(self, dependencies={}).key}"

    @property
    def is_imported(self) -> bool:
        return self.version.startswith(IMPORTED)


def vars_of(record: Any) -> dict[str, Any]:
    """A dataclass's fields, without the deep copy that `asdict` makes."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


@dataclass(frozen=True)
class Results:
    """One solver's results on one set, with a row for each instance."""

    header: Header
    rows: pa.Table

    @classmethod
    def joined(cls, parts: Sequence["Results"]) -> "Results":
        """Under the first one's header, with one row for each instance."""
        if len(parts) == 1:
            return parts[0].deduplicated()
        return cls(parts[0].header, pa.concat_tables(part.rows for part in parts)).deduplicated()

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def __getitem__(self, column: str) -> NDArray[Any]:
        values: NDArray[Any] = self.rows[column].to_numpy()
        return values

    def where(self, keep: Flags) -> "Results":
        return self if keep.all() else Results(self.header, self.rows.filter(keep))

    def changed(self, **columns: Any) -> "Results":
        """With these columns replaced or added."""
        kept = dict(zip(self.rows.column_names, self.rows.columns, strict=True))
        return Results(self.header, pa.table(kept | columns))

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


def repeated_text(text: str, count: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])
