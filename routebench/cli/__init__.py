"""The command line: thin commands over the Python API, which each imports only when it runs."""

import atexit
import gc
import os
import sys
from collections import Counter
from typing import Any

import click

from routebench import __version__
from routebench.cli import experiments, files, inventory, reading, references, running, training
from routebench.cli.output import show_notes
from routebench.common.errors import InputError, Skip


class _Commands(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            _warn_of_repeats(command, ctx, rest)
        return name, command, rest


def _warn_of_repeats(command: click.Command, parent: click.Context, words: list[str]) -> None:
    """click keeps the last of an option's values, and drops the others without a word."""
    context = click.Context(command, parent, resilient_parsing=True)
    given = command.make_parser(context).parse_args(list(words))[2]
    for option, count in Counter(given).items():
        if (
            count > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            click.echo(f"{option.opts[-1]} is given {count} times; only the last counts", err=True)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="routebench")
def commands() -> None:
    """Compare learned and classical solvers for routing problems.

    Start with: routebench run --problem cvrp --n 100
    """
    show_notes()


for module in (running, reading, experiments, files, inventory, references, training):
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
