"""Two rows by two panels in seven products for eight: Winograd's form of Strassen's method.

A row's rounding then depends on the row that it is paired with, so this is for training only.
"""

import numpy as np
from numpy.typing import ArrayLike

from routebench.common.arrays import Singles
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.vectors import load, splat, store
from routebench.neural.architecture import WIDTH
from routebench.neural.compiled.numerics import ZERO, on_a_line
from routebench.neural.compiled.packing import DEEPEST, HALF, PAIRED, PANEL, WORD, Packed, pack
from routebench.neural.compiled.products import ROWS, TILE, Target, fetch, put, six_sums

# The scratch has a tile's seven operands, by group of six pairs, and then one group's products.
_OPERAND, _TERM, _PRODUCT = ROWS * HALF, HALF * PANEL, ROWS * PANEL
_PRODUCTS = 7 * TILE // 2 * HALF


def pack_pairs(matrix: np.ndarray, bias: ArrayLike = 0.0) -> Packed:
    """A narrow matrix stays plain."""
    plain = pack(matrix, bias)
    if matrix.shape[0] % WIDTH or matrix.shape[1] % WORD:
        return plain
    return Packed(_seven_terms(plain.panels), plain.bias, PAIRED)


@kernel
def _seven_terms(panels: Singles) -> Singles:
    """For each WIDTH inputs and each two panels, the combinations of their quarters."""
    count, depth, _ = panels.shape
    terms = on_a_line(panels.size // 4 * 7).reshape(-1, 7 * HALF, PANEL)
    for block in range(len(terms)):
        column, pair = divmod(block, count // 2)
        for k in range(0, _TERM, PANEL):
            left = (2 * pair * depth + column * WIDTH) * PANEL + k
            right = left + depth * PANEL
            a, b = load(panels, left, PANEL), load(panels, right, PANEL)
            c, d = load(panels, left + _TERM, PANEL), load(panels, right + _TERM, PANEL)
            for place, term in enumerate((a, d - b + a, d - b, c - (d - b + a), c, b - a, d)):
                store(terms, (7 * block + place) * _TERM + k, term)
    return terms


@kernel
def product_scratch() -> Singles:
    return on_a_line(max(_PRODUCTS + 7 * _PRODUCT, TILE * DEEPEST // 2))


@subroutine
def multiply_pairs(
    inputs: Singles, packed: Packed, first: int, target: Target, scratch: Singles
) -> None:
    bias = packed.bias[first:]
    for column in range(0, inputs.shape[1], WIDTH):
        if first == 0:
            _combine(inputs, column, scratch)
        for left in range(0, target.outputs.shape[1], 2 * PANEL):
            block = (column // WIDTH * len(packed.bias) + first + left) // (2 * PANEL)
            _multiply(len(inputs), packed.panels[block], bias[left:], left, target, scratch)
        # Further inputs add to the outputs, which have their bias.
        bias, target = bias[:0], Target(target.outputs, target.floor, target.outputs, inputs[:0])


@subroutine
def _combine(inputs: Singles, column: int, scratch: Singles) -> None:
    for pair in range((len(inputs) + 1) // 2):
        one = 2 * pair * inputs.shape[1] + column
        other = min(2 * pair + 1, len(inputs) - 1) * inputs.shape[1] + column
        for k in range(0, HALF, PANEL):
            a, b = load(inputs, one + k, PANEL), load(inputs, one + HALF + k, PANEL)
            c, d = load(inputs, other + k, PANEL), load(inputs, other + HALF + k, PANEL)
            at = pair // ROWS * 7 * _OPERAND + pair % ROWS * HALF + k
            operands = a, c + d - a, a - c, d, b, c + d, b - (c + d - a)
            for place in range(7):
                store(scratch, at + place * _OPERAND, operands[place])


@subroutine
def _multiply(
    rows: int, terms: Singles, bias: Singles, left: int, target: Target, scratch: Singles
) -> None:
    width, zero = target.outputs.shape[1], splat(ZERO, PANEL)
    for row in range(0, rows, 2 * ROWS):
        for k in range(7):
            fetch(target.soon, left * rows + (row + 2 * k) * 2 * PANEL, 4 * PANEL)
            for ahead in range(row + 2 * k, row + 2 * k + 2):
                fetch(target.outputs, ahead * width + left, 2 * PANEL)
                fetch(target.base, ahead * width + left, 2 * PANEL)
            walk = (row // 2 * 7 + k * ROWS) * HALF, HALF, 1, ROWS
            sums = six_sums(zero, scratch, walk, terms, k * _TERM, HALF)
            for pair in range(ROWS):
                store(scratch, _PRODUCTS + k * _PRODUCT + pair * PANEL, sums[pair])
        for pair in range(min(ROWS, (rows - row + 1) // 2)):
            at, both = (row + 2 * pair) * width + left, row + 2 * pair + 1 < rows
            _put_pair(scratch[_PRODUCTS + pair * PANEL :], bias, target, at, both)


@helper
def _put_pair(products: Singles, bias: Singles, target: Target, at: int, both: bool) -> None:
    first, sixth = load(products, 0, PANEL), load(products, 5 * _PRODUCT, PANEL)
    if len(bias):
        first += load(bias, 0, PANEL)
        sixth += load(bias, PANEL, PANEL) - load(bias, 0, PANEL)
    two = first + load(products, _PRODUCT, PANEL)
    put(target, at, first + load(products, 4 * _PRODUCT, PANEL))
    put(target, at + PANEL, two + sixth + load(products, 6 * _PRODUCT, PANEL))
    if both:
        three, below = two + load(products, 2 * _PRODUCT, PANEL), at + target.outputs.shape[1]
        put(target, below, three + load(products, 3 * _PRODUCT, PANEL))
        put(target, below + PANEL, three + sixth)
