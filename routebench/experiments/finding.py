"""An experiment's results in a store. No solver's file is run to find them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from routebench.common.errors import InputError
from routebench.common.wording import some
from routebench.datasets.dataset import Source, among
from routebench.datasets.files import Files
from routebench.datasets.generated import InstanceSet
from routebench.experiments.file import ExperimentFile, MethodEntry, SetEntry, TableEntry
from routebench.problems import PROBLEMS
from routebench.reporting.matching import Matcher, matcher
from routebench.reporting.rows import Row, Seed
from routebench.reporting.sets import StoredSet
from routebench.reporting.style import Style
from routebench.reporting.table import Table
from routebench.reporting.tabulating import tabulate
from routebench.reporting.view import Block, View
from routebench.solver.registry import find_solver, solver_names
from routebench.solver.syntax import joined, solver_and_settings

log = logging.getLogger(__name__)

# A set's blocks: one for each problem and folder that it has. A row's order is its method's place.
Found = list[tuple[SetEntry, Block]]


def find_blocks(experiment: ExperimentFile, view: View) -> Found:
    headers = [entry.header for entry in view.index.entries.values()]
    matching = cache(lambda text: matcher(text, headers, variants=False))
    found, lacking = [], []
    for entry in experiment.sets:
        parts = list(_stored_parts(entry, view))
        lacking += [] if parts else [f"all methods on {entry.title}"]
        for stored, positions in parts:
            block, rows = view.block(stored), []
            for order, method in enumerate(experiment.methods):
                wanted = positions[: method.limit_on(entry)]
                own = list(_rows(block, method, wanted, matching)) if block and len(wanted) else []
                is_whole = len(own) == len(method.specs) and all(
                    len(seed.results) == len(wanted) for row in own for seed in row.seeds
                )
                if len(wanted) and not is_whole and _may_solve(method, stored.source.problem):
                    lacking.append(f"{method.name or method.specs[0]} on {entry.title}")
                rows += [_as_named(row, method, order, experiment) for row in own]
            if block and rows:
                title = entry.title if len(parts) == 1 else f"{entry.title}: {stored.source}"
                found.append((entry, replace(block, rows=rows, title=title)))
    if not found:
        raise InputError(
            "the store has no results of this experiment; make them with `routebench run`"
        )
    if lacking:
        log.warning(f"some instances were not run, or were skipped: {some(lacking)}")
    return found


def tables_of(found: Found, experiment: ExperimentFile, changes: dict[str, object]) -> Table:
    """`changes` take the place of the file's own style."""
    tables = []
    for entry in experiment.tables:
        style = replace(entry.style, **changes)  # type: ignore[arg-type]
        blocks = [
            replace(block, rows=rows, by=style.by or own.by)
            for own, block in found
            if own.is_any_of(entry.sets) and (rows := _shown(block, entry, experiment))
        ]
        tables += [tabulate(blocks, style)] if blocks else []
    first, *following = tables or [Table([], Style())]
    return replace(first, following=following)


def _shown(block: Block, table: TableEntry, experiment: ExperimentFile) -> list[Row]:
    return [
        row for row in block.rows if experiment.methods[row.order or 0].is_any_of(table.methods)
    ]


def _stored_parts(entry: SetEntry, view: View) -> Iterator[tuple[StoredSet, np.ndarray]]:
    """Each set of the store that the entry stands for, and the positions in it that are meant."""
    chosen = entry.instances
    if isinstance(chosen, InstanceSet):
        source = Source(chosen.problem, chosen.variant, chosen.n, chosen.seed)
        yield StoredSet.generated(source), np.arange(entry.limit or 0)
    elif isinstance(chosen, Files):
        datasets = chosen.datasets(entry.limit)
        for listing in dict.fromkeys(dataset.listing for dataset in datasets if dataset.listing):
            digests = np.concatenate([d.digests for d in datasets if d.listing is listing])
            source = Source(listing.problem, listing.variant())
            alike = [stored for stored in view.sets() if stored.stored_as == source]
            for stored in [s for s in alike if s.place == listing.place()] or alike[-1:]:
                assert stored.digests is not None
                yield stored, np.flatnonzero(among(stored.digests, digests))
    else:
        positions = np.array([member.position for member in chosen.members(entry.limit)])
        for stored in view.sets(lambda pool: pool == Source(chosen.definition.problem)):
            if stored.place and stored.place.name == chosen.definition.name:
                yield stored, positions


def _rows(
    block: Block, method: MethodEntry, positions: np.ndarray, matching: Callable[[str], Matcher]
) -> Iterator[Row]:
    for text in method.specs:
        solver, settings = solver_and_settings(text)
        matches = matching(joined(solver, [pair for pair in settings if pair[0] != "seed"]))
        latest = (row for row in block.rows if not row.is_superseded and matches(row.header))
        # Of a method's rows on several devices, the one that ran last.
        row = max(latest, key=lambda row: max(entry.time for entry in row.entries), default=None)
        if row is not None:
            row = replace(row, seeds=_seeds(row.seeds, dict(settings).get("seed"), method.seeds))
            if (row := row.where(lambda results: np.isin(results["position"], positions))).seeds:
                yield row


def _seeds(stored: Sequence[Seed], stated: str | None, count: int) -> list[Seed]:
    """The first `count` from the stated or default one, whatever others the store has."""
    numbers = [seed.results.header.parameters.get("seed") for seed in stored]
    if not all(isinstance(number, int | None) for number in numbers) or set(numbers) == {None}:
        return list(stored)
    usual = (
        n
        for n, s in zip(numbers, stored, strict=True)
        if "seed" not in s.results.header.non_default
    )
    first = int(float(stated)) if stated is not None else next(usual, -count) or 0
    pairs = zip(numbers, stored, strict=True)
    return [seed for number, seed in pairs if first <= (number or 0) < first + count]


def _as_named(row: Row, method: MethodEntry, order: int, experiment: ExperimentFile) -> Row:
    has_groups = any(each.group for each in experiment.methods)
    marks = [mark for mark in row.marks if mark.startswith("older")]
    title = f"{method.name} [{marks[0]}]" if method.name and marks else method.name
    heading = (method.group or "") if has_groups else None
    return replace(row, title=title, family=method.family, order=order, heading=heading)


def _may_solve(method: MethodEntry, problem: str) -> bool:
    solver = solver_and_settings(method.specs[0])[0]
    return problem in (find_solver(solver).problems if solver in solver_names() else PROBLEMS)
