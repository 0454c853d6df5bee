"""Matrix products, dense and sparse.

Unlike a BLAS, these add up each row's terms in the same order whatever else is in the batch, so an
instance's solution never depends on its neighbours. They also take the bias, the residual and the
ReLU in the same pass, and pass over the zeros that a ReLU leaves, which are half of all or more.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from routebench.arrays import Singles, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.vectors import (
    Vec,
    lane_max,
    lanes_above,
    load,
    prefetch,
    read,
    splat,
    store,
)
from routebench.neural.architecture import WIDTH
from routebench.neural.compiled.numerics import ZERO, aligned
from routebench.neural.compiled.packing import HALF, PANEL, SPAN, WORD, Packed

_ROWS, _LINE = 6, 16
# The rows whose activations stay in the second-level cache while a matrix passes over them.
TILE = 20 * _ROWS

# A panel of outputs for each of six rows, in registers.
Six = tuple[Vec, Vec, Vec, Vec, Vec, Vec]
# The first of six rows, the step between them, and a column.
Place = tuple[int, int, int]


@kernel
def product_scratch() -> Singles:
    return aligned(7 * (TILE // 2 * HALF + _ROWS * PANEL))


@subroutine
def multiply(
    inputs: Singles, packed: Packed, floor: np.float32, base: Singles, outputs: Singles
) -> None:
    """outputs = max(inputs @ matrix + bias, floor), or if `base` has rows, base + the product."""
    panels, (rows, depth) = packed.panels, (len(inputs), packed.panels.shape[1])
    down, along = inputs.strides[0] // 4, inputs.strides[1] // 4
    for panel in range(len(panels)):
        for row in range(0, rows, _ROWS):
            sums, walk = _each(load(packed.bias, panel * PANEL, PANEL)), (row * down, down, along)
            sums = _add(sums, inputs, walk, rows - row - 1, panels, panel * depth, depth)
            for k in range(_ROWS):
                if row + k < rows:
                    _put(
                        outputs,
                        (row + k) * outputs.shape[1] + panel * PANEL,
                        sums[k],
                        packed.bias[:0],
                        0,
                        floor,
                        base,
                    )


@subroutine
def product(
    inputs: Singles,
    packed: Packed,
    floor: np.float32,
    base: Singles,
    outputs: Singles,
    first: int,
    scratch: Singles,
) -> None:
    """`multiply` for a tile, and for as many of the matrix's columns from `first` on as fit.

    The columns must be taken in order from 0, with the same scratch.
    """
    start, count, bias = first // PANEL, outputs.shape[1] // PANEL, packed.bias[first:]
    if not packed.paired:
        multiply(
            inputs, Packed(packed.panels[start : start + count], bias, False), floor, base, outputs
        )
        return
    for column in range(0, inputs.shape[1], WIDTH):
        if first == 0:
            _combine_pairs(inputs, column, scratch)
        for panel in range(0, count, 2):
            terms = packed.panels[
                (column // WIDTH * len(packed.bias) // PANEL + start + panel) // 2
            ]
            left, before = panel * PANEL, outputs if column else base
            offsets = bias[left : 0 if column else len(bias)]
            _multiply_pairs(len(inputs), scratch, terms, offsets, floor, before, outputs, left)


@subroutine
def _combine_pairs(inputs: Singles, column: int, combined: Singles) -> None:
    for pair in range((len(inputs) + 1) // 2):
        one, other = (
            2 * pair * inputs.shape[1],
            min(2 * pair + 1, len(inputs) - 1) * inputs.shape[1],
        )
        for k in range(0, HALF, PANEL):
            a, b = (
                load(inputs, one + column + k, PANEL),
                load(inputs, one + column + HALF + k, PANEL),
            )
            c, d = (
                load(inputs, other + column + k, PANEL),
                load(inputs, other + column + HALF + k, PANEL),
            )
            at, size = (pair // _ROWS * 7 * _ROWS + pair % _ROWS) * HALF + k, _ROWS * HALF
            store(combined, at, a)
            store(combined, at + size, c + d - a)
            store(combined, at + 2 * size, a - c)
            store(combined, at + 3 * size, d)
            store(combined, at + 4 * size, b)
            store(combined, at + 5 * size, c + d)
            store(combined, at + 6 * size, b - (c + d - a))


@subroutine
def _multiply_pairs(
    rows: int,
    scratch: Singles,
    terms: Singles,
    bias: Singles,
    floor: np.float32,
    base: Singles,
    outputs: Singles,
    left: int,
) -> None:
    """Two rows by two panels in seven products for eight: Winograd's form of Strassen's method."""
    size, done = _ROWS * PANEL, len(scratch) - 7 * _ROWS * PANEL
    for row in range(0, rows, 2 * _ROWS):
        for k in range(7):
            _fetch(outputs, base, (row + 2 * k, 1, left))
            walk = (row // 2 * 7 + k * _ROWS) * HALF, HALF, 1
            sums = _add(_each(splat(ZERO, PANEL)), scratch, walk, _ROWS, terms, k * HALF, HALF)
            for pair in range(_ROWS):
                store(scratch, done + k * size + pair * PANEL, sums[pair])
        for pair in range(min(_ROWS, (rows - row + 1) // 2)):
            at, place = done + pair * PANEL, (row + 2 * pair) * outputs.shape[1] + left
            first, fifth = load(scratch, at, PANEL), load(scratch, at + 5 * size, PANEL)
            second = first + load(scratch, at + size, PANEL)
            third = second + load(scratch, at + 2 * size, PANEL)
            _put(outputs, place, first + load(scratch, at + 4 * size, PANEL), bias, 0, floor, base)
            _put(
                outputs,
                place + PANEL,
                second + fifth + load(scratch, at + 6 * size, PANEL),
                bias,
                PANEL,
                floor,
                base,
            )
            if row + 2 * pair + 1 < rows:
                place += outputs.shape[1]
                _put(
                    outputs,
                    place,
                    third + load(scratch, at + 3 * size, PANEL),
                    bias,
                    0,
                    floor,
                    base,
                )
                _put(outputs, place + PANEL, third + fifth, bias, PANEL, floor, base)


@helper
def _add(
    sums: Six, inputs: Singles, walk: Place, last: int, panels: Singles, start: int, depth: int
) -> Six:
    """Rows past the last one repeat it."""
    (a, b, c, d, e, f), (first, down, along) = sums, walk
    for k in range(depth):
        weights, at = load(panels, (start + k) * PANEL, PANEL), first + k * along
        a += weights * read(inputs, at)
        b += weights * read(inputs, at + min(1, last) * down)
        c += weights * read(inputs, at + min(2, last) * down)
        d += weights * read(inputs, at + min(3, last) * down)
        e += weights * read(inputs, at + min(4, last) * down)
        f += weights * read(inputs, at + min(5, last) * down)
    return a, b, c, d, e, f


@helper
def _each(sums: Vec) -> Six:
    return sums, sums, sums, sums, sums, sums


@helper
def _fetch(outputs: Singles, base: Singles, place: Place) -> None:
    row, step, column = place
    for k in range(2):
        for line in range(0, 2 * PANEL, _LINE):
            at = (row + k * step) * outputs.shape[1] + column + line
            prefetch(outputs, at)
            prefetch(base if len(base) else outputs, at)


@helper
def _put(
    outputs: Singles,
    at: int,
    sums: Vec,
    bias: Singles,
    column: int,
    floor: np.float32,
    base: Singles,
) -> None:
    if len(bias):
        sums += load(bias, column, PANEL)
    store(outputs, at, sums + load(base, at, PANEL) if len(base) else lane_max(sums, floor))


@helper
def mark_positive(values: Singles, marks: Words) -> None:
    """For each row, which is a word wide, a bit for each value above zero."""
    for row in range(len(values)):
        marks[row] = lanes_above(load(values, row * WORD, WORD), ZERO)


@subroutine
def add_marked(inputs: Singles, marks: Words, spans: Singles, first: int, outputs: Singles) -> None:
    """outputs += the marked inputs @ a word of the matrix's rows, from `first` on."""
    down, along = inputs.strides[0] // 4, inputs.strides[1] // 4
    for span in range(len(spans)):
        start = (span * spans.shape[1] + first) * SPAN
        for row in range(len(inputs)):
            at, bits = row * outputs.shape[1] + span * SPAN, read(marks, row)
            total = load(outputs, at, SPAN)
            while bits:
                k, bits = np.int64(trailing_zeros(bits)), bits & (bits - np.uint64(1))
                total += load(spans, start + k * SPAN, SPAN) * read(inputs, row * down + k * along)
            store(outputs, at, total)
