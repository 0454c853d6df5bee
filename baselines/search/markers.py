"""Huge entries that stand for missing arcs, such as 999999999 or 2 ** 63 - 1."""

from dataclasses import replace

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
    matrix, marker = instance.matrix[0], np.inf
    blocks = np.split(matrix, range(_ROWS_AT_ONCE, len(matrix), _ROWS_AT_ONCE))
    value = matrix.max()
    for _ in range(_MOST_KINDS):
        below = max(block.max(initial=0, where=block < value) for block in blocks)
        marker, value = value if value > 8 * instance.nodes * below > 0 else marker, below
    if marker == np.inf:
        return instance
    modest = replace(instance, matrix=np.where(matrix < marker, matrix, np.inf)[None]).finite()
    return modest if modest.geometry.max() < marker else instance
