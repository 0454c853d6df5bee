"""Users' files and folders as datasets."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from routebench.common.errors import InputError
from routebench.common.paths import portable
from routebench.datasets.dataset import Dataset, Source
from routebench.datasets.listing import ListedFile, Listing, instance_names, named_digests, stamp_of
from routebench.datasets.recognition import read_recognised
from routebench.formats.instances import GENERAL_SUFFIXES, SHEET_SUFFIXES, SUFFIXES
from routebench.formats.known import (
    INSTANCE_FOLDERS,
    TABLE_NAMES,
    best_known,
    read_known,
    solutions_of,
)
from routebench.formats.loaded import (
    MATRIX_SUFFIX,
    Loaded,
    ReadOptions,
    UnknownFormat,
    suffix_of,
    unpacked,
)
from routebench.problems import Batch

log = logging.getLogger(__name__)


class Files:
    """Instance files, and folders of them.

    Args:
        paths: Files, and folders whose instance files are all taken.
        known: A CSV of best-known objectives, or a folder of solutions. It is trusted above
            anything beside the files.
        sizes: Take only the instances with these values of n.
        options: How to read them, as for `solve`.
    """

    def __init__(
        self,
        *paths: str | Path,
        known: str | Path | None = None,
        sizes: Collection[int] = (),
        **options: Any,
    ) -> None:
        self.paths, self.options = list(map(Path, paths)), ReadOptions(**options)
        self.known, self.sizes = None if known is None else Path(known), sizes
        # The files in a folder that could not be read. The rest are solved without them.
        self.refused: list[Path] = []

    def datasets(self, limit: int | None = None) -> list[Dataset]:
        """One for each file. Those of one set share a listing, which has no limit."""
        tables, counts, conventions = cache(read_known), Counter[Listing](), set()
        listings: dict[tuple[str, Path], Listing] = {}
        datasets, taken = [], Counter[Listing]()
        for path, stamp, loaded, options in self._read():
            instances = loaded.instances
            folder, single = path.absolute().parent.resolve(), len(instances) == 1
            key = instances.name, folder if single else folder / path.name
            if key not in listings:
                listings[key] = self._listing(*key, is_folder=single)
            listing, names = listings[key], instance_names(path.name, len(instances))
            file = ListedFile(
                path.name,
                stamp,
                instances.n,
                named_digests(instances, names),
                *self._known(path, loaded, options, names.tolist(), tables),
            )
            listing.files.append(file)
            source = Source(instances.name, listing.variant())
            positions = counts[listing] + np.arange(len(instances))
            counts[listing] += len(instances)
            dataset = Dataset(
                source,
                instances,
                positions,
                file.digests,
                names,
                file.known,
                listing,
                loaded.routes,
            )
            room = len(dataset) if limit is None else limit - taken[listing]
            if room > 0 and (not self.sizes or instances.n in self.sizes):
                datasets.append(dataset[:room])
                taken[listing] += len(dataset)
                conventions.add(loaded.convention)
        if not datasets:
            raise InputError(f"there is no instance to solve in {', '.join(map(str, self.paths))}")
        if self.known and not any(f.given for each in listings.values() for f in each.files):
            log.warning(f"{self.known} has a value for none of these instances")
        log.info(f"distances: {'; '.join(sorted(conventions))}")
        return datasets

    def _listing(self, problem: str, path: Path, *, is_folder: bool) -> Listing:
        options: dict[str, Any] = vars(self.options) | {"problem": None}
        for name in ("matrix", "durations"):
            options[name] = options[name] and portable(Path(options[name]).resolve())
        return Listing(
            problem,
            path.name,
            portable(path),
            str(Path.cwd()),
            {key: np.array(value).item() for key, value in options.items() if value is not None},
            is_folder,
            whole=not is_folder or path in (f.resolve() for p in self.paths for f in _folders(p)),
        )

    def _known(
        self,
        path: Path,
        loaded: Loaded[Batch],
        options: ReadOptions,
        names: list[str],
        tables: Callable[[Path], dict[str, float]],
    ) -> tuple[Any, bool]:
        """The known objectives, and whether they are from `self.known`."""

        def in_folder(folder: Path | None) -> float:
            lists = filter(Path.is_file, ((folder or path.parent) / name for name in TABLE_NAMES))
            listed = next(map(tables, lists), {}).get(names[0].lower(), nan)
            return best_known(path, loaded, options, solutions_of(path, folder), listed)

        given = np.full(len(names), nan)
        if self.known and not self.known.is_dir():
            given[:] = [tables(self.known).get(name.lower(), nan) for name in names]
        elif self.known and len(names) == 1:
            given[0] = in_folder(self.known)
        if len(names) > 1 or not isnan(given[0]):
            inside = given if loaded.known is None else loaded.known
            return np.where(np.isnan(given), inside, given), not np.isnan(given).all()
        return np.fmin([in_folder(None)], nan if loaded.known is None else loaded.known), False

    def _read(self) -> Iterator[tuple[Path, str, Loaded[Batch], ReadOptions]]:
        self.refused = []
        given = self.known if self.known and self.known.is_dir() else None
        for path, named in self._files():
            solutions = (given and solutions_of(path, given)) or solutions_of(path)
            try:
                stamp = stamp_of(path, self.options)
                yield path, stamp, *read_recognised(path, self.options, solutions)
            except InputError as error:
                if named:
                    raise
                is_other = isinstance(error, UnknownFormat) or self.options.matrix
                if not (is_other and suffix_of(path) in GENERAL_SUFFIXES) and not _is_solution(
                    path
                ):
                    log.warning(f"left out {error}")
                    self.refused.append(path)

    def _files(self) -> Iterator[tuple[Path, bool]]:
        """Each file, and whether it was named itself."""
        others = self.known, self.options.matrix, self.options.durations
        aside = {Path(path).resolve() for path in others if path}
        seen = set()
        for path in self.paths:
            named = not path.is_dir()
            for file in [path] if named else (f for each in _folders(path) for f in _inside(each)):
                # A link to a file puts that file in the link's own folder too.
                entry = file.absolute().parent.resolve() / file.name
                if entry not in seen and (named or file.resolve() not in aside):
                    seen.add(entry)
                    yield file, named


def _folders(path: Path) -> list[Path]:
    """A folder, or where it is a library's, those in it that have the instances."""
    if not path.is_dir() or any(suffix_of(f) not in GENERAL_SUFFIXES for f in _inside(path)):
        return [path]
    return [
        path,
        *sorted(f for f in path.iterdir() if f.name.lower() in INSTANCE_FOLDERS and f.is_dir()),
    ]


def _inside(folder: Path) -> list[Path]:
    """A file that has been unpacked beside its `.gz` is taken once."""
    found = set(filter(_is_instance, folder.iterdir()))
    return sorted(path for path in found if unpacked(path) == path or unpacked(path) not in found)


def _is_solution(path: Path) -> bool:
    from routebench.formats.route_sheets import read_route_sheet  # It imports pandas.

    with suppress(InputError):
        return suffix_of(path) in SHEET_SUFFIXES and bool(read_route_sheet(path))
    return False


def _is_instance(path: Path) -> bool:
    name = unpacked(path).name.lower()
    other = name in TABLE_NAMES or name.endswith(MATRIX_SUFFIX) or name.startswith(".")
    return name.endswith(SUFFIXES) and not other and path.is_file()
