"""From a solver's answers to rows of the store, by way of the checker."""

import time
from typing import Any

import numpy as np
import pyarrow as pa

from routebench import __version__
from routebench.common.status import Status
from routebench.datasets.dataset import Dataset
from routebench.problems import Batch
from routebench.running.task import Done, Failure, Part
from routebench.solver.interface import Answer
from routebench.store.schema import SCHEMA, repeated_text
from routebench.store.solutions import solution_columns


def score(dataset: Dataset, done: Done, wall: float, machine: str) -> pa.Table:
    """Check the answers. `wall` is this batch's share of the run's wall clock."""
    count, counts = len(dataset), [part.count for part in done.parts]
    status, bound = np.full(count, Status.OK, np.int8), np.full(count, np.nan)
    messages: dict[int, str] = {}
    traces: dict[int, Any] = {}
    for start, part in zip(np.cumsum([0, *counts]).tolist(), done.parts, strict=False):
        rows, answer = range(start, start + part.count), part.answer
        if isinstance(answer, Failure):
            status[rows] = answer.status
            messages |= dict.fromkeys(rows, answer.message)
            continue
        if answer.optimal is not None:
            status[rows] = np.where(answer.optimal, Status.OPTIMAL, Status.OK)
        if answer.bound is not None:
            bound[rows] = answer.bound
        if answer.trace is not None:
            traces |= dict(zip(rows, answer.trace, strict=True))
    instances = dataset.instances
    solutions = instances.form.concatenate([_solutions(part, instances) for part in done.parts])
    verdict = instances.check(solutions)
    status[list(verdict.faults.keys() - messages.keys())] = Status.INFEASIBLE
    verdict.objective[list(messages)] = np.nan
    status[verdict.objective == instances.perfect] = Status.OPTIMAL
    seconds = np.concatenate(
        [np.full(p.count, p.seconds * np.size(p.seconds) / p.count) for p in done.parts]
    )
    columns = {
        "digest": dataset.digests,
        "position": dataset.positions,
        "name": _sparse({}, count, "name") if dataset.names is None else dataset.names.tolist(),
        "n": np.full(count, instances.n, np.int32),
        "status": status,
        "message": _sparse(verdict.faults | messages, count, "message"),
        "objective": verdict.objective,
        "bound": bound,
        "known": np.full(count, np.nan) if dataset.known is None else dataset.known,
        "seconds": seconds,
        "wall_seconds": wall * seconds / (seconds.sum() or 1.0),
        "setup_seconds": np.full(count, done.setup_seconds / count),
        "finished": np.full(count, time.time()),
        "machine": repeated_text(machine, count),
        "routebench": repeated_text(__version__, count),
        **solution_columns(solutions),
        "trace": _sparse(traces, count, "trace"),
    }
    return pa.table(columns, SCHEMA)


def _solutions(part: Part, instances: Batch) -> Any:
    if isinstance(part.answer, Answer):
        return part.answer.routes
    return instances[: part.count].complete(instances.form.blank(part.count))


def _sparse(values: dict[int, Any], count: int, column: str) -> pa.Array:
    kind = SCHEMA.field(column).type
    return pa.array(map(values.get, range(count)), kind) if values else pa.nulls(count, kind)
