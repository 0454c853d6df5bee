"""Running solvers on instances."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from routebench.api.inputs import Inputs, datasets_of, listed
from routebench.common.arrays import Words
from routebench.common.defaults import RESULTS
from routebench.common.durations import duration
from routebench.common.errors import InputError
from routebench.datasets.dataset import Dataset, among
from routebench.datasets.files import Files
from routebench.reporting import summary
from routebench.reporting.table import Table
from routebench.running.machine import choose_device
from routebench.running.plan import Job, plan
from routebench.running.presets import Preset, find_preset
from routebench.running.runner import open_pool, run_jobs
from routebench.solver.interface import Solver, require_positive
from routebench.solver.spec import MAX_COMBINATIONS, SolverLike, Spec, parse_specs, to_specs
from routebench.store import Header, Results, Store

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """The results that a run asked for, whether it computed them or found them stored."""

    covered: Sequence[tuple[Header, Words]]
    store: Store
    refused: Sequence[Path] = ()

    def table(self) -> Table:
        return Table(summary.summarise(self.results(summary.COLUMNS)))

    def frame(self, *, solutions: bool = False) -> "pd.DataFrame":
        from routebench.reporting import frames

        columns = frames.COLUMNS + frames.SOLUTION_COLUMNS * solutions
        return frames.instance_frame(self.results(columns))

    def results(self, columns: Iterable[str]) -> list[Results]:
        wanted: dict[str, tuple[Header, list[Words]]] = {}
        for header, digests in self.covered:
            wanted.setdefault(header.key, (header, []))[1].append(digests)
        found = [(self.store.get(header, columns), ids) for header, ids in wanted.values()]
        chosen = (all_.where(among(all_["digest"], np.concatenate(ids))) for all_, ids in found)
        return [results for results in chosen if len(results)]


def run(
    instances: Inputs,
    solvers: SolverLike | Iterable[SolverLike] = (),
    *,
    preset: str = "quick",
    limit: int | None = None,
    repeats: int = 1,
    workers: int | None = None,
    device: str = "auto",
    timeout: float | None = None,
    results: str | Path = RESULTS,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
) -> Run:
    """Solve what the store does not hold yet. Without solvers, those of the preset run."""
    require_positive({"repeats": repeats, "timeout": timeout})
    if repeats > MAX_COMBINATIONS:
        raise InputError(f"repeats are limited to {MAX_COMBINATIONS:,}")
    if device != "auto":
        choose_device(device)
    chosen, store, inputs = find_preset(preset), Store(results), listed(instances)
    one = isinstance(solvers, str | Solver) or callable(solvers)
    named = [spec for solver in ([solvers] if one else solvers) for spec in to_specs(solver)]  # type: ignore[union-attr, arg-type]
    datasets = _shard(datasets_of(inputs, limit, chosen.limit), shard)
    pairs = _pairs(named, datasets) if named else _preset_pairs(chosen, datasets)
    wanted = [(again, dataset) for spec, dataset in pairs for again in spec.repeated(repeats)]
    jobs = plan(wanted, store, device)
    pool = open_pool(workers, scheduler)
    if preset == "paper" and not named:
        log.info(f"this will take roughly {duration(_foresee(chosen, jobs) / pool.cores)}")
    run_jobs(jobs, store, pool, timeout)
    refused = [path for given in inputs if isinstance(given, Files) for path in given.refused]
    return Run([(job.header, job.dataset.digests) for job in jobs], store, refused)


def _shard(datasets: list[Dataset], shard: tuple[int, int] | None) -> list[Dataset]:
    if shard is None:
        return datasets
    place, count = shard
    if not 1 <= place <= count:
        raise InputError(f"a shard is I/N with I from 1 to N, not {place}/{count}")
    parts = (d[np.flatnonzero(d.positions % count == place - 1)] for d in datasets)
    return [part for part in parts if len(part)]


def _pairs(specs: list[Spec], datasets: list[Dataset]) -> list[tuple[Spec, Dataset]]:
    problems = dict.fromkeys(dataset.source.problem for dataset in datasets)
    for spec in specs:
        if problems and not problems.keys() & spec.solver.problems:
            raise InputError(
                f"{spec.name} solves {', '.join(spec.solver.problems)}, not {', '.join(problems)}; "
                "`routebench solvers` lists each solver's problems"
            )
    return [(spec, dataset) for dataset in datasets for spec in specs]


def _preset_pairs(preset: Preset, datasets: list[Dataset]) -> list[tuple[Spec, Dataset]]:
    parse = cache(parse_specs)
    return [
        (spec, dataset)
        for dataset in datasets
        for row in preset.for_instances(dataset.source.problem, dataset.instances.n)
        for spec in parse(row.spec)
    ]


def _foresee(preset: Preset, jobs: Sequence[Job]) -> float:
    """Seconds on one core."""
    seconds = 0.0
    for job in jobs:
        n, mine = job.dataset.instances.n, job.spec.solver.parameters()
        for row in preset.for_instances(job.header.source.problem, n):
            free = {key: mine[key] for key in ("seed", "weights") if key in mine}
            alike = (s for s in parse_specs(row.spec) if s.name == job.spec.name)
            if any(spec.solver.parameters() | free == mine for spec in alike):
                seconds += len(job.pending) * row.seconds * (n / 100) ** row.growth
    return seconds
