"""Telling the person who waits how far a run is."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from routebench.common.status import Status
from routebench.common.wording import duration
from routebench.running.job import Job
from routebench.store import Results

if TYPE_CHECKING:
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

log = logging.getLogger(__name__)


@dataclass
class _Tally:
    left: int = 0
    done: int = 0
    wall: float = 0.0
    setup: float = 0.0
    failures: Counter[Status] = field(default_factory=Counter)
    example: str = ""
    bar: "TaskID | None" = None


class Progress:
    """A bar for each solver at work, on a terminal, and a line for each that has finished."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._tallies = {job.title: _Tally() for job in jobs}
        for job in jobs:
            self._tallies[job.title].left += len(job.pending)
        self._bars = _bars() if _is_watched() else None

    def __enter__(self) -> Self:
        if self._bars:
            self._bars.start()
            self._show_next()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars:
            self._bars.stop()

    def advance(self, job: Job, results: Results) -> bool:
        """Count these results. Return whether they were the last of their solver and set."""
        key = job.title
        tally = self._tallies[key]
        tally.left, tally.done = tally.left - len(results), tally.done + len(results)
        tally.wall += results["wall_seconds"].sum()
        tally.setup += results["setup_seconds"].sum()
        if len(failed := results.where(~results.good)):
            tally.failures.update(map(Status, failed["status"].tolist()))
            name = failed["name"][0] or f"instance {failed['position'][0]}"
            tally.example = tally.example or f"{name}: {failed['message'][0]}"
        if not tally.left:
            self._conclude(key, tally)
        if self._bars:
            self._bars.update(self._bar(key), completed=tally.done, visible=tally.left > 0)
            if not tally.left:
                self._show_next()
        return not tally.left

    def was_cut_short(self) -> bool:
        return any(tally.done and tally.left for tally in self._tallies.values())

    def _show_next(self) -> None:
        if key := next((key for key, tally in self._tallies.items() if tally.left), None):
            self._bar(key)

    def _bar(self, key: str) -> "TaskID":
        assert self._bars
        tally = self._tallies[key]
        if tally.bar is None:
            tally.bar = self._bars.add_task(key, total=tally.left + tally.done)
        return tally.bar

    @staticmethod
    def _conclude(title: str, tally: _Tally) -> None:
        log.info(
            f"{title}: {tally.done:,} in {duration(tally.wall)} "
            f"(and {duration(tally.setup)} of set-up, not counted)"
        )
        if tally.failures:
            counts = ", ".join(f"{count:,} {status}" for status, count in tally.failures.items())
            log.warning(f"{title}: {counts}. {tally.example}")


@contextmanager
def steps_bar(total: int, *, shown: bool) -> Iterator[Callable[[int], None]]:
    """Give a function to call with the number of steps that are done."""
    if not (shown and _is_watched()):
        yield lambda _: None
        return
    with _bars() as bars:
        bar = bars.add_task("training", total=total)
        yield lambda done: bars.update(bar, completed=done)


def _is_watched() -> bool:
    return sys.stderr.isatty() and log.isEnabledFor(logging.INFO)


def _bars() -> "Bars":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=600,
    )
