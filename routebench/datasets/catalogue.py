"""What ships of the named sets: where their files are, checksums, and published values."""

import csv
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from routebench.common.downloads import Pinned
from routebench.common.errors import unknown

FOLDER = Path(str(files("routebench.data") / "sets"))


@dataclass(frozen=True, kw_only=True)
class Definition:
    """A set is the `files` of a repository, or follows a `recipe`: Kool's, or RouteFinder's."""

    name: str
    problem: str
    distances: str
    citation: str
    repository: str = ""
    commit: str = ""
    files: str = ""
    without: Sequence[str] = ()
    recipe: dict[str, int] | None = None
    is_routefinder: bool = False
    # Where its instances' published values come from, if they have any.
    published: str = ""
    is_optimal: bool = False
    note: str = ""

    def pinned(self, file: str) -> Pinned:
        """`file` is a member's. A set in one file calls that by its own name."""
        path = self.files.rpartition("*")[0] + file if "*" in self.files else self.files
        return Pinned(self.repository, self.commit, path, _checksums()[self.repository, path])


class Member(NamedTuple):
    """An instance of a named set. `digest` is of its content, under the set's convention."""

    set: str
    position: int
    file: str
    n: int
    digest: int
    published: float


@cache
def definitions() -> dict[str, Definition]:
    stated = tomllib.loads((FOLDER / "sets.toml").read_text(encoding="utf-8"))
    return {
        name: Definition(name=name, commit=stated["commits"].get(own.get("repository"), ""), **own)
        for name, own in stated["sets"].items()
    }


@cache
def citations() -> dict[str, dict[str, Any]]:
    return tomllib.loads((FOLDER.parent / "citations.toml").read_text(encoding="utf-8"))


def find_definition(name: str) -> Definition:
    if name.lower() not in definitions():
        raise unknown("set", name, definitions())
    return definitions()[name.lower()]


def members(name: str) -> list[Member]:
    """In the set's order: the smallest first."""
    return _members()[name]


def recognise(digest: int, file: str = "") -> Member | None:
    """Some instances are in the libraries twice, for different fleets. Then the name decides."""
    alike = _by_digest().get(digest, ())
    return min(alike, key=lambda member: (member.file != file, member.published), default=None)


@cache
def sizes() -> set[tuple[str, int]]:
    """Each problem and n that a member has."""
    return {(definitions()[name].problem, m.n) for name, own in _members().items() for m in own}


@cache
def _members() -> dict[str, list[Member]]:
    found = defaultdict[str, list[Member]](list)
    for name, file, n, digest, published in _rows("instances.csv"):
        own = found[name]
        own.append(Member(name, len(own), file, int(n), int(digest, 16), float(published or "nan")))
    return dict(found)


@cache
def _by_digest() -> dict[int, list[Member]]:
    found = defaultdict(list)
    for member in (member for own in _members().values() for member in own):
        found[member.digest].append(member)
    return dict(found)


@cache
def _checksums() -> dict[tuple[str, str], str]:
    return {(repository, path): sha256 for repository, path, sha256 in _rows("files.csv")}


def _rows(name: str) -> Iterator[Any]:
    return csv.reader((FOLDER / name).read_text(encoding="utf-8").splitlines()[1:])
