"""Which instances a set of files holds. A store keeps such lists, since files come and go."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats, Words
from routebench.common.errors import InputError
from routebench.common.paths import locate
from routebench.datasets.recognition import read_recognised
from routebench.formats.known import solutions_of
from routebench.formats.loaded import ReadOptions, matrix_beside, unpacked
from routebench.problems import Batch


class Place(NamedTuple):
    """What tells one set of files from another. Named sets and arrays have no `path`."""

    problem: str
    name: str
    path: Path | None
    matrix: Path | None
    changes: str


@dataclass(frozen=True)
class ListedFile:
    """`known` objectives are NaN where there is none. `given` says that --known stated them."""

    name: str
    stamp: str
    n: int
    digests: Words
    known: Floats
    given: bool = False


@dataclass(frozen=True, eq=False)
class Listing:
    """A folder's files of one instance each, or one file of many, as a run found them.

    `path` and the matrix among the `options` are portable paths from `working_folder`.
    """

    problem: str
    name: str
    path: str | None = None
    working_folder: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    is_folder: bool = False
    # Whether the run asked for all that is there, or named some files.
    whole: bool = True
    files: list[ListedFile] = field(default_factory=list)

    def place(self) -> Place:
        path, matrix = map(self._located, (self.path, self.options.get("matrix")))
        return Place(self.problem, "" if path else self.name, path, matrix, self.changes())

    def changes(self) -> str:
        """The options that make other instances of the same files, the matrix aside."""
        chosen = ((k, v) for k, v in self.options.items() if k != "matrix" and v != "tsplib")
        return ",".join(f"{key}={value}".removesuffix(".0") for key, value in chosen)

    def variant(self) -> str:
        """What its results are stored under. Among those, their digests tell which are its own."""
        return f"{self.name} {self.changes()}".strip()

    def paths(self) -> list[Path]:
        if (path := self.place().path) is None:
            return []
        return [path / file.name for file in self.files] if self.is_folder else [path]

    def updated(self, later: Self) -> Self:
        files = {} if later.whole else {file.name: file for file in self.files}
        return replace(later, files=list((files | {f.name: f for f in later.files}).values()))

    def as_it_is_now(self, past: Sequence[ListedFile]) -> Self:
        """If none of its files is to be found, as on another machine, it is as it was last seen.

        Those of the `past` that were gone at the last run may be back.
        """
        named, every = {file.name: file for file in (*past, *self.files)}, self
        if len(named) > len(self.files):
            every = replace(self, files=[named[name] for name in sorted(named)])
        paths = every.paths()
        tables: Any = {key: self._located(self.options.get(key)) for key in ("matrix", "durations")}
        is_gone = any(table and not table.exists() for table in tables.values())
        if is_gone or not any(map(os.path.exists, paths)):
            return self
        options = replace(ReadOptions(**self.options), problem=self.problem, **tables)
        files = map(partial(_reread, options=options), every.files, paths)
        return replace(self, files=[file for file in files if file])

    def _located(self, path: str | None) -> Path | None:
        return None if path is None else locate(path, self.working_folder)


def instance_names(file_name: str, count: int) -> NDArray[np.str_]:
    """Arrays from Python have no file, and go by their places."""
    stem = unpacked(Path(file_name)).stem
    if not file_name:
        return np.arange(count).astype(str)
    return np.array([stem] if count == 1 else [f"{stem}:{k}" for k in range(count)])


def named_digests(instances: Batch, names: NDArray[np.str_]) -> Words:
    """Two files with the same content are two instances."""
    return instances.digests() ^ name_checksums(names)


def name_checksums(names: NDArray[np.str_]) -> Words:
    return np.array([crc32(os.fsencode(name)) for name in names.tolist()], np.uint64)


def stamp_of(path: Path, options: ReadOptions) -> str:
    """What tells, without reading them, that a file and its matrix have not changed."""
    paths: Sequence[Any] = path, options.matrix or matrix_beside(path), options.durations
    states = (Path(each).stat() for each in paths if each)
    return " ".join(f"{s.st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}" for s in states)


def _reread(file: ListedFile, path: Path, options: ReadOptions) -> ListedFile | None:
    try:
        if (stamp := stamp_of(path, options)) == file.stamp:
            return file
        with _quietly():
            instances = read_recognised(path, options, solutions_of(path))[0].instances
    except (InputError, FileNotFoundError, IsADirectoryError):
        return None
    except PermissionError:
        return file
    digests = named_digests(instances, instance_names(file.name, len(instances)))
    if np.array_equal(digests, file.digests):
        return file
    return ListedFile(file.name, stamp, instances.n, digests, np.full(len(digests), np.nan))


@contextmanager
def _quietly() -> Iterator[None]:
    """The run that read the file has already said what is odd about it."""
    logger = logging.getLogger("routebench.formats")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
