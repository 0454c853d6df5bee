"""Where routebench keeps its cache, and how a store names the user's files."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("ROUTEBENCH_CACHE") or user_cache_path("routebench")).absolute()


def portable(path: str | Path, working_folder: Path | None = None) -> str:
    """A path as a store holds it: from the working folder if it is below that, else absolute."""
    full, here = Path(os.path.normpath(Path(path).absolute())), working_folder or Path.cwd()
    return str(full.relative_to(here) if full.is_relative_to(here) else full)


def locate(path: str, working_folder: str) -> Path:
    """Where a `portable` path leads now. It follows a project that was moved here."""
    then, now = Path(working_folder, path), Path(path).absolute()
    return now if not os.path.lexists(then) and os.path.lexists(now) else then


def shortest_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each path's last name, with as many folders before it as tell it from the others."""
    names: dict[Path, str] = {}
    waiting, depth = set(paths), 1
    while waiting:
        counts = Counter(path.parts[-depth:] for path in waiting)
        distinct = {path for path in waiting if counts[path.parts[-depth:]] == 1}
        names |= {path: str(Path(*path.parts[-depth:])) for path in distinct}
        waiting, depth = waiting - distinct, depth + 1
    return names
