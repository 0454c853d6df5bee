"""Dense matrix products (GEMM).

Unlike a BLAS, `gemm` adds up each row's terms in the same order whatever else is in the batch,
so an instance's solution never depends on its neighbours. It also takes the bias, the residual and
the ReLU in the same pass.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Ints, Singles
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.panels import PANEL, Packed
from routebench.kernels.vectors import Vec, add_product, lane_max, load, prefetch, read, store

ROWS = 6
# The rows whose activations stay in the second-level cache while a matrix passes over them.
TILE = 20 * ROWS
_LINE = 16


class Target(NamedTuple):
    """outputs = max(product, floor), or if `base` has rows, base + the product.

    Meanwhile `upcoming` is fetched from memory, up to the size of the outputs.
    """

    outputs: Singles
    floor: np.float32
    base: Singles
    upcoming: Singles


@subroutine
def gemm(inputs: Singles | Ints, packed: Packed, first: int, target: Target) -> None:
    """By as many of the matrix's columns from `first` on as fit the outputs."""
    rows, depth, width = len(inputs), packed.panels.shape[1], target.outputs.shape[1]
    down, along = inputs.strides[0] // 4, inputs.strides[1] // 4
    for left in range(0, width, PANEL):
        bias, start = load(packed.bias, first + left, PANEL), (first + left) * depth
        for row in range(0, rows, ROWS):
            fetch(target.upcoming, left * rows + row * PANEL, ROWS * PANEL)
            strides = row * down, down, along, rows - row - 1
            sums = _six_rows(bias, inputs, strides, packed.panels, start, depth)
            for k in range(ROWS):
                if row + k < rows:
                    _put(target, (row + k) * width + left, sums[k])


@helper
def _six_rows(
    bias: Vec, inputs: np.ndarray, strides: tuple[int, ...], panels: Singles, start: int, depth: int
) -> tuple[Vec, ...]:
    """`strides` is the first input, the steps down and along, and the last row there is."""
    first, down, along, last = strides
    a = b = c = d = e = f = bias
    for k in range(depth):
        weights, at = load(panels, start + k * PANEL, PANEL), first + k * along
        a = add_product(a, weights, read(inputs, at))
        b = add_product(b, weights, read(inputs, at + min(1, last) * down))
        c = add_product(c, weights, read(inputs, at + min(2, last) * down))
        d = add_product(d, weights, read(inputs, at + min(3, last) * down))
        e = add_product(e, weights, read(inputs, at + min(4, last) * down))
        f = add_product(f, weights, read(inputs, at + min(5, last) * down))
    return a, b, c, d, e, f


@helper
def _put(target: Target, at: int, sums: Vec) -> None:
    outputs, floor, base, _ = target
    store(outputs, at, sums + load(base, at, PANEL) if len(base) else lane_max(sums, floor))


@helper
def fetch(array: Singles, at: int, size: int) -> None:
    if at < array.size:
        for line in range(0, size, _LINE):
            prefetch(array, at + line)
