"""Matrices laid out for the products."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from routebench.common.arrays import Singles
from routebench.kernels.processor import WIDE_REGISTERS
from routebench.neural.architecture import WIDTH
from routebench.neural.compiled.arranging import Decoder
from routebench.neural.compiled.numerics import aligned, unset

# A matrix is stored as panels of so many outputs, each of which a product keeps in registers.
# A sparse product works on one row at a time, and so has room for a wider span of it.
PANEL, SPAN = (32, 128) if WIDE_REGISTERS else (16, 64)
HALF = WIDTH // 2
# A sparse product takes as many inputs at a time as a word has bits.
WORD = 64
# The most inputs that a product's scratch has room for in bfloat16.
DEEPEST = 4 * WIDTH
# Whether panels are those of `pack`, or those of the module pairs, rounded or halves.
PLAIN, PAIRED, ROUNDED, HALVED = range(4)


class Packed(NamedTuple):
    """By panel, input and output. Outputs are filled up with zeros to a whole panel."""

    panels: Singles
    bias: Singles
    form: int = PLAIN


Packer = Callable[..., Packed]


def pack(matrix: np.ndarray, bias: ArrayLike = 0.0, panel: int = PANEL) -> Packed:
    inputs, outputs = matrix.shape
    count = -(-outputs // panel)
    if outputs % panel:
        matrix = np.pad(matrix, ((0, 0), (0, -outputs % panel)))
    offsets = aligned(count * panel)
    offsets[:outputs] = bias
    return Packed(aligned_copy(matrix.reshape(inputs, count, panel).swapaxes(0, 1)), offsets)


def unpack(panels: Singles, outputs: int) -> Singles:
    return panels.swapaxes(0, 1).reshape(panels.shape[1], -1)[:, :outputs]


def pack_decoder(decoder: Decoder) -> Decoder:
    return Decoder._make([*map(aligned_copy, decoder[:-1]), decoder.shortcut])


def aligned_copy(values: ArrayLike) -> Singles:
    array = unset(*np.shape(values))
    array[...] = values
    return array
