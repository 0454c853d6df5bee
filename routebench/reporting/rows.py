"""The rows of the table, as results: one revision of one method on one set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from routebench.common.arrays import Flags
from routebench.store import Header, Results
from routebench.store.revisions import Entry, Method


class Seed(NamedTuple):
    """One solver seed's results. `position` is the instance's place in the row's set."""

    label: str
    results: Results


@dataclass(frozen=True, eq=False)
class Row:
    """`label` is the SPEC without its seed, followed by the `marks` that tell it from others."""

    method: Method
    label: str
    marks: Sequence[str]
    seeds: Sequence[Seed]
    revision: str
    entries: Sequence[Entry]
    # Whether the set has later results of this method, which views show instead.
    is_superseded: bool = False
    # What the user calls it, and the name that it shares with its other budgets.
    title: str = ""
    family: str = ""
    # Where the user has said so: its place among the rows, and its group.
    order: int | None = None
    heading: str | None = None

    @property
    def header(self) -> Header:
        return self.seeds[0].results.header

    @property
    def name(self) -> str:
        """Its label, with the seed if there is just one."""
        return self.seeds[0].label if len(self.seeds) == 1 else self.label

    def is_any_of(self, labels: Sequence[str]) -> bool:
        return self.label in labels or any(seed.label in labels for seed in self.seeds)

    def where(self, keep: Callable[[Results], Flags]) -> Self:
        parts = (Seed(label, results.where(keep(results))) for label, results in self.seeds)
        return replace(self, seeds=[seed for seed in parts if len(seed.results)])
