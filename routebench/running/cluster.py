"""Running tasks on a Dask cluster. Each Dask thread supervises a worker process of its own."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any

from routebench import __version__
from routebench.common.errors import InputError, Skip
from routebench.running.gpus import Card, find_cards, usable_cards
from routebench.running.machine import hardware
from routebench.running.supervision import Parcel, Worker
from routebench.running.task import Outcome, Task

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2

_local = threading.local()
# By the card's UUID. Whichever Dask thread gets its task, a card keeps its process.
_card_workers: dict[str, Worker] = {}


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
        self._address = address
        self._most, self._news = workers, threading.Event()
        self._flights: dict[int, tuple[Any, Parcel]] = {}
        if not self._client.nthreads():
            log.info(f"waiting for workers to join {address}")
            self._client.wait_for_workers(1)
        self._recount()

    def cards(self, device: str, fast_on_cpu: bool) -> list[Card]:
        """Each once, though several workers on a machine may see it."""
        with self._connected():
            futures = {
                host: self._client.submit(_cards, device, fast_on_cpu, workers=host, pure=False)
                for host in self._client.nthreads()
            }
            answers = {host: future.result() for host, future in futures.items()}
        found = {c.uuid: c._replace(host=host) for host, (own, _) in answers.items() for c in own}
        if not found and device.startswith("cuda"):
            raise InputError(f"on the cluster's workers, {max(why for _, why in answers.values())}")
        return list(found.values())

    def submit(self, ticket: int, task: Task) -> None:
        parcel = Parcel.of(task)
        with self._connected():
            self._send(ticket, parcel)

    def collect(self) -> list[tuple[int, Outcome, str | None]]:
        with self._connected():
            return self._collect()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        from distributed.client import ClosedClientError

        try:
            yield
        except (OSError, CancelledError, ClosedClientError) as error:
            raise InputError(
                f"the Dask scheduler at {self._address} was lost; the results so far are stored, "
                "and the same command goes on from there"
            ) from error

    def _collect(self) -> list[tuple[int, Outcome, str | None]]:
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
        # If a card's worker has left, another one has to say so.
        where = {"workers": parcel.card.host, "allow_other_workers": True} if parcel.card else {}
        future = self._client.submit(_supervise, parcel, __version__, pure=False, **where)
        future.add_done_callback(lambda _: self._news.set())
        self._flights[ticket] = future, parcel

    def _recount(self) -> None:
        """Workers come and go."""
        available = max(1, sum(self._client.nthreads().values()))
        self.cores = min(available, self._most or available)


def _cards(device: str, fast_on_cpu: bool) -> tuple[list[Card], str]:
    """A worker's own, or why it has none. Others may have some."""
    try:
        return usable_cards(device, fast_on_cpu), ""
    except InputError as error:
        return [], str(error)


def _supervise(parcel: Parcel, version: str) -> tuple[Outcome, str]:
    if version != __version__:
        return Skip(f"a cluster worker has routebench {__version__}, not {version}"), ""
    if parcel.card:
        own = [card for card in find_cards() if card.uuid == parcel.card.uuid]
        if not own:
            return Skip(f"the worker with the {parcel.card.name} has left; run again"), ""
        worker = _card_workers.setdefault(own[0].uuid, Worker(own[0]))
    else:
        worker = vars(_local).setdefault("worker", Worker())
    worker.begin(parcel)
    while (outcome := worker.outcome()) is None:
        wait([worker.channel], worker.patience())
    return outcome, hardware()
