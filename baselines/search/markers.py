"""Huge entries that stand for missing arcs, such as 999999999 or 2 ** 63 - 1."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from routebench.problems import Instances

_MOST_KINDS = 3
_ROWS_AT_ONCE = 256


def with_modest_markers[Kind: Instances](instance: Kind) -> Kind:
    """Beside such a number, a running sum of lengths loses all the others.

    A marker stays longer than any solution without one, so the best solution is the same.
    """
    if instance.matrix is None:
        return instance
    matrix = instance.matrix[0]
    blocks = np.split(matrix, range(_ROWS_AT_ONCE, len(matrix), _ROWS_AT_ONCE))
    largest = [matrix.max()]
    for _ in range(_MOST_KINDS):
        largest.append(max(block.max(initial=0, where=block < largest[-1]) for block in blocks))
    leaps = [value for value, below in pairwise(largest) if value > 8 * instance.nodes * below > 0]
    if not leaps:
        return instance
    modest = replace(instance, matrix=np.where(matrix < leaps[-1], matrix, np.inf)[None]).finite()
    size = modest.geometry.max()
    if size >= leaps[-1]:
        return instance
    # They keep their order, in case the lesser ones are real roads that cannot be avoided.
    for lesser, greater in pairwise(sorted(value for value in largest if value >= leaps[-1])):
        size *= min(greater / lesser, 2 * instance.nodes)
        modest.geometry[0][matrix == greater] = size
    return modest
