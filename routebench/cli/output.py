"""Results go to stdout or a file, and notes to stderr."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with _reader_may_leave(sys.stderr):  # Whatever stderr is now: the bar replaces it.
            print(record.getMessage(), file=sys.stderr, flush=True)


def show_notes() -> None:
    logger = logging.getLogger("routebench")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)


def deliver(text: str, output: Path | None = None) -> None:
    if output is None:
        with _reader_may_leave(sys.stdout):
            click.echo(text, nl=False)
    else:
        from routebench.common.files import write_text

        write_text(output, text)


@contextmanager
def _reader_may_leave(stream: TextIO) -> Iterator[None]:
    """A closed pipe, as after `| head`, neither stops the work nor changes the exit status."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
