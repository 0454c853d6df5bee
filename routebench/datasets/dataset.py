"""Instances together with what results need to say about them: their set, place and name."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats, Words
from routebench.datasets.generated import InstanceSet
from routebench.datasets.listing import ListedFile, Listing, instance_names, named_digests
from routebench.problems import Batch, Routes


@dataclass(frozen=True)
class Source:
    """A set's name. A set of files has no n or seed, and its `Listing` says what it holds."""

    problem: str
    variant: str = ""
    n: int | None = None
    seed: int | None = None

    @property
    def is_generated(self) -> bool:
        return self.n is not None

    @property
    def pool(self) -> "Source":
        """Whose results count towards its references. Other sets may hold the same files."""
        return self if self.is_generated else Source(self.problem)

    def __str__(self) -> str:
        size = "" if self.n is None else f"n={self.n}"
        return " ".join(part for part in (self.problem, size, self.variant) if part)


@dataclass(frozen=True)
class Dataset:
    """Instances of one size from one set. `digests` are what results know them by."""

    source: Source
    instances: Batch
    positions: NDArray[np.intp]
    digests: Words
    # Instances from files have names, and may come with best-known objectives (else NaN).
    names: NDArray[np.str_] | None = None
    known: Floats | None = None
    listing: Listing | None = None
    # The solutions that its file holds.
    routes: Routes | None = None

    @classmethod
    def generated(cls, chosen: InstanceSet, limit: int) -> Self:
        source = Source(chosen.problem, chosen.variant, chosen.n, chosen.seed)
        instances = chosen.first(limit)
        return cls(source, instances, np.arange(limit), instances.digests())

    @classmethod
    def of_arrays(cls, instances: Batch) -> Self:
        instances.validate()
        count, name = len(instances), f"arrays {int(instances.digests().sum()) % 16**6:06x}"
        names, known = instance_names("", count), np.full(count, np.nan)
        digests = named_digests(instances, names)
        listing = Listing(
            instances.name, name, files=[ListedFile("", "", instances.n, digests, known)]
        )
        source = Source(instances.name, name)
        return cls(source, instances, np.arange(count), digests, names, known, listing)

    @classmethod
    def single(cls, instance: Batch, name: str) -> Self:
        """For a solve that stores nothing."""
        source = Source(instance.name)
        return cls(source, instance, np.arange(1), instance.digests(), np.array([name]))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        if not isinstance(rows, slice) and len(rows) and (np.diff(rows) == 1).all():
            rows = slice(rows[0], rows[-1] + 1)  # A view, since one matrix may be a gigabyte.
        return type(self)(
            self.source,
            self.instances[rows],
            self.positions[rows],
            self.digests[rows],
            None if self.names is None else self.names[rows],
            None if self.known is None else self.known[rows],
            self.listing,
            self.routes and Routes(self.routes.visits[rows]),
        )

    def __str__(self) -> str:
        if self.names is not None and len(self) == 1:
            return f"{self.source.problem} {self.names[0]}"
        return str(self.source)

    @cached_property
    def firsts(self) -> Flags:
        """The instances that repeat no earlier one."""
        flags = np.zeros(len(self), bool)
        flags[np.unique(self.digests, return_index=True)[1]] = True
        return flags


def among(digests: Words, others: Words) -> Flags:
    """`np.isin`, which is ten times slower on the usual case: the same instances on both sides."""
    if np.array_equal(digests, others) or np.array_equal(np.sort(digests), np.sort(others)):
        return np.ones(len(digests), bool)
    return np.isin(digests, others)
