"""Weight matrices, packed for `gemm`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from routebench.common.arrays import Singles
from routebench.kernels.numerics import aligned_zeros, empty_array
from routebench.kernels.processor import WIDE_REGISTERS

# A matrix is stored as panels of so many outputs, each of which a product keeps in registers.
# A sparse product works on one row at a time, and so has room for a wider span of it.
PANEL, SPAN = (32, 128) if WIDE_REGISTERS else (16, 64)
# A sparse product takes as many inputs at a time as a word has bits.
WORD = 64


class Packed(NamedTuple):
    """By panel, input and output. Outputs are filled up with zeros to a whole panel."""

    panels: Singles
    bias: Singles
    bf16: bool = False


Packer = Callable[..., Packed]


def pack(matrix: np.ndarray, bias: ArrayLike = 0.0, panel: int = PANEL) -> Packed:
    inputs, outputs = matrix.shape
    count = -(-outputs // panel)
    if outputs % panel:
        matrix = np.pad(matrix, ((0, 0), (0, -outputs % panel)))
    offsets = aligned_zeros(count * panel)
    offsets[:outputs] = bias
    return Packed(aligned_copy(matrix.reshape(inputs, count, panel).swapaxes(0, 1)), offsets)


def unpack(panels: Singles, outputs: int) -> Singles:
    return panels.swapaxes(0, 1).reshape(panels.shape[1], -1)[:, :outputs]


def aligned_copy(values: ArrayLike) -> Singles:
    array = empty_array(*np.shape(values))
    array[...] = values
    return array
