"""For a training loop or a notebook: instances and routes as arrays, with no store or worker."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from routebench.api.inputs import Input, datasets_of
from routebench.common.arrays import Flags, Floats, as_array
from routebench.common.errors import InputError
from routebench.datasets.dataset import Dataset
from routebench.datasets.listing import ListedFile
from routebench.problems import END, TSP, Batch, Instances, Routes
from routebench.problems.routes import flatten
from routebench.references.named import known_of
from routebench.references.store import ReferenceStore, matching
from routebench.solver.spec import parse_specs
from routebench.store.solutions import solutions_in


@dataclass(frozen=True)
class Labelled:
    """Instances of one size. `objective` is that of each one's reference, or NaN if it has none.

    `routes.visits` has the references' routes, padded with -1. `routes` is None if there are none.
    """

    instances: Any
    objective: Floats
    routes: Routes | None


@dataclass(frozen=True)
class Evaluation:
    """By instance. `objective` is NaN, and `faults` says why, where a solution is not `feasible`.

    `gap_percent` is NaN where there is no reference.
    """

    objective: Floats
    feasible: Flags
    gap_percent: Floats
    faults: dict[int, str]


def load(instances: Input, limit: int | None = None) -> Labelled:
    """Instances of one size as arrays, with their references.

    Args:
        instances: An `InstanceSet`, a `NamedSet` or `Files`.
        limit: Take the first so many. By default all, or 10,000 of a generated set.
    """
    only, *others = load_each(instances, limit)
    if others:
        raise InputError("these instances are in several files; use load_each")
    return only


def load_each(instances: Input, limit: int | None = None) -> list[Labelled]:
    """As `load`, for `instances` in any number of files, up to a `limit`: an item for each file."""
    return list(map(_labelled, datasets_of(instances, limit)))


def evaluate(instances: Any, routes: Any) -> Evaluation:
    """Check and score solutions.

    Args:
        instances: What `load` gives, arrays such as `CVRP(coords=...)`, or a TSP's coordinates
            by instance, node and axis. Tensors on any device will do.
        routes: By instance, the nodes in the order of their visits, as an array, a tensor, lists or
            `Routes`. Node 0 is the depot. Rows may be padded with -1, or by staying at the depot.
    """
    batch, reference = _as_batch(instances), getattr(instances, "objective", np.nan)
    solutions = routes if isinstance(routes, batch.form) else as_routes(routes, batch)
    if len(solutions) != len(batch):
        raise InputError(f"there are {len(solutions):,} solutions for {len(batch):,} instances")
    verdict = batch.check(batch.complete(solutions))
    objective = verdict.objective
    return Evaluation(
        objective, ~np.isnan(objective), batch.gap(objective, reference), verdict.faults
    )


def label(
    instances: Any, solver: str = "ruin-recreate:iterations=20000", workers: int | None = None
) -> Labelled:
    """Solve in this process, as for supervised training.

    Args:
        instances: As for `evaluate`.
        solver: The SPEC of a built-in compiled solver. With `iterations` it is repeatable.
        workers: The threads to use. By default, one for each core.
    """
    batch = _as_batch(instances)
    spec, *others = parse_specs(solver)
    if others or not spec.solver.threaded:
        raise InputError(f"label takes one compiled solver, not {solver}; use `run` for others")
    spec = spec.bind(batch)
    spec.warm_up(batch)
    with ThreadPoolExecutor(workers or os.cpu_count()) as pool:
        answers = list(pool.map(lambda row: spec.solve(batch[row : row + 1]), range(len(batch))))
    routes: Any = batch.form.concatenate([answer.routes for answer in answers])
    return Labelled(batch, batch.check(routes).objective, routes)


def as_routes(given: Any, instances: Batch) -> Routes:
    if not isinstance(instances, Instances):
        raise InputError(f"a solution of {instances.name} is given as {instances.form.__name__}")
    try:
        is_ragged = isinstance(given, list | tuple)
        lists = (
            [flatten(as_array(row) if hasattr(row, "shape") else row) for row in given]
            if is_ragged
            else []
        )
        routes = Routes.from_lists(lists) if is_ragged else Routes(as_array(given))
    except (ValueError, TypeError) as error:
        raise InputError("routes are whole node numbers, by instance and visit") from error
    if not instances.has_depot:
        return routes
    is_padding = np.logical_and.accumulate(
        (routes.visits[:, ::-1] == 0) | (routes.visits[:, ::-1] == END), 1
    )
    return Routes(np.where(is_padding[:, ::-1], END, routes.visits))


def _as_batch(given: Any) -> Batch:
    if isinstance(given, Labelled):
        batch: Batch = given.instances
        return batch
    if not isinstance(given, Batch) and not hasattr(given, "shape"):
        raise InputError("instances are arrays here: make them with `load`")
    batch = given if isinstance(given, Batch) else TSP(coords=given)
    batch.validate()
    return batch


def _labelled(dataset: Dataset) -> Labelled:
    shipped, source, routes = ReferenceStore.default(), dataset.source, None
    objective = np.full(
        len(dataset), np.nan if dataset.instances.perfect is None else dataset.instances.perfect
    )
    if dataset.listing:
        own: ListedFile = next(f for f in dataset.listing.files if dataset.digests[0] in f.digests)
        objective = known_of(source.problem, [own]).values[: len(dataset)]
    values, stored = shipped.values(source), shipped.routes(source)
    if values is not None:
        has_one = matching(values, dataset.positions, dataset.digests)
        ours = values["objective"].to_numpy()[dataset.positions[has_one]]
        objective[has_one] = np.fmin(objective[has_one], ours)
        if stored is not None and has_one.all() and np.array_equal(ours, objective):
            routes = solutions_in(stored.take(dataset.positions), Routes)
    if routes is None and dataset.routes is not None:
        same = np.allclose(dataset.instances.check(dataset.routes).objective, objective, 1e-9, 0)
        routes = dataset.routes if same else None
    return Labelled(dataset.instances, objective, routes)  # type: ignore[arg-type]
