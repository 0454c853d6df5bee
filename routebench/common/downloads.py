"""Other people's files: from ROUTEBENCH_MIRROR, or downloaded once. Either way they are checked."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from routebench.common.files import replacing
from routebench.common.paths import cache_folder

MIRROR_VARIABLE = "ROUTEBENCH_MIRROR"
HOST = "https://raw.githubusercontent.com"

_CONNECT_SECONDS = 5
_AT_ONCE = 8
_BLOB_ID_DIGITS = 40


class Unavailable(Exception):
    """A file is not here, and could not be downloaded. The message says why."""


class Pinned(NamedTuple):
    """A file of a repository on GitHub, as it was at one commit."""

    repository: str
    commit: str
    path: str
    checksum: str  # Its SHA-256, or its git blob id.

    def is_at(self, path: Path) -> bool:
        if not path.is_file():
            return False
        digest = hashlib.sha256()
        if len(self.checksum) == _BLOB_ID_DIGITS:
            digest = hashlib.sha1(f"blob {path.stat().st_size}\0".encode())
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == self.checksum

    def cached(self) -> Path:
        return cache_folder() / "downloads" / self.repository / self.path


def obtain(pinned: Pinned, target: Path | None = None) -> Path:
    """The file in the mirror, or else at `target`, which by default is in the cache."""
    if mirror := os.environ.get(MIRROR_VARIABLE):
        if not Path(mirror).is_dir():
            raise Unavailable(f"{MIRROR_VARIABLE} names {mirror}, which is not a folder")
        if (copy := Path(mirror, pinned.repository, pinned.path).absolute()).exists():
            if not pinned.is_at(copy):
                raise Unavailable(f"{copy} is damaged, or not that of commit {pinned.commit[:7]}")
            return copy
    target = target or pinned.cached()
    if not pinned.is_at(target):
        _download(pinned, target)
    return target


def obtain_all(files: Sequence[Pinned]) -> list[Path]:
    """The first goes alone, so that a missing connection is waited for only once."""
    paths = list(map(obtain, files[:1]))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return paths + list(pool.map(obtain, files[1:]))


def _download(pinned: Pinned, target: Path) -> None:
    import pooch

    url = f"{HOST}/{pinned.repository}/{pinned.commit}/{quote(pinned.path)}"
    downloader = pooch.HTTPDownloader(timeout=_CONNECT_SECONDS)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            downloader(url, str(draft), None)
            if not pinned.is_at(draft):
                raise Unavailable(f"the download of {target.name} was damaged")
    except OSError as error:
        first: Any = error.__cause__ or error
        status = getattr(getattr(first, "response", None), "status_code", None)
        cause = f"GitHub answers {status}" if status else "no connection to GitHub"
        raise Unavailable(
            f"{error.filename}: {error.strerror}" if first.errno else cause
        ) from error
