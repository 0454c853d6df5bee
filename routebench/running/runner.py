"""Carrying out a plan: results go to the store as they arrive."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from routebench.common.errors import InputError
from routebench.common.files import remove_abandoned_drafts
from routebench.running.job import Job
from routebench.running.machine import usable_cores
from routebench.running.progress import Progress
from routebench.running.schedule import execute
from routebench.running.supervision import LocalPool, Pool
from routebench.store import Header, Store

log = logging.getLogger(__name__)

MAX_WORKERS = 1024


def open_pool(workers: int | None = None, scheduler: str | None = None) -> Pool:
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers must be from 1 to {MAX_WORKERS}, not {workers}")
    if scheduler is None:
        return LocalPool(workers or usable_cores())
    from routebench.running.cluster import ClusterPool

    return ClusterPool(scheduler, workers)


def run_jobs(
    jobs: Sequence[Job], store: Store, pool: Pool, timeout: float | None = None
) -> tuple[set[str], bool]:
    """Return the keys of the headers that results were stored under, and if any were left."""
    if stored := sum(len(job.dataset) - len(job.pending) for job in jobs):
        log.info(f"{stored:,} results are in {store.folder} already")
    for folder in {job.header.folder for job in jobs}:
        remove_abandoned_drafts(store.folder / folder)
    # By title and folder. A job's header grows as its solver opens more files.
    written: dict[str, dict[str, list[Header]]] = defaultdict(lambda: defaultdict(list))
    with Progress(jobs) as progress:
        for job, results in execute(jobs, pool, timeout):
            store.add(results)
            written[job.title][job.header.folder].append(results.header)
            if progress.advance(job, results):
                for headers in written[job.title].values():
                    store.compact(headers)
    keys = {h.key for folders in written.values() for each in folders.values() for h in each}
    return keys, progress.was_cut_short()
