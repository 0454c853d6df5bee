"""A store is a folder of folders of Parquet pieces, each written once under a random name.

So any number of runs can share a store without locks, and stores merge by copying.
"""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from routebench.common.arrays import Words
from routebench.common.errors import InputError
from routebench.common.files import replacing
from routebench.store.schema import FORMAT_VERSION, SCHEMA, Header, Results

log = logging.getLogger(__name__)

_IDENTITY = ("digest", "status", "finished")
_SMALL_PIECE_BYTES = 1 << 21


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, but results need a folder")
        self._damaged: set[Path] = set()

    def existing(self) -> "Store":
        if not self.folder.exists():
            raise InputError(
                f"there are no results in {self.folder}; make some with `routebench run`"
            )
        return self

    def add(self, results: Results, *, durable: bool = False) -> None:
        folder = self.folder / results.header.key
        folder.mkdir(parents=True, exist_ok=True)
        about = {"format": str(FORMAT_VERSION), "header": results.header.to_json()}
        with replacing(folder / f"{uuid4().hex}.parquet") as draft, draft.open("wb") as file:
            pq.write_table(
                results.rows.replace_schema_metadata(about),
                file,
                use_dictionary=["machine", "routebench", "visits.list.element"],
                write_statistics=False,
                write_page_checksum=True,
            )
            if durable:
                file.flush()
                os.fsync(file.fileno())

    def get(self, header: Header, columns: Iterable[str] = SCHEMA.names) -> Results:
        found = self._read([self.folder / header.key], columns, lambda _: True)
        return _joined(found[0]) if found else Results(header, SCHEMA.empty_table())

    def finished(self, header: Header) -> Words:
        """The digests of the instances that need no further attempt."""
        found = self._read([self.folder / header.key], (), lambda _: True)
        digests = (piece["digest"][piece.final] for pieces in found for piece in pieces)
        return np.concatenate([np.empty(0, np.uint64), *digests])

    def read(
        self,
        columns: Iterable[str] = SCHEMA.names,
        wanted: Callable[[Header], bool] = lambda _: True,
    ) -> list[Results]:
        """All results, also those of stores that were copied into this one as subfolders."""
        folders = sorted(Path(folder) for folder, _, _ in os.walk(self.folder))
        return list(map(_joined, self._read(folders, columns, wanted)))

    def compact(self, header: Header) -> None:
        """Join small pieces. They go only when the joint piece is safely on disk."""
        folder = self.folder / header.key
        try:
            small = [p for p in folder.glob("*.parquet") if p.stat().st_size < _SMALL_PIECE_BYTES]
            if len(small) < 2:
                return
            pieces = dict(self._pieces(small, SCHEMA.names, lambda found: found.key == header.key))
        except FileNotFoundError:  # Another run is compacting them.
            return
        if len(pieces) > 1:
            self.add(_joined(list(pieces.values())), durable=True)
            for path in pieces:
                path.unlink(missing_ok=True)

    def _read(
        self, folders: list[Path], columns: Iterable[str], wanted: Callable[[Header], bool]
    ) -> list[list[Results]]:
        """The pieces of each header."""
        names = list(dict.fromkeys([*_IDENTITY, *columns]))
        by_key: dict[str, list[Results]] = {}
        while folders:
            paths = sorted(folders[-1].glob("*.parquet"))
            try:
                for _, piece in self._pieces(paths, names, wanted):
                    by_key.setdefault(piece.header.key, []).append(piece)
            except FileNotFoundError:
                if any(map(Path.is_symlink, paths)):
                    raise
                continue  # Another run compacted the folder: list it again.
            folders.pop()
        return [by_key[key] for key in sorted(by_key)]

    def _pieces(
        self, paths: list[Path], columns: list[str], wanted: Callable[[Header], bool]
    ) -> Iterator[tuple[Path, Results]]:
        for path in paths:
            if path in self._damaged or path.name.startswith("."):
                continue
            # A read meets damage only in its own columns, so it leaves a flag for all other reads.
            flag, header = path.with_suffix(".damaged"), None
            try:
                with pq.ParquetFile(path, page_checksum_verification=True) as file:
                    header = _header(path, file.metadata.metadata or {})
                    if wanted(header):
                        if flag.exists():
                            file.read(use_threads=False)
                        yield path, Results(header, _rows(file, columns))
            except (FileNotFoundError, PermissionError, InputError):
                raise
            except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
                self._damaged.add(path)
                if header is not None:
                    with suppress(OSError):
                        flag.touch()
                log.warning(
                    f"left out {path}: it is damaged or not a result file. "
                    "Running the same command again computes what it held."
                )


def _header(path: Path, about: dict[bytes, bytes]) -> Header:
    if (version := int(about[b"format"])) > FORMAT_VERSION:
        raise InputError(
            f"{path} is in store format {version}, but this routebench reads formats up to "
            f"{FORMAT_VERSION}; upgrade routebench"
        )
    return Header.from_json(about[b"header"])


def _rows(file: pq.ParquetFile, columns: list[str]) -> pa.Table:
    rows = file.read(columns, use_threads=False)
    if "placements" in columns and "placements" not in rows.column_names:
        field = SCHEMA.field("placements")
        rows = rows.add_column(columns.index(field.name), field, pa.nulls(len(rows), field.type))
    return rows


def _joined(pieces: list[Results]) -> Results:
    rows = pa.concat_tables(piece.rows for piece in pieces)
    return Results(pieces[0].header, rows).deduplicated()
