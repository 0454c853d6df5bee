"""The field's standard sets, by name."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from routebench.common.downloads import MIRROR_VARIABLE, Unavailable, obtain_all
from routebench.common.errors import InputError
from routebench.datasets.catalogue import Definition, Member, find_definition, members
from routebench.datasets.dataset import Dataset, Source
from routebench.datasets.listing import ListedFile, Listing, instance_names, name_checksums
from routebench.formats.instances import read_instances
from routebench.formats.loaded import Loaded, ReadOptions, numbered_from_zero
from routebench.problems import ROUTING, Batch, Routes
from routebench.problems.generators import Draw
from routebench.problems.variants import Preset


class NamedSet:
    """One of the sets that `routebench.sets()` lists. Its files are downloaded when needed.

    Args:
        name: Such as `cvrplib-x`.
        sizes: Take only the instances with these values of n, such as `range(100, 201)`.
    """

    def __init__(self, name: str, sizes: Collection[int] = ()) -> None:
        self.definition, self.sizes = find_definition(name), sizes

    def members(self, limit: int | None = None) -> list[Member]:
        """The first `limit` of its sizes, as the catalogue has them."""
        name, everyone = self.definition.name, members(self.definition.name)
        if not (chosen := [m for m in everyone if not self.sizes or m.n in self.sizes][:limit]):
            span = f"{everyone[0].n:,} to {everyone[-1].n:,}"
            raise InputError(f"{name} has no instance of that size; its n is from {span}")
        return chosen

    def datasets(self, limit: int | None = None) -> list[Dataset]:
        """One for each file. Their listing is of the whole set, so positions stay the same."""
        name, chosen = self.definition.name, self.members(limit)
        everyone = members(name)
        files = {file: _listed(file, own) for file, own in _by_file(everyone)}
        listing = Listing(self.definition.problem, name, files=list(files.values()))
        datasets, wanted = [], dict(_by_file(chosen))
        for (file, own), loaded in zip(wanted.items(), self._load(list(wanted)), strict=True):
            listed, instances = files[file], loaded.instances[: len(own)]
            if instances.digests().tolist() != [member.digest for member in own]:
                raise InputError(f"{file} was not read as the instance that {name} has")
            whole = Dataset(
                Source(listing.problem, name),
                instances,
                np.array([member.position for member in own]),
                listed.digests[: len(own)],
                instance_names(file, len(listed.digests))[: len(own)],
                listed.known[: len(own)],
                listing,
                loaded.routes and Routes(loaded.routes.visits[: len(own)]),
            )
            datasets.append(whole)
        return datasets

    def _load(self, files: Sequence[str]) -> Iterator[Loaded[Batch]]:
        if self.definition.recipe:
            return iter([by_recipe(self.definition)])
        try:
            paths = obtain_all([self.definition.pinned(file) for file in files])
        except Unavailable as error:
            raise InputError(
                f"{self.definition.name} is not to be had ({error}); run this once when online, or "
                f"set {MIRROR_VARIABLE} to a folder with a copy of {self.definition.repository}"
            ) from error
        return (read_member(self.definition, path) for path in paths)


def read_member(definition: Definition, path: Path) -> Loaded[Batch]:
    options = ReadOptions(problem=definition.problem, distances=definition.distances)
    return read_instances(path, options)


def by_recipe(definition: Definition) -> Loaded[Batch]:
    assert definition.recipe
    count, n, seed, capacity = (definition.recipe[k] for k in ("count", "n", "seed", "capacity"))
    draw = Draw(np.random.RandomState(seed), count, n, capacity=capacity)
    kind = Preset if definition.is_routefinder else ROUTING[definition.problem]
    return numbered_from_zero(kind.generate(draw))


def _by_file(chosen: Sequence[Member]) -> Iterator[tuple[str, list[Member]]]:
    return ((file, list(own)) for file, own in groupby(chosen, lambda member: member.file))


def _listed(file: str, own: Sequence[Member]) -> ListedFile:
    digests = np.array([member.digest for member in own], np.uint64)
    digests ^= name_checksums(instance_names(file, len(own)))
    return ListedFile(file, "", own[0].n, digests, np.array([member.published for member in own]))
