"""The encoder's steps, each a tile of rows at a time.

`qkv`, `hidden` and its `marks` have either room for one tile, or a row for each node that keeps
what the gradients need.
"""

import numpy as np

from routebench.common.arrays import Singles, Words
from routebench.kernels.compiling import kernel, subroutine
from routebench.kernels.vectors import load, read, store
from routebench.neural.architecture import HEADS, WIDTH
from routebench.neural.compiled.attention import (
    BLOCK_ROWS,
    Scratch,
    add_distances,
    attention_scratch,
    exponentiate,
    mix_values,
    put_node,
    put_rows,
    score,
    take_rows,
)
from routebench.neural.compiled.halves import multiply_halves
from routebench.neural.compiled.numerics import LOWEST, ZERO
from routebench.neural.compiled.packing import HALVED, PAIRED, ROUNDED, WORD, Packed
from routebench.neural.compiled.pairs import multiply_pairs, product_scratch
from routebench.neural.compiled.products import TILE, Target, fetch, multiply
from routebench.neural.compiled.rounded import multiply_rounded
from routebench.neural.compiled.sparse import add_marked, mark_positive


@subroutine
def product(inputs: Singles, packed: Packed, first: int, target: Target, scratch: Singles) -> None:
    """`multiply` for up to a tile of rows, and for a matrix in any form.

    A `first` above 0 goes on from the call before, and is for matrices of at most WIDTH inputs.
    """
    if packed.form == PAIRED:
        multiply_pairs(inputs, packed, first, target, scratch)
    elif packed.form == ROUNDED:
        multiply_rounded(inputs, packed, first, target, scratch)
    elif packed.form == HALVED:
        multiply_halves(inputs, packed, first, target, scratch)
    else:
        multiply(inputs, packed, first, target)


@kernel
def linear(x: Singles, packed: Packed, base: Singles, out: Singles) -> None:
    """The product is added to `base`, if that has rows."""
    _linear(x, packed, base, out, product_scratch())


@subroutine
def _linear(x: Singles, packed: Packed, base: Singles, out: Singles, scratch: Singles) -> None:
    for at in range(0, len(x), TILE):
        target = Target(out[at:], LOWEST, base[at:], x[at + TILE : at + 2 * TILE])
        product(x[at : at + TILE], packed, 0, target, scratch)


@kernel
def self_attention(
    x: Singles, packed: Packed, points: Singles, slopes: Singles, qkv: Singles, out: Singles
) -> None:
    """`points` is by instance, axis and node. Without a distance term it has no axes."""
    nodes, width = points.shape[2], out.shape[1]
    scratch, size = attention_scratch(nodes, width // HEADS), instances_tile(nodes)
    apart, products = np.empty((BLOCK_ROWS, nodes), np.float32), product_scratch()
    for start in range(0, len(x), size):
        part = qkv[start % len(qkv) :]
        _linear(x[start : start + size], packed, x[:0], part, products)
        for at in range(start, min(start + size, len(x)), nodes):
            own = part[at - start : at - start + nodes]
            _attend(scratch, own, points[at // nodes], slopes, apart, out[at : at + nodes])


@subroutine
def _attend(
    scratch: Scratch, qkv: Singles, points: Singles, slopes: Singles, apart: Singles, out: Singles
) -> None:
    put_nodes(scratch, qkv, out.shape[1], 2 * out.shape[1])
    for first in range(0, len(qkv), BLOCK_ROWS):
        score_block(scratch, qkv, first, points, slopes, apart)
        fetch(out, first * out.shape[1], BLOCK_ROWS * out.shape[1])
        mix_values(scratch, exponentiate(scratch.scores, len(qkv)), scratch.block)
        take_rows(scratch, out[first : first + BLOCK_ROWS])


@kernel
def instances_tile(nodes: int) -> int:
    """The rows of as many whole instances as fit in two tiles, and at least of one."""
    return max(1, 2 * TILE // nodes) * nodes


@subroutine
def put_nodes(scratch: Scratch, rows: Singles, key: int, value: int) -> None:
    for node in range(len(rows)):
        put_node(scratch, node, rows, node * rows.shape[1] + key, node * rows.shape[1] + value)


@subroutine
def score_block(
    scratch: Scratch, qkv: Singles, first: int, points: Singles, slopes: Singles, apart: Singles
) -> int:
    """Return the number of queries in the block, and leave their distances in `apart`."""
    nodes, count = len(qkv), min(BLOCK_ROWS, len(qkv) - first)
    put_rows(scratch, qkv[first : first + count])
    score(scratch)
    if len(points):
        for row in range(count):
            x, y, distances = points[0, first + row], points[1, first + row], apart[row]
            for node in range(nodes):
                dx, dy = read(points, node) - x, read(points, nodes + node) - y
                distances[node] = np.sqrt(dx * dx + dy * dy)
        add_distances(scratch.scores, slopes, apart[:count], nodes)
    return count


@kernel
def feed_forward(
    x: Singles, up: Packed, down: Packed, base: Singles, hidden: Singles, marks: Words, out: Singles
) -> None:
    """out = base + down(relu(up(x))). `down` is packed in spans."""
    scratch = product_scratch()
    for start in range(0, len(x), TILE):
        part, sums = x[start : start + TILE], out[start : start + TILE]
        for at in range(start * WIDTH, start * WIDTH + sums.size, WIDTH):
            store(out, at, load(base, at, WIDTH) + load(down.bias, 0, WIDTH))
        for first in range(0, len(up.bias), WORD):
            place = start // TILE % len(hidden), first // WORD % hidden.shape[1]
            units, on = hidden[place][: len(part)], marks[place]
            soon = base[start + TILE + first * TILE // len(up.bias) : start + 2 * TILE]
            product(part, up, first, Target(units, ZERO, base[:0], soon), scratch)
            mark_positive(units, on)
            add_marked(units, False, on, down.panels, first, sums)
