"""Results go to stdout or a file, and notes to stderr."""

import logging
import sys
from pathlib import Path

import click

from routebench.common.errors import InputError


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # Whatever stderr is now: the bar replaces it.


def show_notes() -> None:
    logger = logging.getLogger("routebench")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)


def deliver(text: str, output: Path | None = None) -> None:
    if output is None:
        click.echo(text, nl=False)
    else:
        from routebench.common.files import write_text

        write_text(output, text)


def require_writable(output: Path | None, *inputs: Path | None) -> None:
    """Find out before the work, not after it."""
    if output is None:
        return
    if not output.absolute().parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    if output.resolve() in {path.resolve() for path in inputs if path}:
        raise InputError(f"writing {output} would overwrite the input")
