"""The way back through `layers`, from the gradient that is `wanted` of each step's output.

The input's gradient is written to `found`. Those of a matrix and its bias are added to `sums`.
A matrix comes `turned`: transposed, and without a bias.
"""

from typing import NamedTuple

import numpy as np

from routebench.arrays import Singles, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.vectors import load, splat, store, where_positive
from routebench.neural.architecture import HEADS, WIDTH
from routebench.neural.compiled.attention import (
    BLOCK_LANES,
    BLOCK_ROWS,
    PAIR,
    add_products,
    add_slopes,
    attention_scratch,
    exponentiate,
    mix_values,
    put_rows,
    score,
    take_rows,
    through_softmax,
)
from routebench.neural.compiled.layers import instances_tile, put_nodes, score_block
from routebench.neural.compiled.numerics import LOWEST, ONE, ZERO, aligned
from routebench.neural.compiled.packing import PANEL, SPAN, WORD, Packed
from routebench.neural.compiled.products import (
    TILE,
    add_marked,
    mark_positive,
    multiply,
    product,
    product_scratch,
)


@kernel
def linear_back(x: Singles, turned: Packed, wanted: Singles, found: Singles, sums: Packed) -> None:
    panel, scratch = aligned(TILE * PANEL), product_scratch()
    for start in range(0, len(x), TILE):
        inputs, part = x[start : start + TILE], wanted[start : start + TILE]
        product(part, turned, LOWEST, x[:0], found[start:], 0, scratch)
        packed = Packed(panel[: len(part) * PANEL].reshape(1, len(part), PANEL), turned.bias, False)
        for k in range(len(sums.panels)):
            total = load(sums.bias, k * PANEL, PANEL)
            for row in range(len(part)):
                values = load(part, row * part.shape[1] + k * PANEL, PANEL)
                store(panel, row * PANEL, values)
                total += values
            store(sums.bias, k * PANEL, total)
            multiply(inputs.T, packed, LOWEST, sums.panels[k], sums.panels[k])


@kernel
def self_attention_back(
    x: Singles,
    turned: Packed,
    points: Singles,
    slopes: Singles,
    qkv: Singles,
    wanted: Singles,
    found: Singles,
    sums: Packed,
) -> Singles:
    """Return the slopes' gradient. The shares are worked out again, not kept."""
    nodes, width = points.shape[2], wanted.shape[1]
    # The way back is attention too, with keys and values in each other's places.
    ahead, back = attention_scratch(nodes, width // HEADS), attention_scratch(nodes, width // HEADS)
    size, apart = instances_tile(nodes), np.empty((BLOCK_ROWS, nodes), np.float32)
    by_qkv, by_slope = aligned(size * qkv.shape[1]).reshape(size, qkv.shape[1]), aligned(HEADS)
    for start in range(0, len(x), size):
        end = min(start + size, len(x))
        for at in range(start, end, nodes):
            own, gradients = qkv[at : at + nodes], by_qkv[at - start : at - start + nodes]
            put_nodes(ahead, own, width, 2 * width)
            put_nodes(back, own, 2 * width, width)
            clear(gradients)
            for first in range(0, nodes, BLOCK_ROWS):
                count = score_block(ahead, own, first, points[at // nodes], slopes, apart)
                put_rows(back, wanted[at + first : at + first + count])
                score(back)
                through_softmax(ahead.scores, exponentiate(ahead.scores, nodes), back.scores, nodes)
                add_products(ahead.scores, back, gradients, 2 * width)
                add_products(back.scores, ahead, gradients, width)
                add_slopes(back.scores, apart[: count * (points.shape[1] > 0)], nodes, by_slope)
                mix_values(back, splat(ONE, BLOCK_LANES), back.block)
                take_rows(back, gradients[first : first + count])
        linear_back(x[start:end], turned, by_qkv[: end - start], found[start:], sums)
    return by_slope


@helper
def clear(rows: Singles) -> None:
    for at in range(0, rows.size, PAIR):
        store(rows, at, splat(ZERO, PAIR))


class UnitSums(NamedTuple):
    """The feed-forward step's gradients, with a row for each hidden unit in both matrices."""

    up: Singles
    up_bias: Singles
    down: Singles
    down_bias: Singles


@kernel
def feed_forward_back(
    x: Singles,
    turned_up: Packed,
    turned_down: Packed,
    hidden: Singles,
    wanted: Singles,
    found: Singles,
    sums: UnitSums,
) -> None:
    """`turned_up` is packed in spans. Three products of four skip the units that were off."""
    inputs, outputs = _spans(found.shape[1]), _spans(WIDTH)
    by_unit, scratch = aligned(TILE * WORD).reshape(TILE, WORD), product_scratch()
    marks, columns = np.zeros(TILE, np.uint64), np.empty(WORD, np.uint64)
    for start in range(0, len(x), TILE):
        part, own = wanted[start : start + TILE], found[start : start + TILE]
        _put_spans(x[start : start + TILE], inputs)
        _put_spans(part, outputs)
        clear(own)
        for at in range(0, part.size, WIDTH):
            store(sums.down_bias, 0, load(sums.down_bias, 0, WIDTH) + load(part, at, WIDTH))
        for first in range(0, len(sums.up), WORD):
            units, slopes = hidden[start // TILE, first // WORD, : len(part)], by_unit[: len(part)]
            product(part, turned_down, LOWEST, part[:0], slopes, first, scratch)
            mark_positive(units, marks)
            _add_where_on(slopes, units, sums.up_bias[first:])
            add_marked(slopes, marks, turned_up.panels, first, own)
            for row in range(0, len(part), WORD):
                _turn_marks(marks[row : min(row + WORD, len(part))], columns)
                add_marked(units[row:].T, columns, outputs, row, sums.down[first:])
                add_marked(slopes[row:].T, columns, inputs, row, sums.up[first:])


@kernel
def _spans(width: int) -> Singles:
    return aligned(width * TILE).reshape(width // SPAN, TILE, SPAN)


@subroutine
def _put_spans(rows: Singles, spans: Singles) -> None:
    whole, rest = divmod(rows.shape[1], SPAN)
    for row in range(len(rows)):
        for span in range(whole):
            store(
                spans,
                (span * TILE + row) * SPAN,
                load(rows, row * rows.shape[1] + span * SPAN, SPAN),
            )
        for column in range(rest):
            spans[whole, row, column] = rows[row, whole * SPAN + column]


@helper
def _add_where_on(values: Singles, units: Singles, sums: Singles) -> None:
    total = load(sums, 0, WORD)
    for at in range(0, values.size, WORD):
        total += where_positive(load(units, at, WORD), load(values, at, WORD))
    store(sums, 0, total)


@subroutine
def _turn_marks(rows: Words, columns: Words) -> None:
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
