"""Users' files and folders as datasets."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from routebench.common.errors import InputError
from routebench.datasets.dataset import Dataset, Source
from routebench.formats.instances import SUFFIXES, read_instances
from routebench.formats.known import TABLE_NAMES, known_beside, read_known
from routebench.formats.loaded import MATRIX_SUFFIX, ReadOptions

log = logging.getLogger(__name__)


class Files:
    """Instance files, and folders of them. The keywords are those of `ReadOptions`.

    `known` is a CSV of best-known objectives, which is trusted above anything beside the files.
    """

    def __init__(self, *paths: str | Path, known: str | Path | None = None, **options: Any) -> None:
        self.paths, self.options = list(map(Path, paths)), ReadOptions(**options)
        self.known = None if known is None else Path(known)
        # The files in a folder that could not be read. The rest are solved without them.
        self.refused: list[Path] = []

    def datasets(self, limit: int | None = None) -> list[Dataset]:
        tables, counts, conventions = cache(read_known), Counter[Source](), Counter[str]()
        given = tables(self.known) if self.known else {}
        datasets, self.refused = [], []
        for path, named in self._files():
            try:
                loaded = read_instances(path, self.options)
            except InputError as error:
                if named:
                    raise
                log.warning(f"left out {error}")
                self.refused.append(path)
                continue
            instances, single = loaded.instances, len(loaded.instances) == 1
            source = Source(instances.name, path.absolute().parent.name if single else path.name)
            names = [path.stem] if single else [f"{path.stem}:{k}" for k in range(len(instances))]
            known = np.array([given.get(name.lower(), nan) for name in names])
            if single and isnan(known[0]):
                lists = (tables(t) for t in map(path.with_name, TABLE_NAMES) if t.is_file())
                listed = next(lists, {}).get(path.stem.lower(), nan)
                known[0] = known_beside(path, loaded, self.options, listed)
            source = Source(source.problem, f"{source.variant} {self._changes()}".strip())
            positions = counts[source] + np.arange(len(instances))
            counts[source] += len(instances)
            dataset = Dataset(source, instances, positions, np.array(names), known)
            if limit is None or positions[0] < limit:
                datasets.append(dataset[: None if limit is None else limit - positions[0]])
                conventions[loaded.convention] += 1
        if not datasets:
            raise InputError(f"there is no instance to solve in {', '.join(map(str, self.paths))}")
        log.info(f"distances: {'; '.join(conventions)}")
        return datasets

    def _changes(self) -> str:
        """Options that make other instances of the same files, which get a block of their own."""
        chosen = vars(self.options) | {"problem": None, "matrix": None}
        shown = (
            f"{k}={v}".removesuffix(".0") for k, v in chosen.items() if v not in (None, "tsplib")
        )
        return ",".join(shown)

    def _files(self) -> Iterator[tuple[Path, bool]]:
        """Each file, and whether it was named itself."""
        aside = {Path(path).resolve() for path in (self.known, self.options.matrix) if path}
        seen = set()
        for path in self.paths:
            inside = sorted(filter(_is_instance, path.iterdir())) if path.is_dir() else None
            for file in [path] if inside is None else inside:
                if file.resolve() not in seen and (inside is None or file.resolve() not in aside):
                    seen.add(file.resolve())
                    yield file, inside is None


def _is_instance(path: Path) -> bool:
    name = path.name.lower()
    other = name in TABLE_NAMES or name.endswith(MATRIX_SUFFIX) or name.startswith(".")
    return name.endswith(SUFFIXES) and not other and path.is_file()
