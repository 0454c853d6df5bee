"""Kernels on as many threads as torch has."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
import torch

Result = TypeVar("Result")
_MOST_THREADS = 1024


def share_out(work: Callable[[slice], Result], count: int) -> list[Result]:
    """Call `work` on a slice of the rows for each thread."""
    threads = min(torch.get_num_threads(), count)
    first, *others = (
        slice(count * k // threads, count * (k + 1) // threads) for k in range(threads)
    )
    results = _pool(os.getpid()).map(work, others)
    return [work(first), *results]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads. They start only when they are needed."""
    return ThreadPoolExecutor(_MOST_THREADS)


def in_threads(work: Callable[[slice], Sequence[np.ndarray]], count: int) -> list[np.ndarray]:
    """Like `share_out`, with the slices' arrays joined."""
    return [np.concatenate(arrays) for arrays in zip(*share_out(work, count), strict=True)]
