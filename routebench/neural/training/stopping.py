"""Ctrl-C and SIGTERM, put off until what has been learned can be saved."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


@contextmanager
def signals_put_off() -> Iterator[list[int]]:
    """The list gets the first signal, which takes its course at the end. A second does at once."""
    may_listen = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    heard = {n: h for n, h in usual.items() if may_listen and h not in (None, signal.SIG_IGN)}
    waiting: list[int] = []

    def restore() -> None:
        for number, handler in heard.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        waiting.append(number)
        restore()
        log.info("stopping after this step, or at once if asked again")

    for number in heard:
        signal.signal(number, note)
    try:
        yield waiting
    finally:
        restore()
    if waiting:
        signal.raise_signal(waiting[0])
