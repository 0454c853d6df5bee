"""Products that skip the zeros which a ReLU leaves: half of all its outputs, or more."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from routebench.common.arrays import Singles, Words
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.processor import WIDE_REGISTERS
from routebench.kernels.vectors import (
    Vec,
    add_folded,
    fold_sum,
    lanes_above,
    load,
    read,
    splat,
    store,
)
from routebench.neural.architecture import WIDTH
from routebench.neural.compiled.numerics import ZERO
from routebench.neural.compiled.packing import SPAN, WORD
from routebench.neural.compiled.products import fetch

# So few inputs fit in the registers beside their gradients.
_THIRD = 32 if WIDE_REGISTERS else 8
NARROW = 3 * _THIRD
# The lanes of a dot product that is not yet added up.
PARTIAL = 8

Thirds = tuple[Vec, Vec, Vec]


@helper
def mark_positive(values: Singles, marks: Words) -> None:
    """For each row, which is a word wide, a bit for each value above zero."""
    for row in range(len(values)):
        marks[row] = lanes_above(load(values, row * WORD, WORD), ZERO)


@helper
def add_marked(
    inputs: Singles, turned: bool, marks: Words, spans: Singles, first: int, outputs: Singles
) -> None:
    """outputs += the marked inputs @ a word of the matrix's rows, from `first` on.

    The inputs are a word wide. If they are `turned`, each of their columns makes a row of outputs.
    """
    rows, down, along = (WORD, 1, WORD) if turned else (len(inputs), WORD, 1)
    for span in range(len(spans)):
        start = (span * spans.shape[1] + first) * SPAN
        for row in range(rows):
            at, bits = row * outputs.shape[1] + span * SPAN, read(marks, row)
            total = load(outputs, at, SPAN)
            while bits:
                k, bits = np.int64(trailing_zeros(bits)), bits & (bits - np.uint64(1))
                total += load(spans, start + k * SPAN, SPAN) * read(inputs, row * down + k * along)
            store(outputs, at, total)


@subroutine
def dot_marked(
    x: Singles,
    marks: Words,
    spans: Singles,
    first: int,
    partial: Singles,
    out: Singles,
    soon: Singles,
) -> None:
    """Where it is marked, out = x @ the transpose of a word of the matrix's rows.

    Meanwhile `soon` is fetched from memory, up to the size of `out`.
    """
    for span in range(WIDTH // SPAN):
        start, at = (span * spans.shape[1] + first) * SPAN, 0
        for row in range(len(x)):
            fetch(soon, row * WORD + span * SPAN * WORD // WIDTH, SPAN * WORD // WIDTH)
            values, bits = load(x, row * WIDTH + span * SPAN, SPAN), read(marks, row)
            while bits:
                k, bits = np.int64(trailing_zeros(bits)), bits & (bits - np.uint64(1))
                weights = load(spans, start + k * SPAN, SPAN)
                total = fold_sum(add_folded(splat(-ZERO, 16), values, weights), PARTIAL)
                if span:
                    total += load(partial, at, PARTIAL)
                if (span + 1) * SPAN < WIDTH:
                    store(partial, at, total)
                else:
                    store(out, row * WORD + k, splat(fold_sum(total, 1), 1))
                at += PARTIAL


@subroutine
def through_narrow(
    wanted: Singles, marks: Words, x: Singles, weights: Singles, found: Singles, sums: Singles
) -> None:
    """Add to the gradients of narrow inputs and of their weights, for a word of marked outputs."""
    for row in range(len(wanted)):
        inputs, total, bits = _thirds(x, row), _thirds(found, row), read(marks, row)
        while bits:
            k, bits = np.int64(trailing_zeros(bits)), bits & (bits - np.uint64(1))
            gradient = read(wanted, row * WORD + k)
            total = _added(total, _thirds(weights, k), gradient)
            _put_thirds(sums, k, _added(_thirds(sums, k), inputs, gradient))
        _put_thirds(found, row, total)


@helper
def _thirds(rows: Singles, row: int | np.int64) -> Thirds:
    """The compiler makes slow code of a vector whose width is no power of two."""
    at = row * NARROW
    return (
        load(rows, at, _THIRD),
        load(rows, at + _THIRD, _THIRD),
        load(rows, at + 2 * _THIRD, _THIRD),
    )


@helper
def _put_thirds(rows: Singles, row: int | np.int64, thirds: Thirds) -> None:
    for k in range(3):
        store(rows, row * NARROW + k * _THIRD, thirds[k])


@helper
def _added(sums: Thirds, terms: Thirds, factor: np.float32) -> Thirds:
    return sums[0] + terms[0] * factor, sums[1] + terms[1] * factor, sums[2] + terms[2] * factor


@subroutine
def turn_marks(rows: Words, columns: Words) -> None:
    """Transpose a square of bits, by swapping ever smaller corners (Warren, Hacker's Delight)."""
    for row in range(WORD):
        columns[row] = rows[row] if row < len(rows) else np.uint64(0)
    size, low = WORD // 2, np.uint64(2**32 - 1)
    while size:
        for first in range(0, WORD, 2 * size):
            for row in range(first, first + size):
                change = ((columns[row] >> np.uint64(size)) ^ columns[row + size]) & low
                columns[row] ^= change << np.uint64(size)
                columns[row + size] ^= change
        size //= 2
        low ^= low << np.uint64(size)
