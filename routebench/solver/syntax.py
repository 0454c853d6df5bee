"""The text of a SPEC: `NAME=solver:key=value,key=value`. Reading it loads no solver."""

import re
from itertools import product
from pathlib import Path

from routebench.common.errors import InputError

IN_A_FILE = re.compile(
    r"""(?P<quote>['"])?(?P<path>(?(quote).+|[^:]+)\.py)(?(quote)(?P=quote))"""
    r"(:(?P<name>\w+))?(:(?P<settings>.*))?"
)

# A comma starts a new setting only before `key=` and outside quotes, so that a path may hold one.
_SETTING = re.compile(
    r"""\s*([^=,]*?)\s*=\s*(?:'([^']*)'|"([^"]*)"|(.*?))\s*(?:,(?=\s*[\w-]+\s*=)|,*$)""", re.DOTALL
)
_NAMED = re.compile(r"((?:[^:=(]|\([^)]*\))+)=(.+)", re.DOTALL)
_NUMBERS = re.compile(r"[\d.e+-]+n?(\s*/\s*[\d.e+-]+n?)+")


def split_name(text: str) -> tuple[str, str]:
    """The row's name, which is empty if there is none, and the SPEC."""
    named, file = _NAMED.fullmatch(text.strip()), IN_A_FILE.fullmatch(text.strip())
    if not named or (file and (file["quote"] or Path(file["path"]).expanduser().is_file())):
        return "", text
    return named[1].strip(), named[2].strip()


def split_settings(name: str, settings: str) -> list[tuple[str, str]]:
    pairs, at = [], 0
    while settings[at:].strip(", "):
        found = _SETTING.match(settings, at)
        if not found or not found[1] or not (value := found[2] or found[3] or found[4]):
            raise InputError(f"'{settings[at:]}' after '{name}:' is not of the form key=value")
        pairs.append((found[1], value))
        at = found.end()
    return pairs


def quoted(value: str) -> str:
    """So that `split_settings` gives it back."""
    if not re.search(r",\s*[\w-]+\s*=|,$", value):
        return value
    return f'"{value}"' if "'" in value else f"'{value}'"


def solver_and_settings(text: str) -> tuple[str, list[tuple[str, str]]]:
    text = text.strip()
    if file := IN_A_FILE.fullmatch(text):
        settings = file["settings"] or ""
        solver = text.removesuffix(settings).removesuffix(":")
    else:
        solver, _, settings = text.partition(":")
    return solver.strip(), split_settings(solver, settings)


def joined(solver: str, settings: list[tuple[str, str]]) -> str:
    pairs = ",".join(f"{key}={quoted(value)}" for key, value in settings)
    return f"{solver}:{pairs}" if pairs else solver


def rows_of(text: str) -> list[tuple[str, list[tuple[str, str]]]]:
    """A SPEC for each combination of the numbers that it lists, with what tells it from the others.

    Seeds tell none apart, since they share a row.
    """
    solver, settings = solver_and_settings(text)
    choices = [
        [(key, part.strip()) for part in value.split("/")]
        if _NUMBERS.fullmatch(value) or key == "execute"
        else [(key, value)]
        for key, value in settings
    ]
    varying = {own[0][0] for own in choices if len(own) > 1} - {"seed"}
    return [
        (joined(solver, list(pairs)), [pair for pair in pairs if pair[0] in varying])
        for pairs in product(*choices)
    ]
