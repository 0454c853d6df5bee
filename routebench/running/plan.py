"""Which solver runs on which instances, and what of that is not in the store yet."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Words
from routebench.common.errors import Skip
from routebench.datasets.dataset import Dataset, among
from routebench.running.machine import choose_device
from routebench.solver.spec import Spec
from routebench.store import Header, Store

log = logging.getLogger(__name__)

DEFAULT_TIME_LIMIT = 3600.0


@dataclass(frozen=True, eq=False)
class Job:
    """One solver, bound to one dataset. `pending` are the rows still to be solved."""

    spec: Spec
    dataset: Dataset
    header: Header
    pending: NDArray[np.intp]

    @classmethod
    def whole(cls, spec: Spec, dataset: Dataset) -> Self:
        """For all instances, whatever any store holds."""
        return cls(spec, dataset, header_of(spec, dataset), np.arange(len(dataset)))

    def time_limit(self, timeout: float | None) -> float:
        """The seconds after which a solver is stopped on an instance."""
        if timeout is not None:
            return timeout
        budget = self.spec.solver.parameters().get("time")
        if budget is None:
            return DEFAULT_TIME_LIMIT
        return 1.5 * float(budget) + 10 + self.dataset.instances.n / 100


def plan(wanted: Iterable[tuple[Spec, Dataset]], store: Store, device: str = "auto") -> list[Job]:
    """Make a job of each pair whose solver can run, and say in one line why any other cannot."""
    jobs = []
    covered: dict[str, Words] = {}
    skipped: dict[tuple[str, str], dict[str, None]] = {}
    for spec, dataset in wanted:
        place = choose_device(device) if spec.solver.uses_device else "cpu"
        try:
            bound = spec.bind(dataset.instances, place)
            header = header_of(bound, dataset)
        except Skip as skip:
            skipped.setdefault((spec.name, str(skip)), {})[str(dataset)] = None
            continue
        if header.key not in covered:
            covered[header.key] = store.finished(header)
        pending = np.flatnonzero(dataset.firsts & ~among(dataset.digests, covered[header.key]))
        covered[header.key] = np.concatenate([covered[header.key], dataset.digests[pending]])
        jobs.append(Job(bound, dataset, header, pending))
    for (name, reason), places in skipped.items():
        log.warning(f"skipped {name} on {_some(list(places))}: {reason}")
    return jobs


def header_of(spec: Spec, dataset: Dataset) -> Header:
    return Header(
        source=dataset.source,
        solver=spec.label(),
        method=spec.label(seed=False),
        group=int(spec.group()),
        version=spec.version(),
        parameters=spec.solver.parameters(),
        device=spec.solver.device,
    )


def _some(places: Sequence[str]) -> str:
    more = f" and {len(places) - 3} more" if len(places) > 3 else ""
    return ", ".join(places[:3]) + more
