"""The command line: thin commands over the Python API, which each imports only when it runs."""

import atexit
import gc
import os
import sys

import click

from routebench import __version__
from routebench.cli import files, inventory, reading, references, running, training
from routebench.cli.output import show_notes
from routebench.common.errors import InputError, Skip


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="routebench")
def commands() -> None:
    """Compare learned and classical solvers for routing problems.

    Start with: routebench run --problem cvrp --n 100
    """
    show_notes()


for module in (running, reading, files, inventory, references, training):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            commands.add_command(command)


def main() -> None:
    atexit.register(gc.freeze)  # Or the last collection would walk all of pandas, for nothing.
    try:
        sys.exit(commands(prog_name="routebench", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message())
    except (InputError, Skip) as error:
        _fail(str(error))
    except BrokenPipeError:  # The reader has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("there is not enough memory; lower --limit or --n")
    except click.Abort:
        click.echo(
            "Interrupted. What was finished is stored, and the same command resumes.", err=True
        )
        sys.exit(130)


def _fail(message: str) -> None:
    click.echo(f"Error: {' '.join(message.split())}", err=True)
    sys.exit(2)
