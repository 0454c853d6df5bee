"""What a user's solver depends on, and whether it has changed. `tracing` finds out what that is.

A dependency is named `KIND:WHAT`, and has a digest of its content.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Mapping
from functools import lru_cache
from glob import iglob
from pathlib import Path

FILE, LINK, PATTERN, VARIABLE = "file", "link", "pattern", "variable"
ABSENT = "absent"

# Hashing more than this would hold up every run, so size and time of change stand in.
_LARGEST_HASHED = 1 << 31

Stamp = tuple[int, ...] | None

_stat = os.stat  # Tracing replaces it.


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def stamp_of(path: str) -> Stamp:
    """What changes whenever a file does. None if there is no file, or a folder or device."""
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@lru_cache(maxsize=1 << 16)
def file_digest(path: str, stamp: Stamp) -> str:
    if stamp is None:
        return ABSENT
    if stamp[0] > _LARGEST_HASHED:
        return digest(repr(stamp[:2]).encode())
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]
    except OSError:
        return ABSENT


def pattern_digest(pattern: str, folder: str = ".") -> str:
    """Of the names that a glob pattern matches."""
    names = iglob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    return _digest_of_names(name for name in names if "__pycache__" not in name)


def link_digest(path: Path) -> str:
    return digest(bytes(path.readlink())) if path.is_symlink() else ABSENT


def variable_digest(value: str | None) -> str:
    return ABSENT if value is None else digest(os.fsencode(value))


def current_digests(recorded: Mapping[str, str], working_folder: str) -> dict[str, str]:
    """What has become of the dependencies that a run in `working_folder` recorded."""
    return {name: _current(name, was, working_folder) for name, was in recorded.items()}


def _current(name: str, was: str, working_folder: str) -> str:
    kind, _, what = name.partition(":")
    if kind == VARIABLE:
        return variable_digest(os.environ.get(what))
    # From another folder, the solver may reach its old file or the one here. Both must be right.
    folders = dict.fromkeys((str(Path.cwd()), working_folder))
    if kind == PATTERN:
        found = [pattern_digest(what, folder) for folder in folders]
    elif kind == LINK:
        found = [link_digest(Path(folder, what)) for folder in folders]
    else:
        paths = (str(Path(folder, what)) for folder in folders)
        found = [file_digest(path, stamp_of(path)) for path in paths]
    present = [value for value in found if value != ABSENT] or [ABSENT]
    return next((value for value in present if value != was), was)


def _digest_of_names(names: Iterable[str]) -> str:
    listed = sorted(map(os.fsencode, names))
    return digest(*listed) if listed else ABSENT
