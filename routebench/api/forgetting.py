"""Removing results from a store."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from routebench.common.arrays import Words
from routebench.common.errors import InputError
from routebench.common.wording import counted
from routebench.reporting.notes import name_of
from routebench.reporting.rows import Row
from routebench.reporting.selection import Selection
from routebench.reporting.sets import listed_sets
from routebench.reporting.view import Block, View
from routebench.store import Results, Store
from routebench.store.revisions import Entry


def forget(
    results: str | Path,
    only: Selection,
    *,
    older: bool = False,
    confirm: Callable[[list[str]], bool] = lambda _: True,
) -> int:
    """Remove results for good, with their older revisions, and return how many went.

    Args:
        results: The store's folder.
        only: Which results. Here a SPEC never stands for its variants.
        older: Remove only those that the table leaves out: older revisions and edited files.
        confirm: Is given a line for each row that would go. Nothing goes unless it returns True.
    """
    store = Store(results).existing()
    view = View(store, ())
    blocks = replace(only, history=True).blocks(view, variants=False)
    rows = [
        (block, row)
        for block in blocks
        for row in block.rows
        if not older or row.is_superseded or block.set.is_earlier
    ]
    doomed = _by_entry(view, (row for _, row in rows))
    if older:  # A replaced attempt, or an edited file, may share results with a row that is shown.
        shown = (view.block(chosen) for chosen in view.sets())
        current = (row for block in shown if block for row in block.rows if not row.is_superseded)
        for entry, digests in _by_entry(view, current).items():
            doomed[entry] = np.setdiff1d(doomed.get(entry, digests[:0]), digests)
    if not (count := sum(map(len, doomed.values()))):
        raise InputError(f"{store.folder} holds no older results that match")
    if not confirm([_line(block, row) for block, row in rows]):
        return 0
    for entry, digests in doomed.items():
        store.remove(entry, digests)
    _remove_unused_records(store)
    return count


def _by_entry(view: View, rows: Iterable[Row]) -> dict[Entry, Words]:
    """The stored instances behind these rows, with any duplicates that a row does not show."""
    digests = defaultdict(list)
    for row in rows:
        for _, results in row.seeds:
            for entry in row.entries:
                same_run = (entry.header.solver, entry.header.attempt) == (
                    results.header.solver,
                    results.header.attempt,
                )
                stored = view.load(entry.header.key)
                behind = results["digest"] if same_run else _carried(results, stored)
                digests[entry].append(np.intersect1d(stored["digest"], behind))
    return {entry: np.unique(np.concatenate(parts)) for entry, parts in digests.items()}


def _carried(shown: Results, stored: Results) -> Words:
    """The results that a row has from an earlier attempt, since the latest left them out."""
    if shown.header.solver != stored.header.solver:
        return shown["digest"][:0]
    _, here, there = np.intersect1d(shown["digest"], stored["digest"], return_indices=True)
    return np.asarray(shown["digest"][here][shown["finished"][here] == stored["finished"][there]])


def _line(block: Block, row: Row) -> str:
    count = sum(len(seed.results) for seed in row.seeds)
    return f"{name_of(block.source)}  {row.name}: {counted(count, 'result')}"


def _remove_unused_records(store: Store) -> None:
    view = View(store, ())
    for events in view.index.events.values():
        if not any(isinstance(event, Entry) for event in events):
            for snapshot in events:
                assert not isinstance(snapshot, Entry) and snapshot.path
                store.remove_file(snapshot.path)
    for problem in {place.problem for place in view.index.places}:
        for chosen in listed_sets(view.index, problem):
            if chosen.place and not any(map(view.has_results, (chosen, *chosen.earlier))):
                for stored in view.index.places[chosen.place]:
                    store.remove_file(stored.path)
