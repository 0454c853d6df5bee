"""Products that skip the zeros which a ReLU leaves: half of all its outputs, or more."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from routebench.common.arrays import Singles, Words
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.gemm import fetch
from routebench.kernels.numerics import ZERO
from routebench.kernels.panels import SPAN, WORD
from routebench.kernels.vectors import add_folded, fold_sum, lanes_above, load, read, splat, store
from routebench.neural.models.attention_shapes import WIDTH

# The lanes of a dot product that is not yet added up.
PARTIAL = 8


@helper
def relu_mask(values: Singles, masks: Words) -> None:
    """For each row, which is a word wide, a bit for each value above zero."""
    for row in range(len(values)):
        masks[row] = lanes_above(load(values, row * WORD, WORD), ZERO)


@helper
def add_masked(
    inputs: Singles, transposed: bool, masks: Words, spans: Singles, first: int, outputs: Singles
) -> None:
    """outputs += the inputs whose mask bit is set @ 64 of the matrix's rows, from `first` on.

    The inputs are 64 wide. If `transposed`, each of their columns makes a row of outputs.
    """
    rows, down, along = (WORD, 1, WORD) if transposed else (len(inputs), WORD, 1)
    for span in range(len(spans)):
        start = (span * spans.shape[1] + first) * SPAN
        for row in range(rows):
            at, bits = row * outputs.shape[1] + span * SPAN, read(masks, row)
            total = load(outputs, at, SPAN)
            while bits:
                k, bits = np.int64(trailing_zeros(bits)), bits & (bits - np.uint64(1))
                total += load(spans, start + k * SPAN, SPAN) * read(inputs, row * down + k * along)
            store(outputs, at, total)


@subroutine
def dot_masked(
    x: Singles,
    masks: Words,
    spans: Singles,
    first: int,
    partial: Singles,
    out: Singles,
    upcoming: Singles,
) -> None:
    """Where the mask is set, out = x @ the transpose of 64 of the matrix's rows.

    Meanwhile `upcoming` is fetched from memory, up to the size of `out`.
    """
    for span in range(WIDTH // SPAN):
        start, at = (span * spans.shape[1] + first) * SPAN, 0
        for row in range(len(x)):
            fetch(upcoming, row * WORD + span * SPAN * WORD // WIDTH, SPAN * WORD // WIDTH)
            values, bits = load(x, row * WIDTH + span * SPAN, SPAN), read(masks, row)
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
def transpose_masks(rows: Words, columns: Words) -> None:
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
