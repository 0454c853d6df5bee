"""Kernels on as many threads as torch has."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch

Result = TypeVar("Result")


def share_out(work: Callable[[slice], Result], count: int) -> list[Result]:
    """Call `work` on a slice of the rows for each thread."""
    edges = np.linspace(0, count, min(torch.get_num_threads(), count) + 1).astype(int)
    first, *others = (slice(*ends) for ends in pairwise(edges))
    with ThreadPoolExecutor(len(others) or 1) as threads:
        results = threads.map(work, others)
        return [work(first), *results]


def in_threads(work: Callable[[slice], Sequence[np.ndarray]], count: int) -> list[np.ndarray]:
    """Like `share_out`, with the slices' arrays joined."""
    return [np.concatenate(arrays) for arrays in zip(*share_out(work, count), strict=True)]
