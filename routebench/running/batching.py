"""Cutting a job into batches: big enough to make overhead vanish, small enough to lose little."""

from collections import deque
from math import ceil

import numpy as np
from numpy.typing import NDArray

from routebench.running.job import Job
from routebench.running.supervision import Pool
from routebench.running.task import Task

Rows = NDArray[np.intp]

_TARGET_SECONDS = 1.0
_GROWTH = 16
_MAX_BATCH_BYTES = 1 << 25
_RETRY_PARTS = 8
# A batch this much slower than foreseen has hung, or holds a hard instance. Either way it is split.
_PATIENCE, _LEAST_PATIENCE_SECONDS = 20, 10.0


class Batcher:
    def __init__(self, job: Job, timeout: float | None, pool: Pool) -> None:
        self.job, self.time_limit = job, job.time_limit(timeout)
        self.warm_up = True
        self._pool = pool
        self._threads = (
            pool.threads if job.spec.solver.threaded and job.header.device == "cpu" else 1
        )
        self._left = job.pending
        self._retries: deque[Rows] = deque()
        self._size = self._threads
        self._seconds_each = 0.0

    def __bool__(self) -> bool:
        return bool(self._retries or len(self._left))

    def cores_needed(self) -> int:
        if self.job.header.device != "cpu":  # One process has the GPU to itself.
            return self._pool.threads
        return min(self._threads, len(self._retries[0] if self._retries else self._left))

    def take(self) -> tuple[Rows, Task]:
        if self._retries:
            rows = self._retries.popleft()
        else:
            # Batches shrink towards the end, so that all workers finish together.
            lanes = self._pool.cores // self.cores_needed()
            size = min(self._size, ceil(len(self._left) / (2 * lanes - 1)))
            rows, self._left = np.split(self._left, [ceil(size / self._threads) * self._threads])
        threads, limit = min(self._threads, len(rows)), self.time_limit
        if len(rows) > threads:
            foreseen = self._seconds_each * len(rows)
            limit = min(limit, max(_LEAST_PATIENCE_SECONDS, _PATIENCE * foreseen))
        key = self.job.header.key if self.warm_up else None
        token = self.job.usage.token if self.job.usage else ""
        instances = self.job.dataset.instances[rows]
        return rows, Task(self.job.spec, instances, threads, limit, key, token)

    def learn(self, count: int, seconds: float) -> None:
        self._seconds_each = max(seconds / count, 1e-9)
        target = min(_TARGET_SECONDS, self.time_limit / 4)
        fitting = _MAX_BATCH_BYTES // self.job.dataset.instances.geometry[0].nbytes
        self._size = max(1, int(min(target / self._seconds_each, count * _GROWTH, fitting)))

    def retry(self, rows: Rows) -> None:
        self._retries.extend(np.array_split(rows, min(len(rows), _RETRY_PARTS)))

    def abandon(self) -> None:
        self._left = self._left[:0]
        self._retries.clear()
