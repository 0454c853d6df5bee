"""Running solvers on instances."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from routebench.api.inputs import Inputs, datasets_of, listed
from routebench.api.outcome import Run
from routebench.common.defaults import RESULTS
from routebench.common.errors import InputError
from routebench.common.wording import duration, some
from routebench.datasets.dataset import Dataset, Source
from routebench.datasets.files import Files
from routebench.reporting.names import with_details
from routebench.running.gpus import require_device
from routebench.running.job import Job, make_jobs
from routebench.running.plan import plan
from routebench.running.presets import Preset, Row, find_preset
from routebench.running.runner import open_pool, run_jobs
from routebench.solver.interface import Solver, require_positive
from routebench.solver.spec import MAX_COMBINATIONS, SolverLike, Spec, parse_specs, to_specs
from routebench.solver.syntax import rows_of, split_name
from routebench.store import Store
from routebench.store.revisions import Method

log = logging.getLogger(__name__)

_WORTH_A_FORECAST = 1.0

Solvers = SolverLike | Iterable[SolverLike] | Mapping[str, SolverLike | Iterable[SolverLike]]


def run(
    instances: Inputs,
    solvers: Solvers = (),
    *,
    preset: str = "quick",
    limit: int | None = None,
    repeats: int = 1,
    workers: int | None = None,
    device: str = "auto",
    timeout: float | None = None,
    results: str | Path | None = RESULTS,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> Run:
    """Solve what the store does not hold yet.

    Args:
        instances: An `InstanceSet`, a `NamedSet`, `Files`, arrays such as `TSP(coords=...)`, or a
            list of these.
        solvers: SPECs, functions or `Solver` objects, in the order of the rows. `NAME=SPEC`, or a
            dict, names the rows, and those of one name are pooled. Without any, the preset's run.
        preset: `quick` or `paper`. It also sets how many instances a generated set has.
        limit: Take each set's first so many instances.
        repeats: How many consecutive solver seeds to run.
        workers: The cores to use. By default, all.
        device: Where models run: `auto`, `cpu`, `cuda` for all GPUs, or `cuda:N` for one.
        timeout: The seconds after which a solver is stopped on an instance.
        results: The store's folder. With None, the results last only as long as the `Run`.
        shard: `(i, n)` solves every n-th instance, with i from 1 to n.
        scheduler: The address of a Dask scheduler to run on.
        force: Solve again, whatever is stored. The earlier results go to the history.
    """
    require_positive({"repeats": repeats})
    if repeats > MAX_COMBINATIONS:
        raise InputError(f"repeats are limited to {MAX_COMBINATIONS:,}")
    chosen, store, inputs = find_preset(preset), Store(results), listed(instances)
    named = _specs(solvers)
    whole = datasets_of(inputs, limit, chosen.limit)
    datasets, rows = sharded(whole, shard), {} if named else _preset_rows(chosen, whole)
    pairs = _repeated(_pairs(named, datasets) if named else _preset_pairs(rows, datasets), repeats)
    options = {"workers": workers, "device": device, "timeout": timeout, "scheduler": scheduler}
    finished = run_pairs(pairs, store, preset_rows=rows, force=force, **options)  # type: ignore[arg-type]
    refused = [path for given in inputs if isinstance(given, Files) for path in given.refused]
    return replace(finished, refused=refused)


def run_pairs(
    pairs: Sequence[tuple[Spec, Dataset]],
    store: Store,
    *,
    workers: int | None = None,
    device: str = "auto",
    timeout: float | None = None,
    scheduler: str | None = None,
    force: bool = False,
    preset_rows: dict[Source, list[Row]] | None = None,
) -> Run:
    require_positive({"timeout": timeout})
    require_device(device)
    with closing(open_pool(workers, scheduler)) as pool:
        cards_for = cache(partial(pool.cards, device))
        if device != "auto":  # A GPU that is missing is an error, whether a solver wants it or not.
            cards_for(False)
        jobs, index = make_jobs(pairs, cards_for), store.index()
        made = plan(jobs, store, index, force=force)
        seconds = _foresee(preset_rows, made.jobs) / pool.cores if preset_rows else 0
        if seconds > _WORTH_A_FORECAST:
            log.info(f"this will take roughly {duration(seconds)}, and any compiling")
        for listing in dict.fromkeys(job.dataset.listing for job in jobs if job.dataset.listing):
            store.add_listing(listing, index)
        for snapshot in made.snapshots:
            store.add_snapshot(snapshot)
        methods = {Method.of(job.header): job for job in reversed(jobs)}
        named = (job for job in methods.values() if job.spec.title)
        store.add_names([(job.header, job.spec.title, job.spec.family) for job in named], index)
        written, was_cut_short = run_jobs(made.jobs, store, pool, timeout)
    finished = Run.of(store, ((job.header, job.dataset) for job in jobs), made.reused | written)
    order = {method: job.spec.place for method, job in methods.items()}
    return replace(finished, order=order, was_cut_short=was_cut_short)


def _specs(solvers: Solvers) -> list[Spec]:
    """Different solvers from Python that look alike are numbered, or they would share a row."""
    specs, codes = list[Spec](), defaultdict[object, list[str]](list)
    for spec in (spec for name, solver in _named(solvers) for spec in _titled(name, solver)):
        alike = codes[spec.label(), spec.file and spec.file.path]
        alike += [] if spec.code in alike else [spec.code]
        name = f"{spec.name} #{alike.index(spec.code) + 1}".removesuffix(" #1")
        specs.append(replace(spec, name=name, place=len(specs)))
    return specs


def _named(solvers: Solvers) -> list[tuple[str, SolverLike]]:
    if isinstance(solvers, Mapping):
        return [(name, solver) for name, given in solvers.items() for _, solver in _named(given)]
    given = [solvers] if isinstance(solvers, str | Solver) or callable(solvers) else solvers
    return [split_name(solver) if isinstance(solver, str) else ("", solver) for solver in given]


def _titled(name: str, solver: SolverLike) -> list[Spec]:
    rows: Any = rows_of(solver) if name and isinstance(solver, str) else [(solver, [])]
    return [
        replace(spec, title=with_details(name, details), family=name)
        for own, details in rows
        for spec in to_specs(own)
    ]


def _repeated(pairs: list[tuple[Spec, Dataset]], repeats: int) -> list[tuple[Spec, Dataset]]:
    seeded = {id(spec): spec.repeated(repeats) for spec in {id(s): s for s, _ in pairs}.values()}
    if once := some(own[0].label() for own in seeded.values() if len(own) < repeats):
        log.warning(
            f"--repeats does not apply to {once}: without a seed that matters, each runs once"
        )
    return [(again, dataset) for spec, dataset in pairs for again in seeded[id(spec)]]


def sharded(datasets: list[Dataset], shard: tuple[int, int] | None) -> list[Dataset]:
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


def _preset_rows(preset: Preset, datasets: list[Dataset]) -> dict[Source, list[Row]]:
    if without := {dataset.source.problem for dataset in datasets} - preset.rows.keys():
        raise InputError(f"no preset has solvers for {min(without)}; name some with --solver")
    sizes = defaultdict[Source, list[int]](list)
    for dataset in datasets:
        sizes[dataset.source].append(dataset.instances.n)
    return {source: preset.for_sizes(source.problem, own) for source, own in sizes.items()}


def _preset_pairs(
    rows: dict[Source, list[Row]], datasets: list[Dataset]
) -> list[tuple[Spec, Dataset]]:
    parse = cache(parse_specs)
    return [
        (spec, dataset)
        for dataset in datasets
        for row in rows[dataset.source]
        if dataset.instances.n <= (row.max_n or dataset.instances.n)
        for spec in parse(row.spec)
    ]


def _foresee(rows: dict[Source, list[Row]], jobs: Sequence[Job]) -> float:
    """Seconds on one core."""
    labels = cache(lambda text: {spec.label(seed=False) for spec in parse_specs(text)})
    return sum(
        len(job.pending) * row.foresee(job.dataset.instances.n)
        for job in jobs
        for row in rows[job.dataset.source]
        if job.header.method in labels(row.spec)
    )
