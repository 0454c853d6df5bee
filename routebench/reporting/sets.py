"""The sets that a store has results on, and which instances each of them holds now."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from routebench.common.arrays import Words
from routebench.common.paths import shortest_names
from routebench.datasets.dataset import Source, among
from routebench.datasets.listing import ListedFile, Listing, Place
from routebench.formats.known import INSTANCE_FOLDERS
from routebench.references.named import Known, known_of
from routebench.store import Results
from routebench.store.index import Index

# What a set of files is rebuilt from, where the store has no listing of it.
COLUMNS = ("name", "known")


@dataclass(frozen=True, eq=False)
class StoredSet:
    """A generated set needs no list of its instances: its results have their positions."""

    # Its name in the table, which tells it from all others, and that in its results' headers.
    source: Source
    stored_as: Source
    digests: Words | None = None
    known: Known | None = None
    place: Place | None = None
    # Whether it holds files as they were before an edit or their removal.
    is_earlier: bool = False
    earlier: Sequence["StoredSet"] = ()
    file_names: Sequence[str] = field(default=(), repr=False)

    @classmethod
    def generated(cls, source: Source) -> "StoredSet":
        return cls(source, source)

    def is_called(self, name: str) -> bool:
        path = self.place and self.place.path
        if path and path.name.lower() in INSTANCE_FOLDERS and path.parent == Path(name).resolve():
            return True
        if self.place and not path:
            name = name.lower()
        return name == self.source.variant or path == Path(name).resolve()

    def part_of(self, results: Results) -> Results:
        """The results on this set's instances, with their positions in it."""
        if self.digests is None:
            return results
        if not len(self.digests):
            return results.where(np.zeros(len(results), bool))
        order, ordered = self._sorted
        at = np.minimum(np.searchsorted(ordered, results["digest"]), len(order) - 1)
        inside = ordered[at] == results["digest"]
        return results.where(inside).changed(position=order[at[inside]])

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, Words]:
        assert self.digests is not None
        order = np.argsort(self.digests, kind="stable")
        return order, self.digests[order]


def listed_sets(index: Index, problem: str, results: Sequence[Results] = ()) -> list[StoredSet]:
    """`results` of formats 1 and 2 bring the known values that they were stored with."""
    places = [place for place in index.places if place.problem == problem]
    moved = [place for place in places if place.path and not place.path.exists()]
    inherited = [file for place in moved for file in _past(index, place) if file.given]
    old = (part for part in results if part.header.is_migrated)
    stated = {d: k for p in old for d, k in zip(p["digest"], p["known"], strict=True) if k >= 0}
    paths = shortest_names(place.path for place in places if place.path)
    matrices = shortest_names(place.matrix for place in places if place.matrix)
    found = []
    for place in places:
        options = [place.changes, f"matrix={matrices[place.matrix]}" if place.matrix else ""]
        name = _folder_name(place.path, paths[place.path], places) if place.path else place.name
        source = Source(problem, f"{name} {','.join(filter(None, options))}".strip())
        listing = index.last_seen(place)
        assert listing
        past = _past(index, place)
        now = listing.as_it_is_now(past)
        now = replace(now, files=_with_known(now.files, [*inherited, *past], stated))
        found.append(_listed_set(source, now, past))
    return [each for each in found if not _has_moved(each, found)]


def unlisted_sets(results: Sequence[Results], listed: Sequence[StoredSet]) -> Iterator[StoredSet]:
    """Sets of files from stores of formats 1 and 2, which knew them by their last names alone."""
    claimed: dict[Source, list[Words]] = defaultdict(lambda: [np.empty(0, np.uint64)])
    for each in listed:
        claimed[each.stored_as] += [_digests(part) for part in (each, *each.earlier)]
    by_source = defaultdict(list)
    for part in results:
        is_listed = among(part["digest"], np.concatenate(claimed[part.header.source]))
        if len(rest := part.where(~is_listed)):
            by_source[part.header.source].append(rest.rows)
    for source, tables in by_source.items():
        rows = pa.concat_tables(tables).sort_by([("finished", "descending")])
        name = source
        if any(each.source == source for each in listed):
            name = replace(source, variant=f"{source.variant} [other files]")
        latest, *earlier = _versions(rows)
        yield _filled(StoredSet(name, source), latest, earlier)


def _folder_name(path: Path, shortest: str, places: Sequence[Place]) -> str:
    """With its parent, if it says nothing by itself or is that of a named set here."""
    if shortest.lower() == "instances" or any(place.name == shortest for place in places):
        return f"{path.parent.name}/{shortest}"
    return shortest


def _past(index: Index, place: Place) -> list[ListedFile]:
    """Every file as each run found it, the latest run last."""
    return [file for stored in index.places[place] for file in stored.listing.files]


def _with_known(
    files: Sequence[ListedFile], past: Sequence[ListedFile], stated: dict[int, float]
) -> list[ListedFile]:
    """A value stays with its instance. One from --known gives way only to another such."""
    latest = {_content(file): file for file in sorted(past, key=lambda file: file.given)}
    found = []
    for file in files:
        known = latest.get(_content(file), file).known
        if stated:
            known = np.where(np.isnan(known), [stated.get(d, np.nan) for d in file.digests], known)
        found.append(replace(file, known=known))
    return found


def _listed_set(source: Source, now: Listing, past: list[ListedFile]) -> StoredSet:
    files = now.files
    current = np.concatenate([np.empty(0, np.uint64), *(file.digests for file in files)])
    contents, depths = set(map(_content, files)), Counter[str]()
    versions: dict[int, list[ListedFile]] = defaultdict(list)
    for file in reversed(past):
        if _content(file) not in contents:
            contents.add(_content(file))
            gone = ~np.isin(file.digests, current)
            depths[file.name] += 1
            old = replace(file, digests=file.digests[gone], known=file.known[gone])
            versions[depths[file.name]].insert(0, old)
    blank = StoredSet(source, Source(now.problem, now.variant()), place=now.place())
    return _filled(blank, files, list(versions.values()))


def _content(file: ListedFile) -> bytes:
    return file.digests.tobytes()


def _versions(rows: pa.Table) -> list[list[ListedFile]]:
    """Each name's latest instance, then the one before that, and so on. `rows` go back in time."""
    columns = "name", "digest", "known", "n", "position"
    by_name: dict[str, dict[int, tuple[int, int, float]]] = defaultdict(dict)
    for name, digest, known, n, position in zip(
        *(rows[c].to_pylist() for c in columns), strict=True
    ):
        _, _, stated = by_name[name].setdefault(digest, (position, n, known))
        if np.isnan(stated):
            by_name[name][digest] = position, n, known
    versions = defaultdict(list)
    for name, instances in by_name.items():
        for depth, (digest, (position, n, known)) in enumerate(instances.items()):
            file = ListedFile(name, "", n, np.array([digest], np.uint64), np.array([known]))
            versions[depth].append((position, file))
    return [[f for _, f in sorted(files, key=lambda pair: pair[0])] for files in versions.values()]


def _filled(
    blank: StoredSet, files: Sequence[ListedFile], earlier: Sequence[Sequence[ListedFile]] = ()
) -> StoredSet:
    def past(depth: int) -> StoredSet:
        source = replace(blank.source, variant=f"{blank.source.variant} [earlier {depth}]")
        return replace(blank, source=source, is_earlier=True)

    return replace(
        blank,
        digests=np.concatenate([np.empty(0, np.uint64), *(file.digests for file in files)]),
        known=known_of(blank.source.problem, files),
        file_names=[file.name for file in files],
        earlier=[_filled(past(depth), old) for depth, old in enumerate(earlier, 1)],
    )


def _has_moved(one: StoredSet, sets: Sequence[StoredSet]) -> bool:
    """Its place is gone, and a later set of the same last name has the very same instances."""
    path = one.place and one.place.path
    if path is None or path.exists():
        return False
    later = (each for each in sets[sets.index(one) + 1 :] if each.place and each.place.path)
    return any(
        each.place.path.name == path.name and np.array_equal(_digests(each), _digests(one))  # type: ignore[union-attr]
        for each in later
    )


def _digests(chosen: StoredSet) -> Words:
    assert chosen.digests is not None
    return chosen.digests
