"""Sorting a method's results into revisions, the latest first.

A revision has no number, since stores are filled apart and merged. Each header states facts: a
version, parameters, and digests of files. Those whose facts contradict nowhere are one revision.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from routebench.common.paths import locate
from routebench.store.schema import IMPORTED, Header, Results

# The values that each fact has. There are several where a solver's version follows the instance.
Facts = dict[str, set[str]]


class Method(NamedTuple):
    """What a row of the table is, whatever its seed, revision and set."""

    problem: str
    spec: str
    device: str
    file: Path | None

    @classmethod
    def of(cls, header: Header) -> "Method":
        file = None
        if header.file is not None:
            file = locate(header.file, header.working_folder)
            file = file if file.exists() else Path(header.file)
        device = IMPORTED if header.is_imported else header.device
        return cls(header.source.problem, header.method, device, file)


@dataclass(frozen=True, eq=False)
class Entry:
    """The results that a store has under one header, and when the last were found."""

    header: Header
    folders: frozenset[Path]
    time: float


@dataclass(frozen=True)
class Snapshot:
    """A method's facts at the start of a run. It makes an old revision that is back the latest."""

    header: Header
    facts: Facts
    time: float
    path: Path | None = None


@dataclass
class Revision:
    facts: Facts = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)

    def admits(self, facts: Facts) -> bool:
        return all(values & self.facts.get(name, values) for name, values in facts.items())

    @property
    def name(self) -> str:
        own = merged(facts_of(entry.header) for entry in self.entries)
        text = json.dumps(own, sort_keys=True, default=sorted)
        return hashlib.sha256(text.encode()).hexdigest()[:6]


def facts_of(header: Header) -> Facts:
    unseeded = {key: value for key, value in header.parameters.items() if key != "seed"}
    stated = {
        "version": header.version,
        "group": str(header.group),
        "parameters": json.dumps(unseeded, sort_keys=True),
    }
    return {name: {value} for name, value in (header.dependencies | stated).items()}


def merged(several: Iterable[Facts]) -> Facts:
    together: Facts = {}
    for facts in several:
        for name, values in facts.items():
            together.setdefault(name, set()).update(values)
    return together


def sort_into_revisions(events: Iterable[Entry | Snapshot]) -> list[Revision]:
    """Those of one method. A revision that is known from a snapshot alone has no entries."""
    revisions: list[Revision] = []
    for event in sorted(events, key=lambda event: -event.time):
        facts = event.facts if isinstance(event, Snapshot) else facts_of(event.header)
        revision = next((revision for revision in revisions if revision.admits(facts)), None)
        if revision is None:
            revisions.append(revision := Revision())
        revision.facts = merged([revision.facts, facts])
        if isinstance(event, Entry):
            revision.entries.append(event)
    return revisions


class Attempts(NamedTuple):
    """One seed's results: those that count, and those that --force replaced, the latest first."""

    current: Results
    replaced: list[Results]


def by_attempt(parts: Sequence[Results]) -> dict[str, Attempts]:
    """One revision's results on one set, by seed.

    A forced attempt replaces the instances that it covers. If it found other objectives with no
    clock to blame, something has changed unseen, and it replaces all seeds' earlier attempts whole.
    """
    grouped: dict[str, dict[int, list[Results]]] = {}
    for part in sorted(parts, key=lambda part: -part.header.attempt):
        grouped.setdefault(part.header.solver, {}).setdefault(part.header.attempt, []).append(part)
    seeds = {
        seed: [same[0] if len(same) == 1 else Results.joined(same) for same in attempts.values()]
        for seed, attempts in grouped.items()
    }
    first_valid = max(map(_first_valid, seeds.values()), default=0)
    return {seed: _split(attempts, first_valid) for seed, attempts in seeds.items()}


def _first_valid(attempts: Sequence[Results]) -> int:
    """The number of the attempt that followed an unseen change, or 0."""
    for count, old in enumerate(attempts[1:], 1):
        new = _split(attempts[:count], 0).current
        _, here, there = np.intersect1d(new["digest"], old["digest"], return_indices=True)
        change = np.abs(new["objective"][here] - old["objective"][there])
        differs = (change > 1e-9 * np.abs(old["objective"][there])).any()
        if differs and not new.header.parameters.get("time"):
            return attempts[count - 1].header.attempt
    return 0


def _split(attempts: Sequence[Results], first_valid: int) -> Attempts:
    current, *earlier = attempts
    if current.header.attempt < first_valid:
        return Attempts(current.where(np.zeros(len(current), bool)), list(attempts))
    replaced = []
    for old in earlier:
        counts = ~np.isin(old["digest"], current["digest"]) & (old.header.attempt >= first_valid)
        current = Results.joined([current, old.where(counts)])
        replaced.append(old.where(~counts))
    return Attempts(current, replaced)
