"""What `run` and `import_routes` return."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from routebench.common.arrays import Words
from routebench.datasets.dataset import Dataset, among
from routebench.reporting import summary
from routebench.reporting.rows import Row, Seed
from routebench.reporting.sets import StoredSet, listed_sets
from routebench.reporting.style import Style
from routebench.reporting.table import Table
from routebench.reporting.tabulating import tabulate
from routebench.reporting.view import Block, View, in_table_order
from routebench.store import Header, Store
from routebench.store.revisions import Method

if TYPE_CHECKING:
    import pandas as pd

# The instances that each method was asked to solve, under each of its seeds' labels.
_Asked = dict[tuple[Method, str], list[Words]]


@dataclass(frozen=True)
class Run:
    """The results that a run asked for, whether it computed them or found them stored.

    It keeps to the revisions and files of that run. References follow the store.
    """

    store: Store
    asked: dict[StoredSet, _Asked]
    keys: Collection[str]
    # The files in a folder that could not be read.
    refused: Sequence[Path] = ()
    # Whether a solver had to stop before its last instance.
    was_cut_short: bool = False
    # The place of each method's row.
    order: Mapping[Method, int | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls, store: Store, work: Iterable[tuple[Header, Dataset]], keys: Collection[str]
    ) -> Self:
        sets: dict[object, StoredSet] = {}
        asked: dict[StoredSet, _Asked] = defaultdict(lambda: defaultdict(list))
        for header, dataset in work:
            place = dataset.listing.place() if dataset.listing else dataset.source
            if place not in sets and dataset.listing:
                sets |= {s.place: s for s in listed_sets(store.index(), dataset.source.problem)}
            chosen = sets.setdefault(place, StoredSet.generated(dataset.source))
            asked[chosen][Method.of(header), header.solver].append(dataset.digests)
        return cls(store, dict(asked), keys)

    def table(self, **style: Any) -> Table:
        """Its table, with the keywords of `Style`."""
        return tabulate(self.blocks(summary.COLUMNS), Style(**style))

    def _repr_html_(self) -> str:
        return self.table().html()

    def frame(self, *, solutions: bool = False) -> "pd.DataFrame":
        """A row for each solver on each instance, as from `routebench.export`."""
        from routebench.reporting import frames

        return frames.instance_frame(self.blocks(frames.columns(solutions=solutions)))

    def blocks(self, columns: Iterable[str]) -> list[Block]:
        view, blocks = View(self.store, columns), []
        for chosen in in_table_order(self.asked):
            if block := view.block(chosen, self.keys):
                rows = [_as_asked(row, self.asked[chosen]) for row in block.rows]
                rows = [replace(row, order=self.order.get(row.method)) for row in rows if row.seeds]
                older = [old for old in block.older if any(old.method == r.method for r in rows)]
                blocks += [replace(block, rows=rows, older=older)] if rows else []
        return blocks


def _as_asked(row: Row, asked: _Asked) -> Row:
    seeds = []
    for label, results in row.seeds:
        if digests := asked.get((row.method, results.header.solver)):
            part = results.where(among(results["digest"], np.concatenate(digests)))
            seeds += [Seed(label, part)] if len(part) else []
    return replace(row, seeds=seeds)
