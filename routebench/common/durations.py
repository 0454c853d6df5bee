"""Seconds, written for people."""

from math import isnan

_UNITS = (("d", 86400, 2), ("h", 3600, 1), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1))


def duration(seconds: float) -> str:
    """Two or three digits, in the largest unit that suits."""
    if isnan(seconds):
        return "-"
    unit, size = next(((u, s) for u, s, least in _UNITS if seconds >= s * least), ("µs", 1e-6))
    value = seconds / size
    return f"{value:.{int(value < 9.95)}f} {unit}"
