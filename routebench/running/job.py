"""One solver on one dataset, and the header that its results get."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from routebench.common.errors import Skip
from routebench.common.paths import portable
from routebench.common.wording import some
from routebench.datasets.dataset import Dataset, Source
from routebench.running.gpus import Card
from routebench.solver.dependencies import ABSENT
from routebench.solver.spec import Spec
from routebench.solver.tracing import Tracer, Usage
from routebench.store import Header

log = logging.getLogger(__name__)

DEFAULT_TIME_LIMIT = 3600.0


@dataclass
class MethodUsage:
    """What a user's method has used so far in this run, over all its jobs and workers."""

    # A worker that has served one token serves no other, or modules would carry over unseen.
    token: str = field(default_factory=lambda: uuid4().hex)
    digests: dict[str, str] = field(default_factory=dict)
    # What the stored results that this run goes on from have used.
    expected: dict[str, str] = field(default_factory=dict)
    own: set[str] = field(default_factory=set)

    def add(self, usage: Usage) -> None:
        """Raise Skip if a file is no longer what the results so far were computed from."""
        self.own |= usage.own
        before = self.expected | self.digests
        differing = {
            name
            for name in usage.read
            if before.get(name) not in (None, ABSENT, usage.digests[name])
        }
        if changed := (usage.changed | differing) - self.own:
            path = min(changed).partition(":")[2]
            raise Skip(f"{path} changed during the run; run again to solve with it as it is now")
        everything = (
            usage.digests | self.digests | {name: usage.digests[name] for name in usage.read}
        )
        self.digests = {name: value for name, value in everything.items() if name not in self.own}


@dataclass(frozen=True, eq=False)
class Job:
    """One solver, bound to one dataset. `pending` are the rows still to be solved."""

    spec: Spec
    dataset: Dataset
    header: Header
    pending: NDArray[np.intp]
    usage: MethodUsage | None = None
    # The GPUs that it runs on, if any.
    cards: Sequence[Card] = ()

    @classmethod
    def whole(cls, spec: Spec, dataset: Dataset, cards: Sequence[Card] = ()) -> Self:
        """For all instances, whatever any store holds. Raise Skip if the solver cannot run."""
        device = "cuda" if cards else "cpu"
        usage = MethodUsage() if spec.runs_users_code else None
        if usage is None:
            bound = spec.bind(dataset.instances, device)
            header = _header(spec, bound, dataset.source)
        else:
            tracer = Tracer(
                *[str(spec.file.path)] if spec.file else [], thread=threading.get_ident()
            )
            with tracer.watching():
                bound = spec.bind(dataset.instances, device)
                with bound.importable():
                    header = _header(spec, bound, dataset.source)
            usage.add(tracer.usage())
        return cls(bound, dataset, header, np.flatnonzero(dataset.firsts), usage, cards)

    @property
    def title(self) -> str:
        return f"{self.header.source}  {self.header.solver}"

    def current_header(self) -> Header:
        if self.usage is None:
            return self.header
        return replace(self.header, dependencies=dict(self.usage.digests))

    def time_limit(self, timeout: float | None) -> float:
        """The seconds after which a solver is stopped on an instance."""
        if timeout is not None:
            return timeout
        budget = self.spec.solver.parameters().get("time")
        if budget is None:
            return DEFAULT_TIME_LIMIT
        return 1.5 * float(budget) + 10 + self.dataset.instances.n / 100


def make_jobs(
    wanted: Iterable[tuple[Spec, Dataset]], cards_for: Callable[[bool], list[Card]]
) -> list[Job]:
    """Make a job of each pair whose solver can run, and say in one line why any other cannot."""
    jobs = []
    skipped: dict[tuple[str, str], dict[str, None]] = {}
    for spec, dataset in wanted:
        try:
            cards = cards_for(spec.solver.is_fast_on_cpu()) if spec.solver.uses_device else []
            jobs.append(Job.whole(spec, dataset, cards))
        except Skip as skip:
            skipped.setdefault((spec.name, str(skip)), {})[str(dataset)] = None
    for (name, reason), places in skipped.items():
        log.warning(f"skipped {name} on {some(places)}: {reason}")
    return jobs


def _header(asked: Spec, bound: Spec, source: Source) -> Header:
    settings = asked.settings()
    return Header(
        source=source,
        solver=asked.label(),
        method=asked.label(seed=False),
        group=int(bound.group()),
        version=bound.version(),
        parameters=settings,
        device=bound.solver.device,
        non_default=asked.non_default(),
        settled={key: v for key, v in bound.settings().items() if v != settings.get(key)},
        file=portable(asked.file.path) if asked.file else None,
        working_folder=str(Path.cwd()) if asked.runs_users_code else "",
    )
