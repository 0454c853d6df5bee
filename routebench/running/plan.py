"""What a run still has to solve, given what its store holds."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from routebench.common.arrays import Words
from routebench.datasets.dataset import among
from routebench.running.job import Job, MethodUsage
from routebench.solver.dependencies import current_digests
from routebench.store import Header, Results, Store
from routebench.store.index import Index
from routebench.store.revisions import (
    Entry,
    Method,
    Snapshot,
    by_attempt,
    facts_of,
    merged,
    sort_into_revisions,
)


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    # The keys of the stored headers whose results still hold.
    reused: set[str] = field(default_factory=set)
    snapshots: list[Snapshot] = field(default_factory=list)


def plan(jobs: Sequence[Job], store: Store, index: Index, *, force: bool = False) -> Plan:
    """Take out of the jobs what the store has from the very revision that would run now."""
    by_method = defaultdict(list)
    for job in jobs:
        by_method[Method.of(job.header)].append(job)
    made = Plan()
    for method, own in by_method.items():
        events = index.events.get(method, [])
        now = _snapshot(own, events)
        held = sort_into_revisions([replace(now, time=np.inf), *events])[0].entries
        if _is_news(now, events):
            made.snapshots.append(now)
        made.reused |= {entry.header.key for entry in held}
        made.jobs += _remaining(_with_shared_usage(own, held), held, store, force)
    # A user's method needs workers of its own, so its jobs stay together, after the others.
    order = {id(job.dataset): place for place, job in reversed(list(enumerate(jobs)))}
    built_in = sorted((j for j in made.jobs if not j.usage), key=lambda j: order[id(j.dataset)])
    made.jobs = built_in + [job for job in made.jobs if job.usage]
    return made


def _snapshot(jobs: Sequence[Job], events: Sequence[Entry | Snapshot]) -> Snapshot:
    """The method's facts now, with every dependency that any of its stored results has."""
    now: dict[str, str] = {}
    for header in (event.header for event in sorted(events, key=lambda event: event.time)):
        now |= current_digests(header.dependencies, header.working_folder)
    facts = {name: {value} for name, value in now.items()}
    facts |= merged(facts_of(job.current_header()) for job in jobs)
    return Snapshot(jobs[0].header, facts, time.time())


def _is_news(now: Snapshot, events: Sequence[Entry | Snapshot]) -> bool:
    """Whether the store needs it to tell which results belong together, and are the latest."""
    latest = max(events, key=lambda event: event.time, default=None)
    if isinstance(latest, Snapshot) and latest.facts == now.facts:
        return False
    several_values = any(len(values) > 1 for values in now.facts.values())
    return several_values or len(sort_into_revisions([now, *events])) > 1


def _with_shared_usage(jobs: list[Job], held: Sequence[Entry]) -> list[Job]:
    usages = [job.usage for job in jobs if job.usage]
    if not usages:
        return jobs
    shared = MethodUsage()
    for usage in usages:
        shared.digests |= usage.digests
    for entry in held:
        shared.expected |= entry.header.dependencies
    return [replace(job, usage=shared) for job in jobs]


def _remaining(jobs: list[Job], held: Sequence[Entry], store: Store, force: bool) -> list[Job]:
    finished: dict[str, Words] = {}
    remaining = []
    for job in jobs:
        header, dataset = job.header, job.dataset
        same_set = [entry for entry in held if entry.header.source == header.source]
        attempt = max((entry.header.attempt + force for entry in same_set), default=0)
        key = header.key
        if key not in finished:
            finished[key] = _finished(header, [] if force else same_set, store)
        pending = np.flatnonzero(dataset.firsts & ~among(dataset.digests, finished[key]))
        finished[key] = np.concatenate([finished[key], dataset.digests[pending]])
        remaining.append(replace(job, header=replace(header, attempt=attempt), pending=pending))
    return remaining


def _finished(header: Header, entries: Sequence[Entry], store: Store) -> Words:
    """The digests of the instances that need no further attempt."""
    if not any(entry.header.solver == header.solver for entry in entries):
        return np.empty(0, np.uint64)
    forced = any(entry.header.attempt for entry in entries)
    parts: list[Results] = []
    for entry in (e for e in entries if forced or e.header.solver == header.solver):
        results = store.load(entry, ["objective"] if forced else [])
        alike = (entry.header.version, entry.header.settled) == (header.version, header.settled)
        parts.append(results.changed(alike=np.full(len(results), alike)))
    latest = by_attempt(parts)[header.solver].current
    return latest.where(latest.final & latest["alike"])["digest"]
