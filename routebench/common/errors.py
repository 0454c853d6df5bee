"""The failures that a person is told about in one line."""

import traceback
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """Bad usage or input. The message names the cause."""


class Skip(Exception):
    """A solver cannot run here, or not on these instances. The message says why, and the fix."""


class NoSolution(Exception):
    """A solver ended normally without finding a solution."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the likeliest intention."""
    names = sorted(choices)
    if close := get_close_matches(name.lower(), names, n=1) or get_close_matches(name, names, n=1):
        return InputError(f"unknown {kind} '{name}'; did you mean '{close[0]}'?")
    return InputError(f"unknown {kind} '{name}'; choose from: {', '.join(names) or '(none)'}")


def refuse_broken(rules: Mapping[str, object]) -> None:
    """`rules` has each rule's text, and whether it is broken."""
    for rule, is_broken in rules.items():
        if is_broken:
            raise InputError(rule)


def describe(error: BaseException) -> str:
    """One line that says what went wrong, and where if it was unforeseen."""
    if isinstance(error, NoSolution | InputError):
        return str(error)
    what = " ".join(f"{type(error).__name__}: {error}".split())[:500]
    if isinstance(error, SyntaxError):
        return what
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{what} ({Path(place.filename).name}, line {place.lineno})"
