"""The values of parameters and options, to and from text."""

import math
import re
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from routebench.common.errors import InputError, unknown

PAPER_WEIGHTS = re.compile(r"paper(\d*)(-dist)?")
SIZE_RANGE = re.compile(r"\s*(\d{1,6})\s*-\s*(\d{1,6})\s*")
PER_NODE = re.compile(r"(\d*\.?\d+(?:e-?\d{1,2})?)\s*\*?\s*n")


class PerNode(float):
    """Seconds for each customer, as in `time=0.24n`."""

    def at(self, n: int) -> float:
        return float(f"{self * n:.12g}")

    def __str__(self) -> str:
        return f"{written(float(self))}n"


def is_weights_name(text: str) -> bool:
    """Any other value of `weights` is a path."""
    return text == "bundled" or bool(PAPER_WEIGHTS.fullmatch(text))


def typed(key: str, value: Any, hint: Any) -> Any:
    """A keyword's value, which may be NumPy's, as the plain type that a SPEC would give."""
    if value is None and NoneType in get_args(hint):
        return None
    if hint is bool and value in (0, 1):
        return bool(value)
    return str(value) if hint is str else _value(key, written(value), _without_none(hint))


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (UnionType, Union):
        return next(option for option in get_args(hint) if option is not NoneType)
    return hint


def parse_values(key: str, text: str, hint: Any) -> list[Any]:
    hint = _without_none(hint)
    if hint not in (bool, int, float) and get_origin(hint) is not Literal:
        # Free text, such as a path, in which a slash separates nothing.
        return [text]
    return [_value(key, part.strip(), hint) for part in text.split("/")]


def _value(key: str, text: str, hint: Any) -> Any:
    if hint is bool or get_origin(hint) is Literal:
        options = {written(option): option for option in get_args(hint) or (True, False)}
        if text.lower() not in options:
            raise unknown(f"value of {key}", text, options)
        return options[text.lower()]
    if key == "time" and (found := PER_NODE.fullmatch(text)):
        return PerNode(found[1])
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not abs(number) < 2**53 or (hint is int and not number.is_integer()):
        kind = "a whole number" if hint is int else "a number"
        raise InputError(f"{key} must be {kind}, not '{text}'")
    if key == "seed" and not 0 <= number < 2**31:
        raise InputError(f"seed must be from 0 to {2**31 - 1}, not {text}")
    return hint(number)


def written(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def parse_sizes(given: Sequence[str], usual: Sequence[int] = ()) -> list[int]:
    """Numbers, ranges like 100-200, or `all` for the usual ones."""
    sizes: list[int] = []
    for text in given:
        if (span := SIZE_RANGE.fullmatch(text)) and int(span[1]) <= int(span[2]):
            sizes += range(int(span[1]), int(span[2]) + 1)
        elif text == "all" or re.fullmatch(r"\s*[-+]?\d{1,18}\s*", text):
            sizes += usual if text == "all" else [int(text)]
        else:
            raise InputError(f"n takes a whole number, a range like 100-200, or all, not {text}")
    return list(dict.fromkeys(sizes))
