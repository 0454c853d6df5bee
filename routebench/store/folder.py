"""A store is a folder of folders of Parquet pieces, each written once under a random name.

So any number of runs can share a store without locks, and stores merge by copying.
"""

import json
import logging
import os
import shutil
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from routebench.common.arrays import Words
from routebench.common.errors import InputError
from routebench.common.files import replacing
from routebench.datasets.listing import Listing
from routebench.store import records
from routebench.store.index import Index, Naming, StoredListing
from routebench.store.migration import migrated_header, with_placements
from routebench.store.revisions import Entry, Snapshot
from routebench.store.schema import FORMAT_VERSION, SCHEMA, Header, Results

log = logging.getLogger(__name__)


_IDENTITY = ("digest", "status", "finished")
_SMALL_PIECE_BYTES = 1 << 21
_LISTINGS, _SNAPSHOTS, _NAMES = "listings", "snapshots", "names"


class _Piece(NamedTuple):
    path: Path
    time: float
    results: Results


class Store:
    def __init__(self, folder: str | Path | None) -> None:
        """Without a folder it has a temporary one, which goes when it does."""
        self.folder = Path(mkdtemp() if folder is None else folder)
        if folder is None:
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, but results need a folder")
        self._damaged: set[Path] = set()

    def existing(self) -> "Store":
        if not self.folder.exists():
            raise InputError(
                f"there are no results in {self.folder}; make some with `routebench run`"
            )
        return self

    def add(self, results: Results) -> None:
        self._add(results, time.time(), durable=False)

    def add_listing(self, listing: Listing, index: Index) -> None:
        """Unless it says nothing new."""
        seen = index.last_seen(listing.place())
        if seen and records.same_files(seen, seen.updated(listing)):
            return
        rows, text = records.listing_as_table(listing)
        self._write(_LISTINGS, rows, time.time(), listing=text)

    def add_snapshot(self, snapshot: Snapshot) -> None:
        text = records.snapshot_as_json(snapshot)
        self._write(_SNAPSHOTS, pa.table({"nothing": pa.nulls(0)}), snapshot.time, snapshot=text)

    def add_names(self, methods: list[tuple[Header, str, str]], index: Index) -> None:
        """Unless they say nothing new."""
        naming = Naming(time.time(), methods)
        if Index(namings=[*index.namings, naming]).names != index.names:
            text = json.dumps(
                [[header.to_json(), name, family] for header, name, family in methods]
            )
            self._write(_NAMES, pa.table({"nothing": pa.nulls(0)}), naming.time, names=text)

    def index(self) -> Index:
        """Stores that were copied into this one as subfolders count too."""
        index = Index()
        for folder in sorted(Path(folder) for folder, _, _ in os.walk(self.folder)):
            for found in self._each(folder, _described):
                if isinstance(found, Snapshot):
                    index.snapshots.append(found)
                elif isinstance(found, Naming):
                    index.namings.append(found)
                elif isinstance(found, StoredListing):
                    index.listings.append(found)
                else:
                    same = index.entries.get(found.header.key, found)
                    folders, latest = same.folders | found.folders, max(same.time, found.time)
                    index.entries[found.header.key] = Entry(found.header, folders, latest)
        return index

    def load(self, entry: Entry, columns: Iterable[str] = SCHEMA.names) -> Results:
        names = list(dict.fromkeys([*_IDENTITY, *columns]))
        pieces = self._pieces(entry.folders, {entry.header.key}, names)
        blank = Results(entry.header, SCHEMA.empty_table().select(names))
        return Results.joined([piece.results for piece in pieces] or [blank])

    def read(
        self,
        columns: Iterable[str] = SCHEMA.names,
        wanted: Callable[[Header], bool] = lambda _: True,
    ) -> list[Results]:
        """Every revision's results, by header."""
        entries = (entry for entry in self.index().entries.values() if wanted(entry.header))
        return [results for entry in entries if len(results := self.load(entry, columns))]

    def compact(self, headers: Sequence[Header]) -> None:
        """Join these headers' small pieces under the last. They go once that is safely on disk."""
        folder, keys = self.folder / headers[-1].folder, {header.key for header in headers}
        pieces = self._pieces([folder], keys, SCHEMA.names, _SMALL_PIECE_BYTES)
        if len(pieces) > 1:
            joint = Results.joined([piece.results for piece in pieces])
            self._add(Results(headers[-1], joint.rows), max(piece.time for piece in pieces))
            for piece in pieces:
                piece.path.unlink(missing_ok=True)

    def remove(self, entry: Entry, digests: Words) -> None:
        """Remove some of an entry's rows. The others are safely on disk before their piece goes."""
        for piece in self._pieces(entry.folders, {entry.header.key}, SCHEMA.names):
            if (doomed := np.isin(piece.results["digest"], digests)).any():
                if not doomed.all():
                    self._add(piece.results.where(~doomed), piece.time)
                self.remove_file(piece.path)

    def remove_file(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        if path.parent != self.folder:
            with suppress(OSError):  # It goes only if it is empty.
                path.parent.rmdir()

    def _add(self, results: Results, when: float, *, durable: bool = True) -> None:
        header = results.header
        self._write(header.folder, results.rows, when, durable=durable, header=header.to_json())

    def _write(
        self, subfolder: str, rows: pa.Table, when: float, *, durable: bool = False, **about: str
    ) -> None:
        folder = self.folder / subfolder
        folder.mkdir(parents=True, exist_ok=True)
        about |= {"format": str(FORMAT_VERSION), "time": repr(when)}
        with replacing(folder / f"{uuid4().hex}.parquet") as draft, draft.open("wb") as file:
            pq.write_table(
                rows.replace_schema_metadata(about),
                file,
                use_dictionary=["machine", "routebench", "visits.list.element"],
                write_statistics=False,
                write_page_checksum=True,
            )
            if durable:
                file.flush()
                os.fsync(file.fileno())

    def _pieces(
        self,
        folders: Iterable[Path],
        keys: set[str],
        columns: list[str],
        largest: float = float("inf"),
    ) -> list[_Piece]:
        def read(path: Path, file: pq.ParquetFile) -> _Piece | None:
            entry = _described(path, file)
            if not isinstance(entry, Entry) or entry.header.key not in keys:
                return None
            if path.stat().st_size >= largest:
                return None
            rows = with_placements(file.read(columns, use_threads=False), columns)
            return _Piece(path, entry.time, Results(entry.header, rows))

        return [piece for folder in sorted(folders) for piece in self._each(folder, read) if piece]

    def _each[Found](
        self, folder: Path, read: Callable[[Path, pq.ParquetFile], Found]
    ) -> list[Found]:
        while True:
            paths = sorted(folder.glob("*.parquet"))
            try:
                return list(self._undamaged(paths, read))
            except FileNotFoundError:  # Another run compacted the folder: list it again.
                if any(map(Path.is_symlink, paths)):
                    raise

    def _undamaged[Found](
        self, paths: list[Path], read: Callable[[Path, pq.ParquetFile], Found]
    ) -> Iterator[Found]:
        for path in paths:
            if path in self._damaged or path.name.startswith("."):
                continue
            # A read meets damage only in its own columns, so it leaves a flag for all other reads.
            flag, is_ours = path.with_suffix(".damaged"), False
            try:
                with pq.ParquetFile(path, page_checksum_verification=True) as file:
                    is_ours = b"format" in (file.metadata.metadata or {})
                    if flag.exists():
                        file.read(use_threads=False)
                    yield read(path, file)
            except (FileNotFoundError, PermissionError, InputError):
                raise
            except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
                self._damaged.add(path)
                if is_ours:
                    with suppress(OSError):
                        flag.touch()
                log.warning(
                    f"left out {path}: it is damaged or not a result file. "
                    "Running the same command again computes what it held."
                )


def _described(path: Path, file: pq.ParquetFile) -> Entry | Snapshot | StoredListing | Naming:
    about = file.metadata.metadata or {}
    if (version := int(about[b"format"])) > FORMAT_VERSION:
        raise InputError(
            f"{path} is in store format {version}, but this routebench reads formats up to "
            f"{FORMAT_VERSION}; upgrade routebench"
        )
    if version < 3:
        header, when = migrated_header(file, _header(about[b"header"]))
        return Entry(header, frozenset([path.parent]), when)
    when = float(about[b"time"])
    if b"listing" in about:
        rows = file.read(use_threads=False)
        return StoredListing(when, path, records.listing_from(rows, about[b"listing"]))
    if b"names" in about:
        return Naming(when, [(_header(h), a, b) for h, a, b in json.loads(about[b"names"])])
    if b"snapshot" in about:
        return records.snapshot_from(about[b"snapshot"], when, path)
    return Entry(_header(about[b"header"]), frozenset([path.parent]), when)


_header = lru_cache(maxsize=256)(Header.from_json)
