"""Matrices laid out for the products."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from routebench.arrays import Singles
from routebench.kernels.compiling import kernel
from routebench.kernels.vectors import WIDE_REGISTERS, load, store
from routebench.neural.architecture import WIDTH
from routebench.neural.compiled.arranging import Decoder
from routebench.neural.compiled.numerics import aligned

# A matrix is stored as panels of so many outputs, each of which a product keeps in registers.
# A sparse product works on one row at a time, and so has room for a wider span of it.
PANEL, SPAN = (32, 128) if WIDE_REGISTERS else (16, 64)
HALF = WIDTH // 2
# A sparse product takes as many inputs at a time as a word has bits.
WORD = 64


class Packed(NamedTuple):
    """By panel, input and output. Outputs are filled up with zeros to a whole panel."""

    panels: Singles
    bias: Singles
    paired: bool = False


def pack(matrix: np.ndarray, bias: ArrayLike = 0.0, panel: int = PANEL) -> Packed:
    inputs, outputs = matrix.shape
    count = -(-outputs // panel)
    if outputs % panel:
        matrix = np.pad(matrix, ((0, 0), (0, -outputs % panel)))
    offsets = aligned(count * panel)
    offsets[:outputs] = bias
    return Packed(aligned_copy(matrix.reshape(inputs, count, panel).swapaxes(0, 1)), offsets)


def pack_pairs(matrix: np.ndarray, bias: ArrayLike = 0.0) -> Packed:
    """For a faster product, in which a row's rounding depends on the row that it is paired with."""
    plain = pack(matrix, bias)
    if matrix.shape[0] % WIDTH or matrix.shape[1] % WORD:
        return plain
    return Packed(_seven_terms(plain.panels), plain.bias, paired=True)


@kernel
def _seven_terms(panels: Singles) -> Singles:
    """For each WIDTH inputs and each two panels, Winograd's combinations of their quarters."""
    count, depth, _ = panels.shape
    size = HALF * PANEL
    terms = aligned(panels.size // 4 * 7).reshape(-1, 7 * HALF, PANEL)
    for block in range(len(terms)):
        column, pair = divmod(block, count // 2)
        for k in range(0, size, PANEL):
            left, at = (2 * pair * depth + column * WIDTH) * PANEL + k, 7 * block * size + k
            right = left + depth * PANEL
            a, b = load(panels, left, PANEL), load(panels, right, PANEL)
            c, d = load(panels, left + size, PANEL), load(panels, right + size, PANEL)
            for place, term in enumerate((a, d - b + a, d - b, c - (d - b + a), c, b - a, d)):
                store(terms, at + place * size, term)
    return terms


def unpack(packed: Packed, outputs: int) -> tuple[Singles, Singles]:
    matrix = packed.panels.swapaxes(0, 1).reshape(packed.panels.shape[1], -1)
    return matrix[:, :outputs], packed.bias[:outputs]


def pack_decoder(decoder: Decoder) -> Decoder:
    return Decoder._make([*map(aligned_copy, decoder[:-1]), decoder.shortcut])


def aligned_copy(values: ArrayLike) -> Singles:
    array = aligned(np.size(values)).reshape(np.shape(values))
    array[...] = values
    return array
