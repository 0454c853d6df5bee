"""Ctrl-C and SIGTERM, deferred until what has been learned can be saved."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """The list gets the signals, and the first is raised again at the end.

    A second Ctrl-C does so at once. Not so SIGTERM, which a scheduler and torchrun both send.
    """
    may_listen = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    # A program's own handlers stay as they are.
    heard = [
        n for n in usual if may_listen and usual[n] in (signal.SIG_DFL, signal.default_int_handler)
    ]
    waiting: list[int] = []

    def note(number: int, _: object) -> None:
        waiting.append(number)
        if number == signal.SIGINT:
            signal.signal(number, usual[signal.SIGINT])
        log.info("stopping after this step; Ctrl-C twice stops at once")

    for number in heard:
        signal.signal(number, note)
    try:
        yield waiting
    finally:
        for number in heard:
            signal.signal(number, usual[number])
    if waiting:
        signal.raise_signal(waiting[0])
