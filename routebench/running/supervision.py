"""Starting workers, holding them to their time limits, and noticing their deaths."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Pipe, wait
from tempfile import TemporaryFile
from typing import Protocol, Self

import cloudpickle

from routebench.common.status import Status
from routebench.running.gpus import Card, usable_cards
from routebench.running.task import Failure, Outcome, Stage, Task

log = logging.getLogger(__name__)

# For imports, compilation and loading weights.
SETUP_LIMIT = 900.0
_SECONDS_TO_STOP = 5.0

# A worker is one core. Solvers that use more get their threads from the runner.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Pool(Protocol):
    """Somewhere to run tasks. Each is known by a ticket of the caller's choice."""

    # How many tasks can run at once, and how many threads one of them may use.
    cores: int
    threads: int

    def cards(self, device: str, fast_on_cpu: bool) -> list[Card]:
        """The `usable_cards` of the machines that it runs tasks on."""

    def submit(self, ticket: int, task: Task) -> None: ...

    def collect(self) -> list[tuple[int, Outcome, str | None]]:
        """Wait for tasks to end, or for more cores. Each comes with its machine, if not this."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Parcel:
    """A task with its time limits on the outside, so that only the worker loads the solver."""

    # Whether to trace, the user's file, the pickled task, and its arrays, which are not copied.
    message: tuple[bool, list[str], bytes, list[pickle.PickleBuffer]]
    limits: dict[Stage, float]
    token: str
    card: Card | None
    stops_on_request: bool

    @classmethod
    def of(cls, task: Task) -> Self:
        warm_up = SETUP_LIMIT if task.spec.solver.slow_start else task.time_limit
        limits = zip(Stage, (SETUP_LIMIT, warm_up, task.time_limit), strict=True)
        # A user's solver runs as it loads, so the worker has to know beforehand to trace it.
        own_file = [str(task.spec.file.path)] if task.spec.file else []
        arrays: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(task, buffer_callback=arrays.append)
        message = bool(task.token), own_file, pickled, arrays
        return cls(message, dict(limits), task.token, task.card, task.spec.solver.stops_on_request)


class Worker:
    """The run's handle on one worker process, which starts when needed. It may own a card."""

    def __init__(self, card: Card | None = None) -> None:
        self.card = card
        self._process: subprocess.Popen[bytes] | None = None
        self._token = ""

    def begin(self, parcel: Parcel) -> None:
        has_ended = self._process is not None and self._process.poll() is not None
        if has_ended or self._token not in ("", parcel.token):
            self.stop()
        self._token = parcel.token
        if self._process is None:
            self._start()
        self._limits, self._may_be_asked = dict(parcel.limits), parcel.stops_on_request
        os.pwrite(self._stop_file.fileno(), b"\0", 0)
        self._enter(Stage.LOADING)
        # If it has died, `outcome` reports that.
        with suppress(ConnectionError), open(self.channel.fileno(), "wb", closefd=False) as stream:
            pickle.dump(parcel.message, stream)

    def outcome(self) -> Outcome | None:
        """The task's outcome, or None while it is under way. This does not wait."""
        try:
            while self.channel.poll():
                message: Stage | str | Outcome = self.channel.recv()
                if isinstance(message, Stage):
                    self._enter(message)
                elif isinstance(message, str):
                    _note_once(message)
                else:
                    return message
        except (EOFError, OSError):
            spent = time.monotonic() - self._entered
            return Failure(Status.CRASHED, _cause_of_death(self.stop(grace=2)), self._stage, spent)
        if self.patience():
            return None
        self.stop()
        limit = self._limits[self._stage]
        return Failure(Status.TIMEOUT, f"stopped after {limit:g} s", self._stage, limit)

    def ask_to_stop(self) -> bool:
        """Ask once for the best so far. Return whether the solver will give it."""
        if not self._may_be_asked or self._stage is not Stage.SOLVING:
            return False
        os.pwrite(self._stop_file.fileno(), b"\1", 0)
        self._may_be_asked = False
        self._limits[self._stage] = time.monotonic() - self._entered + _SECONDS_TO_STOP
        return True

    def patience(self) -> float:
        """How long to wait before asking for the outcome again."""
        return min(max(self._entered + self._limits[self._stage] - time.monotonic(), 0), 60)

    def stop(self, grace: float = 0) -> int:
        """End the worker with its children, and return its exit status."""
        process, self._process = self._process, None
        if process is None:
            return 0
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace)
        os.close(self._lifeline)
        self.channel.close()
        self._stop_file.close()
        return process.wait()

    def _start(self) -> None:
        self.channel, theirs = Pipe()
        watched, self._lifeline = os.pipe()
        self._stop_file = TemporaryFile(buffering=0)  # noqa: SIM115
        self._stop_file.write(b"\0")
        handles = theirs.fileno(), watched, self._stop_file.fileno()
        settings = _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
        if self.card:
            settings["CUDA_VISIBLE_DEVICES"] = self.card.visible_as
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "routebench.running.worker", *map(str, handles)],
            stdin=subprocess.DEVNULL,
            stdout=2,  # What a solver prints is no result.
            pass_fds=handles,
            start_new_session=True,
            env=os.environ | settings,
        )
        theirs.close()
        os.close(watched)

    def _enter(self, stage: Stage) -> None:
        self._stage, self._entered = stage, time.monotonic()


class LocalPool:
    """With `takes_best_so_far`, a time limit or Ctrl-C asks a solver for that, if it can answer."""

    def __init__(self, cores: int, *, takes_best_so_far: bool = False) -> None:
        self.cores = self.threads = cores
        self._takes_best_so_far = takes_best_so_far
        self._idle: list[Worker] = []
        self._busy: dict[int, Worker] = {}

    def cards(self, device: str, fast_on_cpu: bool) -> list[Card]:
        return usable_cards(device, fast_on_cpu)

    def submit(self, ticket: int, task: Task) -> None:
        # A card stays with one worker. Of the others, the last one busy is likeliest to be warm.
        suited = [worker for worker in self._idle if worker.card == task.card]
        worker = self._busy[ticket] = suited[-1] if suited else Worker(task.card)
        self._idle = [other for other in self._idle if other is not worker]
        worker.begin(Parcel.of(task))

    def collect(self) -> list[tuple[int, Outcome, str | None]]:
        ended: list[tuple[int, Outcome, str | None]] = []
        while not ended:
            busy = self._busy.values()
            try:
                wait([worker.channel for worker in busy], min(map(Worker.patience, busy)))
            except KeyboardInterrupt:
                if not self._takes_best_so_far or not all(map(Worker.ask_to_stop, busy)):
                    raise
                log.warning("interrupted: this is the best solution so far")
            for ticket, worker in list(self._busy.items()):
                if self._takes_best_so_far and not worker.patience() and worker.ask_to_stop():
                    log.warning("the time is up: this is the best solution so far")
                if (outcome := worker.outcome()) is not None:
                    self._idle.append(self._busy.pop(ticket))
                    ended.append((ticket, outcome, None))
        return ended

    def close(self) -> None:
        for worker in (*self._idle, *self._busy.values()):
            worker.stop()


@cache
def _note_once(note: str) -> None:
    log.info(note)


def _cause_of_death(status: int) -> str:
    number = -status if status < 0 else status - 128  # The guardian's own signal, or the worker's.
    if number not in set(signal.Signals):
        return f"the solver ended its process with exit status {status}"
    cause = signal.Signals(number)
    hint = ", most likely for running out of memory" if cause is signal.SIGKILL else ""
    return f"the solver's process was ended by {cause.name}{hint}"
