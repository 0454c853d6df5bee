"""The way back through `layers`, from the gradient that is `wanted` of each step's output.

The input's gradient is written to `found`. Those of a matrix and its bias are added to `sums`.
A matrix comes `turned`: transposed, and without a bias.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Singles, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.vectors import load, splat, store, where_positive
from routebench.neural.architecture import HEADS, WIDTH
from routebench.neural.compiled.attention import (
    BLOCK_LANES,
    BLOCK_ROWS,
    Scratch,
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
from routebench.neural.compiled.layers import instances_tile, product, put_nodes, score_block
from routebench.neural.compiled.numerics import LOWEST, ONE, ZERO, aligned, on_a_line, unset
from routebench.neural.compiled.packing import PANEL, PLAIN, SPAN, WORD, Packed, pack
from routebench.neural.compiled.pairs import product_scratch
from routebench.neural.compiled.products import TILE, Target, fetch, multiply
from routebench.neural.compiled.sparse import (
    NARROW,
    PARTIAL,
    add_marked,
    dot_marked,
    through_narrow,
    turn_marks,
)


class Reverse(NamedTuple):
    """The way back through one product."""

    x: Singles
    turned: Packed
    found: Singles
    sums: Packed
    scratch: Singles
    panel: Singles


def reverse(x: Singles, turned: Packed, found: Singles, outputs: int) -> Reverse:
    sums, panel = pack(np.zeros((x.shape[1], outputs), np.float32)), unset(1, TILE, PANEL)
    return Reverse(x, turned, found, sums, product_scratch(), panel)


@kernel
def linear_back(way: Reverse, wanted: Singles) -> None:
    through_product(way, 0, wanted, wanted[TILE:])


@subroutine
def through_product(way: Reverse, first: int, wanted: Singles, soon: Singles) -> None:
    """For the rows from `first` on. Meanwhile as many of `soon` are fetched from memory."""
    (x, turned, found, sums, scratch, panel), none, width = way, wanted[:0], wanted.shape[1]
    for start in range(0, len(wanted), TILE):
        part, at = wanted[start : start + TILE], first + start
        inputs = x[at : at + len(part)]
        product(part, turned, 0, Target(found[at:], LOWEST, none, inputs), scratch)
        packed = Packed(panel[:, : len(part)], turned.bias, PLAIN)
        for k in range(len(sums.panels)):
            total = load(sums.bias, k * PANEL, PANEL)
            for row in range(len(part)):
                values = load(part, row * width + k * PANEL, PANEL)
                store(panel, row * PANEL, values)
                total += values
            store(sums.bias, k * PANEL, total)
            ahead = soon[start + k * PANEL * len(part) // width : start + len(part)]
            multiply(inputs.T, packed, 0, Target(sums.panels[k], LOWEST, sums.panels[k], ahead))


@kernel
def self_attention_back(
    way: Reverse, points: Singles, slopes: Singles, qkv: Singles, wanted: Singles
) -> Singles:
    """Return the slopes' gradient. The shares are worked out again, not kept."""
    nodes, channels = points.shape[2], wanted.shape[1] // HEADS
    size, apart = instances_tile(nodes), np.empty((BLOCK_ROWS, nodes), np.float32)
    desk = attention_scratch(nodes, channels), attention_scratch(nodes, channels), apart
    by_qkv, by_slope = aligned(size * qkv.shape[1]).reshape(size, qkv.shape[1]), aligned(HEADS)
    for start in range(0, len(qkv), size):
        end = min(start + size, len(qkv))
        for at in range(start, end, nodes):
            found, own = (by_qkv[at - start : at - start + nodes], by_slope), qkv[at : at + nodes]
            _attend_back(desk, own, points[at // nodes], slopes, wanted[at : at + nodes], found)
        through_product(way, start, by_qkv[: end - start], qkv[end:])
    return by_slope


@subroutine
def _attend_back(
    desk: tuple[Scratch, Scratch, Singles],
    qkv: Singles,
    points: Singles,
    slopes: Singles,
    wanted: Singles,
    found: tuple[Singles, Singles],
) -> None:
    """The way back is attention too, with keys and values in each other's places."""
    (ahead, back, apart), (by_qkv, by_slope), (nodes, width) = desk, found, wanted.shape
    put_nodes(ahead, qkv, width, 2 * width)
    put_nodes(back, qkv, 2 * width, width)
    clear(by_qkv)
    for first in range(0, nodes, BLOCK_ROWS):
        fetch(wanted, first * width, BLOCK_ROWS * width)
        count = score_block(ahead, qkv, first, points, slopes, apart)
        put_rows(back, wanted[first : first + count])
        score(back)
        through_softmax(ahead.scores, exponentiate(ahead.scores, nodes), back.scores, nodes)
        add_products(ahead.scores, back, by_qkv, 2 * width)
        add_products(back.scores, ahead, by_qkv, width)
        if len(points):
            add_slopes(back.scores, apart[:count], nodes, by_slope)
        mix_values(back, splat(ONE, BLOCK_LANES), back.block)
        take_rows(back, by_qkv[first : first + count])


@helper
def clear(rows: Singles) -> None:
    for at in range(0, rows.size, HEADS):
        store(rows, at, splat(ZERO, HEADS))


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
    down: Packed,
    hidden: Singles,
    all_marks: Words,
    wanted: Singles,
    residual: bool,
    found: Singles,
    sums: UnitSums,
) -> None:
    """All four products skip the units that were off.

    `x` is NARROW or whole spans wide, and `turned_up` is packed to match. With `residual`, it is
    the base too.
    """
    narrow, partial = x.shape[1] == NARROW, on_a_line(TILE * WORD * PARTIAL)
    by_unit = aligned(TILE * WORD).reshape(TILE, WORD)
    inputs, outputs = _spans(x.shape[1]), _spans(WIDTH)
    columns = np.empty(WORD, np.uint64)
    for start in range(0, len(x), TILE):
        rows = slice(start, start + TILE)
        part, own = wanted[rows], found[rows]
        _put_spans(x[rows], inputs)
        _put_spans(part, outputs)
        _begin(part, residual, own, sums.down_bias)
        for first in range(0, len(sums.down), WORD):
            units, slopes = hidden[start // TILE, first // WORD, : len(part)], by_unit[: len(part)]
            marks = all_marks[start // TILE, first // WORD]
            dot_marked(part, marks, down.panels, first, partial, slopes, units)
            _add_where_on(slopes, units, sums.up_bias[first:])
            if narrow:
                through_narrow(
                    slopes, marks, x[rows], turned_up.panels[0, first:], own, sums.up[first:]
                )
            else:
                add_marked(slopes, False, marks, turned_up.panels, first, own)
            for row in range(0, len(part), WORD):
                turn_marks(marks[row : min(row + WORD, len(part))], columns)
                add_marked(units[row:], True, columns, outputs, row, sums.down[first:])
                if not narrow:
                    add_marked(slopes[row:], True, columns, inputs, row, sums.up[first:])


@kernel
def _spans(width: int) -> Singles:
    """Room for a tile's whole spans. Narrow inputs have none."""
    return aligned(width // SPAN * SPAN * TILE).reshape(width // SPAN, TILE, SPAN)


@helper
def _put_spans(rows: Singles, spans: Singles) -> None:
    for row in range(len(rows)):
        for span in range(len(spans)):
            store(spans, (span * TILE + row) * SPAN, load(rows[row], span * SPAN, SPAN))


@helper
def _begin(wanted: Singles, residual: bool, found: Singles, by_bias: Singles) -> None:
    if not residual:
        clear(found)
    for at in range(0, wanted.size, WIDTH):
        store(by_bias, 0, load(by_bias, 0, WIDTH) + load(wanted, at, WIDTH))
        if residual:
            store(found, at, load(wanted, at, WIDTH))


@helper
def _add_where_on(values: Singles, units: Singles, sums: Singles) -> None:
    total = load(sums, 0, WORD)
    for at in range(0, values.size, WORD):
        total += where_positive(load(units, at, WORD), load(values, at, WORD))
    store(sums, 0, total)
