"""Choosing results from a store, and naming them so that no two look alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from routebench.common.errors import InputError, unknown
from routebench.datasets.dataset import Source
from routebench.problems import PROBLEMS
from routebench.solver.interface import Group
from routebench.store import Header, Results, Store


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything."""

    problems: Sequence[str] = ()
    sizes: Sequence[int] = ()
    solvers: Sequence[str] = ()
    seed: int | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        for problem in set(self.problems) - set(PROBLEMS):
            raise unknown("problem", problem, PROBLEMS)

    def load(self, store: Store, columns: Iterable[str]) -> list[Results]:
        chosen = []
        for results in store.existing().read({"position", "n", *columns}, self._wants):
            if self.sizes and results.header.source.n is None:
                results = results.where(np.isin(results["n"], self.sizes))
            if self.limit is not None:
                results = results.where(results["position"] < self.limit)
            chosen += [results] if len(results) else []
        if not any(self.names(results.header) for results in _told_apart(chosen)):
            raise InputError(f"{store.folder} holds no results that match")
        return chosen

    def names(self, header: Header) -> bool:
        """Whether one of `solvers` is this one's name, with any of its parameters or its mark."""
        have = _words(header.solver)
        return not self.solvers or any(_words(text) <= have for text in self.solvers)

    def _wants(self, header: Header) -> bool:
        source = header.source
        return (
            (not self.problems or source.problem in self.problems)
            and (not self.sizes or source.n is None or source.n in self.sizes)
            and self.seed in (None, source.seed)
        )


def _words(label: str) -> set[str]:
    spec = unmarked(label)
    return {*spec.replace(" ", "").replace(":", ",").split(","), label.removeprefix(spec)} - {""}


def unmarked(label: str) -> str:
    return re.sub(r" \[[^][]*]$", "", label)


def by_source(found: Iterable[Results]) -> dict[Source, list[Results]]:
    """Results by set, in the table's order, with versions and devices named where they differ."""
    sources = defaultdict(list)
    for results in _told_apart(list(found)):
        sources[results.header.source].append(results)
    return {source: sources[source] for source in sorted(sources, key=_order)}


def _order(source: Source) -> tuple[bool, int, str, int, int]:
    problem = list(PROBLEMS).index(source.problem)
    return source.n is None, problem, source.variant, source.seed or 0, source.n or 0


def _told_apart(found: list[Results]) -> list[Results]:
    traits, values = [_traits(results.header) for results in found], defaultdict(set)
    for scope, value in (trait for own in traits for trait in own.items()):
        values[scope].add(value)
    named = []
    for results, own in zip(found, traits, strict=True):
        marks = [value for scope, value in own.items() if len(values[scope]) > 1]
        header, suffix = results.header, f" [{', '.join(marks)}]" if marks else ""
        header = replace(header, solver=header.solver + suffix, method=header.method + suffix)
        named.append(Results(header, results.rows))
    return named


def _traits(header: Header) -> dict[tuple[object, ...], str]:
    """What a label leaves out, each under the part of the table in which it must be the same."""
    cell, row = (header.method, header.source), (header.method, header.source.problem)
    # The paper has a model for each size.
    version_scope = cell if "weights=paper" in header.method else row
    unlabelled = sorted((k, v) for k, v in header.parameters.items() if k != "seed")
    return {
        ("device", row): header.device,
        ("version", version_scope): header.version,
        ("parameters", cell): sha256(repr(unlabelled).encode()).hexdigest()[:6],
        ("group", cell): Group(header.group).name.lower(),
    }
