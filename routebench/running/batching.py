"""Cutting a job into batches: big enough to make overhead vanish, small enough to lose little."""

from collections import deque
from math import ceil

import numpy as np
from numpy.typing import NDArray

from routebench.running.gpus import Card
from routebench.running.job import Job
from routebench.running.supervision import Pool
from routebench.running.task import Task

Rows = NDArray[np.intp]

_TARGET_SECONDS = 1.0
_GROWTH = 16
# A batch takes this many times what a call costs whatever its size.
_OVER_FIXED_COST = 10
_MAX_BATCH_BYTES = 1 << 25
_RETRY_PARTS = 8
# A batch this much slower than foreseen has hung, or holds a hard instance. Either way it is split.
_PATIENCE, _LEAST_PATIENCE_SECONDS = 20, 10.0


class Batcher:
    def __init__(self, job: Job, timeout: float | None, pool: Pool) -> None:
        self.job, self.time_limit = job, job.time_limit(timeout)
        self.warm_up = True
        self._pool = pool
        self._threads = pool.threads if job.spec.solver.threaded and not job.cards else 1
        self._left = job.pending
        self._retries: deque[Rows] = deque()
        self._size = self._threads
        self._seconds_each = 0.0
        self._first_call: tuple[int, float] | None = None

    def __bool__(self) -> bool:
        return bool(self._retries or len(self._left))

    def cores_needed(self) -> int:
        if self.job.cards:  # Other jobs would hold up the processes that feed the cards.
            return max(1, self._pool.threads // len(self.job.cards))
        return min(self._threads, len(self._retries[0] if self._retries else self._left))

    def take(self, card: Card | None = None) -> tuple[Rows, Task]:
        if self._retries:
            rows = self._retries.popleft()
        else:
            # Batches shrink towards the end, so that all workers finish together.
            lanes = len(self.job.cards) or self._pool.cores // self.cores_needed()
            size = min(self._size, ceil(len(self._left) / (2 * lanes - 1)))
            rows, self._left = np.split(self._left, [ceil(size / self._threads) * self._threads])
        threads, limit = min(self._threads, len(rows)), self.time_limit
        if len(rows) > threads:
            foreseen = self._seconds_each * len(rows)
            limit = min(limit, max(_LEAST_PATIENCE_SECONDS, _PATIENCE * foreseen))
        key = self.job.header.key if self.warm_up else None
        token = self.job.usage.token if self.job.usage else ""
        instances = self.job.dataset.instances[rows]
        return rows, Task(self.job.spec, instances, threads, limit, key, token, card)

    def learn(self, count: int, seconds: float) -> None:
        self._seconds_each = max(seconds / count, 1e-9)
        self._first_call = self._first_call or (count, seconds)
        fitting = _MAX_BATCH_BYTES // self.job.dataset.instances.geometry[0].nbytes
        target = max(_TARGET_SECONDS, _OVER_FIXED_COST * self._fixed_seconds(count, seconds))
        size = min(target, self.time_limit / 4) / self._seconds_each
        self._size = max(1, int(min(size, count * _GROWTH, fitting)))

    def _fixed_seconds(self, count: int, seconds: float) -> float:
        """What a call costs with no instance, by the line through the first call and this one."""
        if not self.job.spec.solver.batched or self._first_call is None:
            return 0.0
        first_count, first_seconds = self._first_call
        if count == first_count:  # Enough to double the batch, which will tell.
            return 2.01 * seconds / _OVER_FIXED_COST
        slope = max((seconds - first_seconds) / (count - first_count), 0)
        return min(seconds - slope * count, first_seconds)

    def retry(self, rows: Rows) -> None:
        self._retries.extend(np.array_split(rows, min(len(rows), _RETRY_PARTS)))

    def abandon(self) -> None:
        self._left = self._left[:0]
        self._retries.clear()
