"""Results go to stdout or a file, and notes to stderr."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

if TYPE_CHECKING:
    from routebench.reporting.table import Table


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


def deliver_table(table: "Table", form: str | None = None, output: Path | None = None) -> None:
    """In a terminal, or where COLUMNS is set, text fits that width."""
    is_bounded = output is None and (sys.stdout.isatty() or "COLUMNS" in os.environ)
    width = shutil.get_terminal_size().columns if is_bounded else None
    deliver(
        getattr(table, form)() if form else table.text(bold=output is None, width=width), output
    )
    for note in table.left_out if form == "csv" else ():
        logging.getLogger("routebench").info(note)


@contextmanager
def _reader_may_leave(stream: TextIO) -> Iterator[None]:
    """A closed pipe, as after `| head`, neither stops the work nor changes the exit status."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
