"""Choosing what to show of a store."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from routebench.common.arrays import Flags
from routebench.common.errors import InputError, unknown
from routebench.common.wording import some
from routebench.datasets.dataset import Source
from routebench.problems import PROBLEMS
from routebench.reporting.names import paper_name, with_details
from routebench.reporting.rows import Row
from routebench.reporting.sets import StoredSet
from routebench.reporting.view import Block, View
from routebench.store import Results, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """Which results a command is about. An empty field selects everything.

    Args:
        problems: Their names, such as `tsp`.
        sizes: Values of n.
        solvers: SPECs in any spelling, or rows' names, in the order of the rows.
            `NAME=SPEC` names one.
        seed: That of generated sets.
        limit: Take each set's first so many instances.
        sets: Names as the `set` column has them, or the paths of sets of files.
        history: Take older revisions too, and files as they were before an edit.
    """

    problems: Sequence[str] = ()
    sizes: Sequence[int] = ()
    solvers: Sequence[str] = ()
    seed: int | None = None
    limit: int | None = None
    sets: Sequence[str] = ()
    history: bool = False

    def __post_init__(self) -> None:
        if strangers := set(self.problems) - set(PROBLEMS):
            raise unknown("problem", min(strangers), PROBLEMS)

    def load(self, store: Store, columns: Iterable[str]) -> list[Block]:
        return self.blocks(View(store.existing(), columns))

    def blocks(self, view: View, *, variants: bool = True) -> list[Block]:
        """With `variants`, a SPEC that was never run selects those that add parameters to it."""
        names = [pair for text in self.solvers for pair in _split(view, text)]
        # Methods of one name are pooled, so a name takes only the very method.
        chosen = [choose_seeds(view, text, variants=variants and not name) for name, text in names]
        blocks, emptied, every_row = [], list[str](), list[Row]()
        for stored in self._sets(view):
            left_out = () if self.history else _outdated(view, stored)
            if block := view.block(stored):
                every_row += block.rows
                rows = [_of_any(row, chosen, names) for row in block.rows]
                block = replace(block, rows=rows, outdated=left_out).where(self._keeps)
                blocks.append(block if self.history else self._latest(block))
            if not block or not blocks[-1].rows:
                emptied += left_out
        changed = f"{some(emptied)} changed; run again, or add --history"
        if not (blocks := [block for block in blocks if block.rows]):
            hint = f": {changed}" if emptied else ""
            raise InputError(f"{view.store.folder} holds no results that match{hint}")
        if emptied:
            log.warning(f"a whole set is left out: {changed}")
        unmatched = [name for name in self.sets if not any(b.set.is_called(name) for b in blocks)]
        for (_, text), choose in zip(names, chosen, strict=True):
            if not any(choose(row).seeds for row in every_row):
                unmatched.append(text)
        if unmatched:
            log.warning(f"no results match {some(unmatched)}")
        return blocks

    def _sets(self, view: View) -> Iterator[StoredSet]:
        for stored in view.sets(self._wants):
            if not self.sets or any(stored.is_called(name) for name in self.sets):
                yield from (stored, *stored.earlier) if self.history else (stored,)

    def _wants(self, source: Source) -> bool:
        return (
            (not self.problems or source.problem in self.problems)
            and (not self.sizes or source.n is None or source.n in self.sizes)
            and self.seed in (None, source.seed)
        )

    def _keeps(self, results: Results) -> Flags:
        keep = np.isin(results["n"], self.sizes) if self.sizes else np.ones(len(results), bool)
        return keep if self.limit is None else keep & (results["position"] < self.limit)

    def _latest(self, block: Block) -> Block:
        """An older row shows if it is asked for by its label."""
        older = [row for row in block.rows if row.is_superseded and not row.is_any_of(self.solvers)]
        return replace(block, rows=[row for row in block.rows if row not in older], older=older)


def choose_seeds(view: View, text: str, *, variants: bool = True) -> Callable[[Row], Row]:
    """A function that keeps of a row the seeds that a SPEC or label means."""
    from routebench.reporting.matching import matcher  # Finding the solvers takes time.

    headers = (entry.header for entry in view.index.entries.values())
    matches = matcher(text, headers, variants=variants)

    def choose(row: Row) -> Row:
        seeds = (
            seed
            for seed in row.seeds
            if matches(seed.results.header)
            or (row.marks and text in (row.label, seed.label))
            or text
            in {row.title, paper_name(row.label), paper_name(seed.label)} - {row.label, seed.label}
        )
        return replace(row, seeds=list(seeds))

    return choose


def _split(view: View, text: str) -> list[tuple[str, str]]:
    """Any name and the SPEC, for each of its values. A label that the store has is taken whole."""
    from routebench.solver.syntax import rows_of, split_name

    stored = {entry.header.solver for entry in view.index.entries.values()}
    is_label = text in stored or any(text in names for names in view.index.names.values())
    name, spec = ("", text) if is_label else split_name(text)
    return (
        [(with_details(name, details), own) for own, details in rows_of(spec)]
        if name
        else [("", text)]
    )


def _of_any(
    row: Row, chosen: Sequence[Callable[[Row], Row]], names: Sequence[tuple[str, str]]
) -> Row:
    found = [{seed.label for seed in choose(row).seeds} for choose in chosen]
    if not (places := [place for place, labels in enumerate(found) if labels]):
        return replace(row, seeds=[]) if chosen else row
    seeds = [seed for seed in row.seeds if any(seed.label in labels for labels in found)]
    row = replace(row, seeds=seeds, order=places[0] if len(chosen) > 1 else None)
    if name := names[places[0]][0]:
        row = replace(
            row, title=f"{name} [{', '.join(row.marks)}]" if row.marks else name, family=name
        )
    return row


def _outdated(view: View, stored: StoredSet) -> list[str]:
    return [name for old in stored.earlier if view.has_results(old) for name in old.file_names]
