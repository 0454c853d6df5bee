"""Large arrays that are used again from step to step.

Fresh ones come from the system, which clears every page of them first.
"""

import math
import weakref
from collections import defaultdict

import numpy as np

from routebench.arrays import Singles
from routebench.neural.compiled.numerics import unset

_idle: defaultdict[int, list[Singles]] = defaultdict(list)


def borrow(*shape: int) -> Singles:
    """Its memory comes back when its last view is gone."""
    size = math.prod(shape)
    room = 1 << size.bit_length()
    block = _idle[room].pop() if _idle[room] else unset(room)
    # Views of a slice would hold on to the block, and not to the slice.
    array = np.asarray(block[:size].data)
    weakref.finalize(array, _idle[room].append, block)
    return array.reshape(shape)
