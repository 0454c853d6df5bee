"""Numbers and lists, written for people."""

from collections.abc import Iterable
from math import isnan
from typing import Any

_UNITS = (("d", 86400, 2), ("h", 3600, 1), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1))


def duration(seconds: float) -> str:
    """Two or three digits, in the largest unit that suits."""
    if isnan(seconds):
        return "-"
    unit, size = next(((u, s) for u, s, least in _UNITS if seconds >= s * least), ("µs", 1e-6))
    value = seconds / size
    return f"{value:.{int(value < 9.95)}f} {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    listed = list(dict.fromkeys(names))
    more = f" and {len(listed) - 3:,} more" if len(listed) > 3 else ""
    return ", ".join(listed[:3]) + more


def inert(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value
