"""Names for the array types that pass between modules."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int32]
Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]

# Kernels index with unsigned numbers where it pays: numba tests signed ones for being negative.
unsigned = cast(Callable[[Any], int], np.uint32)
wide_unsigned = cast(Callable[[Any], int], np.uint64)
# In a kernel, int() keeps a number's width, and each width would be compiled for.
wide = cast(Callable[[Any], int], np.int64)


def as_array(values: Any) -> NDArray[Any]:
    """Of anything that NumPy takes, or of a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    return np.asarray(values)
