"""References on disk: a file of values for each set, which ships, and one of routes beside it."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from routebench.common.defaults import TEST_SEED, VALIDATION_SEED
from routebench.common.errors import InputError
from routebench.common.files import replacing, write_text
from routebench.datasets.catalogue import definitions
from routebench.datasets.dataset import Source

FOLDER_VARIABLE = "ROUTEBENCH_REFERENCES"

# A row for each instance, in the set's order. `digest` is the checksum of its content.
VALUES = pa.schema(
    {"digest": pa.uint64(), "objective": pa.float64(), "optimal": pa.bool_(), "source": pa.string()}
)
ROUTES = pa.schema({"visits": pa.list_(pa.int32()), "quantities": pa.list_(pa.float64())})


def set_name(source: Source) -> str | None:
    """What the files of a test, validation or named set are called; None for any other set."""
    if not source.is_generated:
        return source.variant if source.variant in definitions() else None
    ending = {TEST_SEED: "", VALIDATION_SEED: "-validation"}.get(source.seed or 0)
    return None if ending is None or source.variant else f"{source.problem}{source.n}{ending}"


@dataclass(frozen=True)
class ReferenceStore:
    folder: Path

    @classmethod
    def default(cls) -> "ReferenceStore":
        chosen = os.environ.get(FOLDER_VARIABLE)
        if chosen and not Path(chosen).is_dir():
            raise InputError(f"{FOLDER_VARIABLE} names {chosen}, which is not a folder")
        return cls(Path(chosen or str(files("routebench.data") / "references")))

    @cached_property
    def version(self) -> int:
        path = self.folder / "version.json"
        return int(json.loads(path.read_bytes())["version"]) if path.exists() else 0

    @property
    def has_routes(self) -> bool:
        """An installed package holds the values alone."""
        return (self.folder / "routes").is_dir() or not self.version

    def values(self, source: Source) -> pa.Table | None:
        return _read(self.folder, source)

    def routes(self, source: Source) -> pa.Table | None:
        return _read(self.folder / "routes", source)

    def put(self, source: Source, rows: pa.Table) -> None:
        """Call `raise_version` first."""
        for folder, schema in ((self.folder / "routes", ROUTES), (self.folder, VALUES)):
            with replacing(folder / f"{set_name(source)}.parquet") as draft:
                pq.write_table(
                    rows.select(schema.names).cast(schema),
                    draft,
                    compression="zstd",
                    compression_level=15,
                    use_dictionary=["source", "visits.list.element", "quantities.list.element"],
                    write_statistics=False,
                    write_page_checksum=True,
                )

    def raise_version(self) -> None:
        """To one above that at which this references was opened, however often it is called."""
        (self.folder / "routes").mkdir(parents=True, exist_ok=True)
        about = json.dumps({"version": self.version + 1})
        write_text(self.folder / "version.json", about + "\n")


def matching(values: pa.Table, positions: Any, digests: Any) -> Any:
    """Which of these instances are the very ones that the references are for."""
    own = values["digest"].to_numpy()
    return (positions < len(own)) & (own[np.minimum(positions, len(own) - 1)] == digests)


def _read(folder: Path, source: Source) -> pa.Table | None:
    path = folder / f"{set_name(source)}.parquet"
    if not set_name(source) or not path.exists():
        return None
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged; install routebench again") from error
