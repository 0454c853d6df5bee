"""The arithmetic that the encoder and the decoder share."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from routebench.common.arrays import Singles
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.vectors import Vec, lane_max, power_of_two

LOG2_E = float(np.log2(np.e))
ZERO, ONE, LOWEST = np.float32(0), np.float32(1), np.float32(-3e38)
# Beside a largest term of 1, 2**-60 is nothing in float32, yet far from the slow subnormals.
NEGLIGIBLE = np.float32(-60)

_ROUNDER = np.float32(1.5 * 2**23)
_SERIES = Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5]).convert(kind=Polynomial)
_C0, _C1, _C2, _C3, _C4, _C5 = _SERIES.coef.astype(np.float32)


@helper
def exp2(x: Vec) -> Vec:
    """2**x for x up to 126, to about 2e-7 of its value."""
    x = lane_max(x, NEGLIGIBLE)
    shifted = x + _ROUNDER
    f = x - (shifted - _ROUNDER)
    return (((((f * _C5 + _C4) * f + _C3) * f + _C2) * f + _C1) * f + _C0) * power_of_two(shifted)


@kernel
def aligned_empty(size: int) -> Singles:
    """Room that starts on a cache line."""
    room = np.empty(size + 16, np.float32)
    start = (-np.int64(room.ctypes.data) & 63) // 4
    return room[start : start + size]


@kernel
def aligned_zeros(size: int) -> Singles:
    zeros = aligned_empty(size)
    zeros[:] = 0
    return zeros


def empty_array(*shape: int) -> Singles:
    return aligned_empty(math.prod(shape)).reshape(shape)
