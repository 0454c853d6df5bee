"""The references of the named sets' instances, wherever those turn up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Flags, Floats
from routebench.datasets import catalogue
from routebench.datasets.dataset import Source
from routebench.datasets.listing import ListedFile, instance_names, name_checksums
from routebench.problems.tolerances import PROOF_PRECISION
from routebench.references.store import ReferenceStore


class Known(NamedTuple):
    """By instance, with NaN where there is none."""

    values: Floats
    optimal: Flags
    # What papers take their gaps to, and where that comes from. Ours may be better.
    published: Floats
    published_as: str = ""


def known_of(problem: str, files: Sequence[ListedFile]) -> Known:
    """What the files came with, or their sets' references. A value from --known stands."""
    values = np.concatenate([np.empty(0), *(file.known for file in files)])
    known = Known(values, np.zeros(len(values), bool), np.full(len(values), np.nan))
    shipped, origins, start = dict[str, tuple[Floats, Flags]](), set(), 0
    for file in files:
        for at, member in _members(problem, file, start):
            if file.given and not np.isnan(values[at]):
                continue
            if member.set not in shipped:
                shipped[member.set] = set_references(member.set)
            value, is_optimal = (column[member.position] for column in shipped[member.set])
            values[at], known.published[at] = np.fmin(values[at], value), member.published
            known.optimal[at] = is_optimal and values[at] >= value * (1 - PROOF_PRECISION)
            origins.add(catalogue.definitions()[member.set].published)
        start += len(file.digests)
    return known._replace(published_as=" and ".join(sorted(filter(None, origins))))


def set_references(name: str) -> tuple[Floats, Flags]:
    """The better of each published value and our own, and whether it is proven."""
    definition = catalogue.definitions()[name]
    values = np.array([member.published for member in catalogue.members(name)])
    optimal = np.full(len(values), definition.is_optimal)
    if (own := ReferenceStore.default().values(Source(definition.problem, name))) is not None:
        values = np.fmin(values, own["objective"].to_numpy())
        optimal |= own["optimal"].to_numpy()
    return values, optimal


def _members(problem: str, file: ListedFile, start: int) -> list[tuple[int, catalogue.Member]]:
    if (problem, file.n) not in catalogue.sizes():
        return []
    contents = file.digests ^ name_checksums(instance_names(file.name, len(file.digests)))
    found = (catalogue.recognise(digest, file.name) for digest in contents.tolist())
    return [(at, member) for at, member in enumerate(found, start) if member]
