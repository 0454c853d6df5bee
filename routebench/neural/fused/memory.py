"""Large arrays that are used again from step to step.

Fresh ones come from the system, which clears every page of them first.
"""

import math
import weakref
from collections import defaultdict

import numpy as np

from routebench.common.arrays import Singles

_idle: defaultdict[int, list[Singles]] = defaultdict(list)


def _new(size: int) -> Singles:
    """NumPy asks for huge pages, and numba does not."""
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :]


def borrow(*shape: int) -> Singles:
    """Its memory comes back when its last view is gone."""
    size = math.prod(shape)
    room = 1 << size.bit_length()
    block = _idle[room].pop() if _idle[room] else _new(room)
    # Views of a slice would hold on to the block, and not to the slice.
    array = np.asarray(block[:size].data)
    weakref.finalize(array, _idle[room].append, block)
    return array.reshape(shape)
