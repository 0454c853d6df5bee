"""A request to a running search to stop, and return the best that it has."""

import mmap

import numpy as np
from numpy.typing import NDArray

_flags = [np.zeros(1, np.uint8)]


def stop_flag() -> NDArray[np.uint8]:
    """Its one number becomes 1. It is an array so that compiled code can read it."""
    return _flags[-1]


def watch(file: int) -> None:
    """Take the first byte of an open file, which another process may set, for the flag."""
    _flags.append(np.frombuffer(mmap.mmap(file, 1), np.uint8))
