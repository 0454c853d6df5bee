"""A batch of instances for one solver, and how a worker solves it."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from itertools import pairwise

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import NoSolution, Skip, describe
from routebench.common.status import Status
from routebench.problems import Batch
from routebench.running.gpus import Card
from routebench.solver.interface import Answer
from routebench.solver.spec import Spec
from routebench.solver.tracing import Usage

_CHUNKS_PER_THREAD = 8


@dataclass(frozen=True)
class Task:
    spec: Spec
    instances: Batch
    threads: int
    time_limit: float
    # Workers warm up once for each key. None leaves the warm-up out.
    warm_up_key: str | None
    # The token of a user's method, whose use of files is traced. Empty for a built-in one.
    token: str = ""
    card: Card | None = None


class Stage(Enum):
    """How far a worker is with its task. Each stage has a time limit of its own."""

    LOADING = auto()
    WARMING_UP = auto()
    SOLVING = auto()


@dataclass(frozen=True)
class Failure:
    status: Status
    message: str
    stage: Stage = Stage.SOLVING
    # How long a worker that died or was stopped had been in that stage, if that is known.
    seconds: float | None = None


@dataclass(frozen=True)
class Part:
    """The end of one call of the solver, on `count` consecutive instances."""

    count: int
    seconds: float | Floats  # In all, or for each.
    answer: Answer | Failure


@dataclass(frozen=True)
class Done:
    parts: list[Part]
    seconds: float
    setup_seconds: float = 0.0
    usage: Usage | None = None


# A Failure here is that of the whole task: the worker died or was stopped.
Outcome = Done | Failure | Skip

_warm: set[str] = set()


def perform(task: Task, received: float, announce: Callable[[Stage], None]) -> Outcome:
    try:
        if task.warm_up_key is not None and task.warm_up_key not in _warm:
            announce(Stage.WARMING_UP)
            _warm_up(task)
            _warm.add(task.warm_up_key)
        announce(Stage.SOLVING)
        started = time.perf_counter()
        parts = _solve_all(task)
        return Done(parts, time.perf_counter() - started, started - received)
    except Skip as skip:
        return Skip(str(skip))


def _warm_up(task: Task) -> None:
    try:
        task.spec.warm_up(task.instances)
    except Skip:
        raise
    except Exception:  # If it matters, it happens again on an instance, and is reported there.
        return


def _solve_all(task: Task) -> list[Part]:
    count = len(task.instances)
    if not task.spec.solver.batched:
        chunks = count
    else:
        chunks = min(count, task.threads * _CHUNKS_PER_THREAD) if task.threads > 1 else 1
    edges = np.linspace(0, count, chunks + 1).round().astype(int)
    spread = _threads(task.threads).map if task.threads > 1 else map
    solved = spread(lambda ends: _solve(task.spec, task.instances[slice(*ends)]), pairwise(edges))
    return [part for parts in solved for part in parts]


def _solve(spec: Spec, instances: Batch) -> list[Part]:
    started = time.perf_counter()
    answer: Answer | Failure
    try:
        answer = spec.solve(instances)
    except Skip:
        raise
    except (Exception, SystemExit) as error:
        if len(instances) > 1:
            half = len(instances) // 2
            return _solve(spec, instances[:half]) + _solve(spec, instances[half:])
        status = Status.NO_SOLUTION if isinstance(error, NoSolution) else Status.ERROR
        answer = Failure(status, describe(error))
    return [Part(len(instances), time.perf_counter() - started, answer)]


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count)
