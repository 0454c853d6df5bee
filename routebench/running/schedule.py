"""The run's main loop: keep every core busy, check what comes back, and hand it on."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from routebench.common.errors import Skip
from routebench.common.wording import counted
from routebench.running.batching import Batcher, Rows
from routebench.running.gpus import Card
from routebench.running.job import Job
from routebench.running.machine import hardware
from routebench.running.scoring import score
from routebench.running.supervision import Pool
from routebench.running.task import Done, Failure, Outcome, Part, Stage
from routebench.store import Results

log = logging.getLogger(__name__)

# A worker may die while it loads a solver through no fault of the solver's.
_LOADING_ATTEMPTS = 3


@dataclass
class _Flight:
    batcher: Batcher
    rows: Rows
    cores: int
    card: Card | None
    # Time in flight, and that time's share of the wall clock: it is split over the busy cores.
    elapsed: float = 1e-9
    share: float = 1e-9


def execute(
    jobs: Sequence[Job], pool: Pool, timeout: float | None = None
) -> Iterator[tuple[Job, Results]]:
    """Solve the pending instances of all jobs, and yield checked results batch by batch."""
    schedule = _Schedule(jobs, pool, timeout)
    schedule.dispatch()
    while schedule.flights:
        ended = pool.collect()
        schedule.pass_time()
        landed = [(schedule.flights.pop(ticket), end, where) for ticket, end, where in ended]
        finished = [(flight, schedule.land(flight, end), where) for flight, end, where in landed]
        schedule.dispatch()  # First, so that no worker waits for the checker or the disk.
        for flight, done, where in finished:
            if done is not None:
                yield flight.batcher.job, _checked(flight, done, where, pool.cores)


class _Schedule:
    def __init__(self, jobs: Sequence[Job], pool: Pool, timeout: float | None) -> None:
        self.flights: dict[int, _Flight] = {}
        self._pool, self._tickets, self._clock = pool, count(), time.monotonic()
        self._queue = deque(Batcher(job, timeout, pool) for job in jobs)
        self._skipped: set[Batcher] = set()
        self._failed_loads = Counter[Batcher]()

    def dispatch(self) -> None:
        while self._queue:
            batcher = self._queue[0]
            if not batcher:
                self._queue.popleft()
                continue
            cores = batcher.cores_needed()
            taken = {flight.card for flight in self.flights.values()}
            card = next((card for card in batcher.job.cards if card not in taken), None)
            if self._busy_cores() + cores > self._pool.cores or (batcher.job.cards and not card):
                return
            rows, task = batcher.take(card)
            ticket = next(self._tickets)
            self._pool.submit(ticket, task)
            self.pass_time()
            self.flights[ticket] = _Flight(batcher, rows, cores, card)

    def pass_time(self) -> None:
        now, busy = time.monotonic(), self._busy_cores()
        for flight in self.flights.values():
            flight.elapsed += now - self._clock
            flight.share += (now - self._clock) * flight.cores / busy
        self._clock = now

    def land(self, flight: _Flight, outcome: Outcome) -> Done | None:
        """Return what is to be stored, if the batch need not be tried again."""
        batcher, job = flight.batcher, flight.batcher.job
        if isinstance(outcome, Done) and job.usage and outcome.usage:
            try:
                job.usage.add(outcome.usage)
            except Skip as skip:
                outcome = skip
        if isinstance(outcome, Done):
            self._failed_loads[batcher] = 0
            batcher.learn(len(flight.rows), outcome.seconds)
            return outcome
        if isinstance(outcome, Failure) and outcome.stage is Stage.LOADING:
            self._failed_loads[batcher] += 1
        if isinstance(outcome, Failure) and self._failed_loads[batcher] >= _LOADING_ATTEMPTS:
            outcome = Skip(f"loading it failed: {outcome.message}")
        if isinstance(outcome, Skip):
            if batcher not in self._skipped:
                log.warning(f"skipped {job.header.solver} on {job.dataset}: {outcome}")
            self._skipped.add(batcher)
            batcher.abandon()
        elif outcome.stage is not Stage.SOLVING or len(flight.rows) > 1:
            batcher.warm_up &= outcome.stage is not Stage.WARMING_UP
            batcher.retry(flight.rows)
            self._queue.appendleft(batcher)
        else:
            seconds = min(outcome.seconds or flight.elapsed, flight.elapsed)
            return Done([Part(1, seconds, outcome)], seconds, flight.elapsed - seconds)
        return None

    def _busy_cores(self) -> int:
        return sum(flight.cores for flight in self.flights.values())


def _checked(flight: _Flight, done: Done, where: str | None, cores: int) -> Results:
    job, rows = flight.batcher.job, flight.rows
    machine = f"{counted(cores, 'worker')} on {where or hardware()}"
    if flight.card:
        machine = f"{min(len(job.cards), cores)} × {flight.card.name} with {where or hardware()}"
    wall = done.seconds * flight.share / flight.elapsed
    table = score(job.dataset[rows], done, wall, machine)
    return Results(job.current_header(), table)
