"""Carrying out a plan: results go to the store as they arrive."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from routebench.common.errors import InputError
from routebench.common.files import remove_abandoned_drafts
from routebench.running.machine import usable_cores
from routebench.running.plan import Job
from routebench.running.progress import Progress
from routebench.running.schedule import execute
from routebench.running.supervision import LocalPool, Pool
from routebench.store import Store

log = logging.getLogger(__name__)

MAX_WORKERS = 1024


def open_pool(workers: int | None = None, scheduler: str | None = None) -> Pool:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers must be from 1 to {MAX_WORKERS}, not {workers}")
    if scheduler is None:
        return LocalPool(workers or usable_cores())
    from routebench.running.cluster import ClusterPool

    return ClusterPool(scheduler, workers)


def run_jobs(jobs: Sequence[Job], store: Store, pool: Pool, timeout: float | None = None) -> None:
    if stored := sum(len(job.dataset) - len(job.pending) for job in jobs):
        log.info(f"{stored:,} results are in {store.folder} already")
    for job in jobs:
        _refresh_known(job, store)
    for key in {job.header.key for job in jobs}:
        remove_abandoned_drafts(store.folder / key)
    with closing(pool), Progress(jobs) as progress:
        for _, results in execute(jobs, pool, timeout):
            store.add(results)
            if progress.advance(results):
                store.compact(results.header)


def _refresh_known(job: Job, store: Store) -> None:
    """Bring stored results up to date with a solution file that has come or changed since."""
    dataset = job.dataset
    if dataset.known is None or len(job.pending) == len(dataset):
        return
    stored = store.get(job.header)
    stored = stored.where(np.isin(stored["digest"], dataset.digests))
    order = np.argsort(dataset.digests)
    known = dataset.known[order[np.searchsorted(dataset.digests, stored["digest"], sorter=order)]]
    if not np.array_equal(known, stored["known"], equal_nan=True):
        store.add(stored.changed(known=known, finished=np.full(len(known), time.time())))
