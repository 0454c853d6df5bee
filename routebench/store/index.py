"""What a store holds, short of the results themselves."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import NamedTuple

from routebench.datasets.listing import Listing, Place
from routebench.store.revisions import Entry, Method, Revision, Snapshot, sort_into_revisions
from routebench.store.schema import Header


class StoredListing(NamedTuple):
    time: float
    path: Path
    listing: Listing


class Naming(NamedTuple):
    """What one run called its methods: each header with its row's name and family."""

    time: float
    methods: list[tuple[Header, str, str]]


@dataclass
class Index:
    entries: dict[str, Entry] = field(default_factory=dict)
    snapshots: list[Snapshot] = field(default_factory=list)
    listings: list[StoredListing] = field(default_factory=list)
    namings: list[Naming] = field(default_factory=list)

    @cached_property
    def names(self) -> dict[Method, tuple[str, str]]:
        """A name belongs to those methods of a problem that were last given it."""
        names: dict[Method, tuple[str, str]] = {}
        for _, methods in sorted(self.namings, key=lambda naming: naming.time):
            taken = {(header.source.problem, name) for header, name, _ in methods}
            names = {m: own for m, own in names.items() if (m.problem, own[0]) not in taken}
            names |= {Method.of(header): (name, family) for header, name, family in methods}
        return names

    @cached_property
    def events(self) -> dict[Method, list[Entry | Snapshot]]:
        events = defaultdict(list)
        everything: list[Entry | Snapshot] = [*self.entries.values(), *self.snapshots]
        methods = [Method.of(event.header) for event in everything]
        located = {method for method in methods if method.file and method.file.is_absolute()}
        for event, method in zip(everything, methods, strict=True):
            # Formats 1 and 2 knew a solver's file by its last name alone.
            if event.header.is_migrated and method.file:
                same = [other for other in located if other._replace(file=method.file) == method]
                method = same[0] if len(same) == 1 else method
            events[method].append(event)
        return dict(events)

    def revisions(self, method: Method) -> list[Revision]:
        """The latest first."""
        return [each for each in sort_into_revisions(self.events[method]) if each.entries]

    @cached_property
    def places(self) -> dict[Place, list[StoredListing]]:
        """Each set's listings, the oldest first."""
        places = defaultdict(list)
        for stored in sorted(self.listings, key=lambda stored: stored.time):
            places[stored.listing.place()].append(stored)
        return dict(places)

    def last_seen(self, place: Place) -> Listing | None:
        listings = [stored.listing for stored in self.places.get(place, ())]
        return reduce(Listing.updated, listings) if listings else None
