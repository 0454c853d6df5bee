"""Kernels on as many threads as torch has."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise, starmap

import numpy as np
import torch

_MOST_THREADS = 1024
_lent = ContextVar("lent", default=0)


@contextmanager
def kernel_threads() -> Iterator[None]:
    """Leave torch one thread. Its others would spin after each operation, in the kernels' way."""
    token = _lent.set(torch.get_num_threads())
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(_lent.get())
        _lent.reset(token)


def map_slices[Result](work: Callable[[slice], Result], count: int) -> list[Result]:
    """Call `work` on a slice of the rows for each thread."""
    threads = min(max(torch.get_num_threads(), _lent.get()), count)
    first, *others = starmap(slice, pairwise(count * k // threads for k in range(threads + 1)))
    results = _pool(os.getpid()).map(work, others)
    return [work(first), *results]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads. They start only when they are needed."""
    return ThreadPoolExecutor(_MOST_THREADS)


def in_threads(work: Callable[[slice], Sequence[np.ndarray]], count: int) -> list[np.ndarray]:
    """Like `map_slices`, with the slices' arrays joined."""
    return [np.concatenate(arrays) for arrays in zip(*map_slices(work, count), strict=True)]
