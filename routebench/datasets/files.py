"""Users' files and folders as datasets."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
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
from routebench.formats.instances import SHEET_SUFFIXES, SUFFIXES, read_instances
from routebench.formats.known import TABLE_NAMES, known_beside, read_known
from routebench.formats.loaded import MATRIX_SUFFIX, Loaded, ReadOptions
from routebench.problems import Batch

log = logging.getLogger(__name__)


class Files:
    """Instance files, and folders of them.

    Args:
        paths: Files, and folders whose instance files are all taken.
        known: A CSV of best-known objectives, which is trusted above anything beside the files.
        options: How to read them, as for `solve`.
    """

    def __init__(self, *paths: str | Path, known: str | Path | None = None, **options: Any) -> None:
        self.paths, self.options = list(map(Path, paths)), ReadOptions(**options)
        self.known = None if known is None else Path(known)
        # The files in a folder that could not be read. The rest are solved without them.
        self.refused: list[Path] = []

    def datasets(self, limit: int | None = None) -> list[Dataset]:
        """One for each file. Those of one set share a listing, which has no limit."""
        tables, counts, conventions = cache(read_known), Counter[Listing](), set()
        listings: dict[tuple[str, Path], Listing] = {}
        datasets = []
        for path, stamp, loaded in self._read():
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
                *self._known(path, loaded, names.tolist(), tables),
            )
            listing.files.append(file)
            source = Source(instances.name, listing.variant())
            positions = counts[listing] + np.arange(len(instances))
            counts[listing] += len(instances)
            dataset = Dataset(
                source, instances, positions, file.digests, names, file.known, listing
            )
            if limit is None or positions[0] < limit:
                datasets.append(dataset if limit is None else dataset[: limit - positions[0]])
                conventions.add(loaded.convention)
        if not datasets:
            raise InputError(f"there is no instance to solve in {', '.join(map(str, self.paths))}")
        if self.known and not any(f.given for each in listings.values() for f in each.files):
            log.warning(f"{self.known} has a value for none of these instances")
        log.info(f"distances: {'; '.join(sorted(conventions))}")
        return datasets

    def _listing(self, problem: str, path: Path, *, is_folder: bool) -> Listing:
        matrix = self.options.matrix and portable(Path(self.options.matrix).resolve())
        options = vars(self.options) | {"problem": None, "matrix": matrix}
        return Listing(
            problem,
            path.name,
            portable(path),
            str(Path.cwd()),
            {key: np.array(value).item() for key, value in options.items() if value is not None},
            is_folder,
            whole=not is_folder or path in (given.resolve() for given in self.paths),
        )

    def _known(
        self,
        path: Path,
        loaded: Loaded[Batch],
        names: list[str],
        tables: Callable[[Path], dict[str, float]],
    ) -> tuple[Any, bool]:
        """The known objectives, and whether they are from `self.known`."""
        given = tables(self.known) if self.known else {}
        known = np.array([given.get(name.lower(), nan) for name in names])
        if len(names) > 1 or not isnan(known[0]):
            return known, not np.isnan(known).all()
        lists = (tables(table) for table in map(path.with_name, TABLE_NAMES) if table.is_file())
        listed = next(lists, {}).get(path.stem.lower(), nan)
        return np.array([known_beside(path, loaded, self.options, listed)]), False

    def _read(self) -> Iterator[tuple[Path, str, Loaded[Batch]]]:
        self.refused = []
        for path, named in self._files():
            try:
                yield path, stamp_of(path, self.options), read_instances(path, self.options)
            except InputError as error:
                if named:
                    raise
                if not _is_solution(path):
                    log.warning(f"left out {error}")
                    self.refused.append(path)

    def _files(self) -> Iterator[tuple[Path, bool]]:
        """Each file, and whether it was named itself."""
        aside = {Path(path).resolve() for path in (self.known, self.options.matrix) if path}
        seen = set()
        for path in self.paths:
            inside = sorted(filter(_is_instance, path.iterdir())) if path.is_dir() else None
            for file in [path] if inside is None else inside:
                # A link to a file puts that file in the link's own folder too.
                entry = file.absolute().parent.resolve() / file.name
                if entry not in seen and (inside is None or file.resolve() not in aside):
                    seen.add(entry)
                    yield file, inside is None


def _is_solution(path: Path) -> bool:
    from routebench.formats.route_sheets import read_route_sheet  # It imports pandas.

    with suppress(InputError):
        return path.suffix.lower() in SHEET_SUFFIXES and bool(read_route_sheet(path))
    return False


def _is_instance(path: Path) -> bool:
    name = path.name.lower()
    other = name in TABLE_NAMES or name.endswith(MATRIX_SUFFIX) or name.startswith(".")
    return name.endswith(SUFFIXES) and not other and path.is_file()
