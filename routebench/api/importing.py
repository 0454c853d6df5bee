"""Checking and storing routes that were computed elsewhere."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from routebench.api.inputs import Input, datasets_of
from routebench.api.outcome import Run
from routebench.common.defaults import RESULTS
from routebench.common.errors import InputError
from routebench.datasets.dataset import Dataset
from routebench.formats.imported import Entry, entries_of, read_entries
from routebench.problems import Batch
from routebench.problems.solutions import padded
from routebench.running.scoring import score
from routebench.running.task import Done, Part
from routebench.solver.dependencies import digest
from routebench.solver.interface import Answer, Group
from routebench.store import Header, Results, Store
from routebench.store.schema import IMPORTED

SELF_REPORTED = "the submitter's own clock (self-reported)"

_AT_ONCE = 10_000


def import_routes(
    routes: Any,
    instances: Input,
    name: str,
    *,
    group: str = "search",
    results: str | Path | None = RESULTS,
) -> Run:
    """Check and store routes that were computed elsewhere. Other routes are a new revision.

    Args:
        routes: A `.json`, `.jsonl`, `.csv` or `.npz` file. Or an array, a tensor or lists, with a
            row for each instance.
        instances: The `InstanceSet`, `NamedSet`, `Files` or arrays that they are for.
        name: The row's label.
        group: The row's group: `solver`, `construction` or `search`.
        results: The store's folder, or None for a temporary one.
    """
    kind = Group.called(group)
    if isinstance(routes, str | os.PathLike):
        listed, content = read_entries(Path(routes)), Path(routes).read_bytes()
    else:
        listed, routes = entries_of(routes), "the array"
        content = repr(
            [(entry.instance, digest(*map(bytes, entry.lists.values()))) for entry in listed]
        ).encode()
    key, count = Counter(entry.instance for entry in listed).most_common(1)[0]
    if count > 1:
        raise InputError(f"{routes} has more than one entry for instance {key}")
    entries, store = {entry.instance: entry for entry in listed}, Store(results)
    size = 1 + max((int(key) for key in entries if key.isdecimal()), default=0)
    matched = [_match(dataset, entries) for dataset in datasets_of(instances, None, size)]
    if entries:
        raise InputError(f"{routes} has routes for instance {min(entries)}, which does not exist")
    index, work = store.index(), []
    for listing in dict.fromkeys(d.listing for d, found in matched if found and d.listing):
        store.add_listing(listing, index)
    revision = cache(lambda where: digest(content, where.encode()))
    for dataset, found in (pair for pair in matched if pair[1]):
        where = dataset.listing and (dataset.listing.path, dataset.listing.options)
        version = f"{IMPORTED} {revision(repr((dataset.source, where)))}"
        header = Header(dataset.source, name, name, kind, version, {})
        for rows in (slice(k, k + _AT_ONCE) for k in range(0, len(found), _AT_ONCE)):
            block, seconds = dataset[rows], sum(entry.seconds for entry in found[rows])
            done = Done(list(_parts(block.instances, found[rows])), seconds)
            store.add(Results(header, score(block, done, seconds, SELF_REPORTED)))
        work.append((header, dataset))
    return Run.of(store, work, {header.key for header, _ in work})


def _match(dataset: Dataset, entries: dict[str, Entry]) -> tuple[Dataset, list[Entry]]:
    """Take this dataset's entries out of `entries`, by name or else by place."""
    places = dataset.positions.astype(str).tolist()
    names = places if dataset.names is None else dataset.names.tolist()
    keys = zip(names, places, strict=True)
    found = [entries.pop(name if name in entries else place, None) for name, place in keys]
    rows = np.flatnonzero([entry is not None for entry in found])
    return dataset[rows], [entry for entry in found if entry is not None]


def _parts(instances: Batch, entries: list[Entry]) -> Iterator[Part]:
    """Neighbours that state the same fields go together."""
    form, start = instances.form, 0
    for names, group in groupby(entries, lambda e: [k for k in form.fillers if k in e.lists]):
        alike = list(group)
        rows = {k: padded([entry.lists[k] for entry in alike], form.fillers[k]) for k in names}
        solutions = form(**rows) if rows else form.blank(len(alike))
        answer = Answer(instances[start : start + len(alike)].complete(solutions))
        yield Part(len(alike), np.array([entry.seconds for entry in alike]), answer)
        start += len(alike)
