"""Instances together with what results need to say about them: their set, place and name."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats, Words
from routebench.datasets.generated import InstanceSet
from routebench.problems import Batch


@dataclass(frozen=True)
class Source:
    """A column of the table: a generated set, or a collection of files, which has no n or seed."""

    problem: str
    variant: str = ""
    n: int | None = None
    seed: int | None = None

    def __str__(self) -> str:
        size = "" if self.n is None else f"n={self.n}"
        return " ".join(part for part in (self.problem, size, self.variant) if part)


@dataclass(frozen=True)
class Dataset:
    source: Source
    instances: Batch
    positions: NDArray[np.intp]
    # Instances from files have names, and may come with best-known objectives (else NaN).
    names: NDArray[np.str_] | None = None
    known: Floats | None = None

    @classmethod
    def generated(cls, chosen: InstanceSet, limit: int) -> Self:
        source = Source(chosen.problem, chosen.variant, chosen.n, chosen.seed)
        return cls(source, chosen.first(limit), np.arange(limit))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        return replace(
            self,
            instances=self.instances[rows],
            positions=self.positions[rows],
            names=None if self.names is None else self.names[rows],
            known=None if self.known is None else self.known[rows],
        )

    def __str__(self) -> str:
        if self.names is not None and len(self) == 1:
            return f"{self.source.problem} {self.names[0]}"
        return str(self.source)

    @cached_property
    def digests(self) -> Words:
        """What an instance is known by: its content, and its name if it has one."""
        if self.names is None:
            return self.instances.digests()
        checksums = [crc32(os.fsencode(name)) for name in self.names.tolist()]
        return self.instances.digests() ^ np.array(checksums, np.uint64)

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
