"""Running tasks on a Dask cluster. Each Dask thread supervises a worker process of its own."""

import logging
import threading
from multiprocessing.connection import wait
from typing import Any

from routebench import __version__
from routebench.common.errors import InputError, Skip
from routebench.running.machine import hardware
from routebench.running.supervision import Parcel, Worker
from routebench.running.task import Outcome, Task

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2

_local = threading.local()


class ClusterPool:
    threads = 1

    def __init__(self, address: str, workers: int | None) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError('--scheduler needs Dask: pip install ".[cluster]"') from error
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}") from error
        self._most, self._news = workers, threading.Event()
        self._flights: dict[int, tuple[Any, Parcel]] = {}
        if not self._client.nthreads():
            log.info(f"waiting for workers to join {address}")
            self._client.wait_for_workers(1)
        self._recount()

    def submit(self, ticket: int, task: Task) -> None:
        self._send(ticket, Parcel.of(task))

    def collect(self) -> list[tuple[int, Outcome, str | None]]:
        from distributed import KilledWorker

        self._news.wait(_RECOUNT_SECONDS)
        self._news.clear()
        ended: list[tuple[int, Outcome, str | None]] = []
        for ticket, (future, parcel) in list(self._flights.items()):
            if future.done():
                try:
                    outcome, where = future.result()
                    ended.append((ticket, outcome, where))
                    del self._flights[ticket]
                except KilledWorker:  # Solvers run apart from Dask's workers, so are not to blame.
                    self._send(ticket, parcel)
        self._recount()
        return ended

    def close(self) -> None:
        self._client.close()

    def _send(self, ticket: int, parcel: Parcel) -> None:
        future = self._client.submit(_supervise, parcel, __version__, pure=False)
        future.add_done_callback(lambda _: self._news.set())
        self._flights[ticket] = future, parcel

    def _recount(self) -> None:
        """Workers come and go."""
        available = max(1, sum(self._client.nthreads().values()))
        self.cores = min(available, self._most or available)


def _supervise(parcel: Parcel, version: str) -> tuple[Outcome, str]:
    if version != __version__:
        return Skip(f"a cluster worker has routebench {__version__}, not {version}"), ""
    if not hasattr(_local, "worker"):
        _local.worker = Worker()
    worker: Worker = _local.worker
    worker.begin(parcel)
    while (outcome := worker.outcome()) is None:
        wait([worker.channel], worker.patience())
    return outcome, hardware()
