"""A store as sets with their rows and references. Every command shows results through this."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from routebench.common.arrays import Flags
from routebench.common.paths import shortest_names
from routebench.common.values import written
from routebench.datasets.dataset import Source
from routebench.problems import PROBLEMS
from routebench.reporting import references, sets
from routebench.reporting.references import References, find_references
from routebench.reporting.rows import Row, Seed
from routebench.reporting.sets import StoredSet, listed_sets, unlisted_sets
from routebench.store import Header, Results, Store
from routebench.store.revisions import Entry, Method, Revision, by_attempt
from routebench.store.schema import repeated_text


@dataclass(frozen=True)
class Block:
    """A set's rows. Its references stay the same whichever rows and instances are kept."""

    set: StoredSet
    rows: Sequence[Row]
    references: References
    # What is left out, for the notes: each method's older revisions, and files that have changed.
    older: Sequence[Row] = ()
    outdated: Sequence[str] = ()
    # What an experiment calls the set, and which part of it this is, if it is split.
    title: str = ""
    part: str = ""
    # How it is to be split, where that is not as the table's style says.
    by: str | None = None

    @property
    def source(self) -> Source:
        return self.set.source

    def where(self, keep: Callable[[Results], Flags]) -> Self:
        rows = (row.where(keep) for row in self.rows)
        return replace(self, rows=[row for row in rows if row.seeds])


class View:
    def __init__(self, store: Store, columns: Iterable[str]) -> None:
        self.store, self.index = store, store.index()
        self._columns = ["n", *references.COLUMNS, *columns]
        self.load = cache(self._loaded)
        self._revisions = cache(self.index.revisions)
        self._methods: dict[Source, dict[Method, None]] = defaultdict(dict)
        for method, events in self.index.events.items():
            for event in (event for event in events if isinstance(event, Entry)):
                self._methods[event.header.source][method] = None

    def sets(self, wanted: Callable[[Source], bool] = lambda _: True) -> list[StoredSet]:
        """In the table's order. `wanted` is asked about each `Source.pool`."""
        found = []
        for pool in filter(wanted, {source.pool for source in self._methods}):
            found += [StoredSet.generated(pool)] if pool.is_generated else self._sets_of_files(pool)
        return in_table_order(found)

    def block(self, chosen: StoredSet, keys: Collection[str] | None = None) -> Block | None:
        """Every revision's rows, or just those of the headers with these `keys`. None if empty."""
        rows = list(self._rows(chosen))
        if not rows:
            return None
        others = (
            s for s in self._methods if s.pool == chosen.source.pool and s != chosen.stored_as
        )
        elsewhere = [row for s in others for row in self._rows(replace(chosen, stored_as=s))]
        block = Block(chosen, rows, find_references(chosen, rows + elsewhere))
        if keys is None:
            return block
        shown = [row for row in self._rows(chosen, keys) if not row.is_superseded]
        older = [row for row in rows if row.is_superseded]
        return replace(block, rows=shown, older=older)

    def has_results(self, chosen: StoredSet) -> bool:
        return next(self._rows(chosen), None) is not None

    def _sets_of_files(self, pool: Source) -> list[StoredSet]:
        keys = (key for key, e in self.index.entries.items() if e.header.source.pool == pool)
        results = list(map(self.load, keys))
        listed = listed_sets(self.index, pool.problem, results)
        return [*listed, *unlisted_sets(results, listed)]

    def _rows(self, chosen: StoredSet, keys: Collection[str] | None = None) -> Iterator[Row]:
        for method in self._methods.get(chosen.stored_as, ()):
            revisions, count = self._revisions(method), 0
            title, family = self.index.names.get(method, ("", ""))
            if keys is not None:
                entries = [e for each in revisions for e in each.entries if e.header.key in keys]
                revisions = [Revision(entries=entries)]
            for revision in revisions:
                entries = [e for e in revision.entries if e.header.source == chosen.stored_as]
                for attempt, parts in self._attempts(entries, chosen):
                    # Routes are imported for one set, so those for another do not outdate them.
                    is_older = revision is not revisions[0] and not parts[0].header.is_imported
                    marks = [method.device] if self._has_several_devices(method) else []
                    marks += [f"older {revision.name}"] if count or is_older or attempt else []
                    marks += [attempt] if attempt else []
                    yield Row(
                        method,
                        self._label(method, method.spec, marks),
                        marks,
                        [Seed(self._label(method, p.header.solver, marks), p) for p in parts],
                        revision.name,
                        entries,
                        is_superseded=count > 0,
                        title=f"{title} [{', '.join(marks)}]" if title and marks else title,
                        family=family,
                    )
                    count += 1

    def _attempts(
        self, entries: Sequence[Entry], chosen: StoredSet
    ) -> list[tuple[str, list[Results]]]:
        """Each seed's results that count, then those that --force replaced, under their names."""
        by_seed = by_attempt([self.load(entry.header.key) for entry in entries])
        attempts: dict[str, list[Results]] = {"": []}
        for seed in sorted(by_seed, key=lambda label: (len(label), label)):
            for age, results in enumerate([by_seed[seed].current, *by_seed[seed].replaced]):
                if len(part := chosen.part_of(results)):
                    name = f"attempt {results.header.attempt + 1}" if age else ""
                    attempts.setdefault(name, []).append(part)
        return [(name, parts) for name, parts in attempts.items() if parts]

    def _loaded(self, key: str) -> Results:
        entry = self.index.entries[key]
        columns = [*self._columns, *(() if entry.header.source.is_generated else sets.COLUMNS)]
        results = self.store.load(entry, columns)
        return results.changed(settled=repeated_text(_settled(entry.header), len(results)))

    def _has_several_devices(self, method: Method) -> bool:
        others = (other for other in self.index.events if other.device != method.device)
        return any(other._replace(device=method.device) == method for other in others)

    def _label(self, method: Method, spec: str, marks: list[str]) -> str:
        """A user's file gets its folder where the store knows several of that name."""
        if method.file is not None:
            files = {
                m.file for m in self.index.events if m.file and m.file.name == method.file.name
            }
            spec = shortest_names(files)[method.file] + spec[len(method.file.name) :]
        return f"{spec} [{', '.join(marks)}]" if marks else spec


def _settled(header: Header) -> str:
    return ",".join(f"{key}={written(value)}" for key, value in header.settled.items())


def in_table_order(sets: Iterable[StoredSet]) -> list[StoredSet]:
    return sorted(sets, key=lambda chosen: _order(chosen.source))


def _order(source: Source) -> tuple[bool, int, str, int, int]:
    problem = list(PROBLEMS).index(source.problem)
    return not source.is_generated, problem, source.variant, source.seed or 0, source.n or 0
