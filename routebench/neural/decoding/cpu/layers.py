"""The encoder's steps, each a tile of rows at a time.

`qkv`, `hidden` and its `masks` have either room for one tile, or a row for each node that keeps
what the gradients need.
"""

import numpy as np

from routebench.common.arrays import Singles, Words
from routebench.kernels.compiling import kernel, subroutine
from routebench.kernels.gemm import TILE, Target, fetch, gemm
from routebench.kernels.gemm_bf16 import gemm_bf16, gemm_scratch
from routebench.kernels.numerics import LOWEST, ZERO
from routebench.kernels.panels import WORD, Packed
from routebench.kernels.vectors import load, read, store
from routebench.neural.decoding.cpu import attention
from routebench.neural.decoding.cpu.attention import BLOCK_ROWS, Scratch
from routebench.neural.decoding.cpu.gemm_sparse import add_masked, relu_mask
from routebench.neural.models.attention_shapes import HEADS, WIDTH


@subroutine
def product(inputs: Singles, packed: Packed, first: int, target: Target, scratch: Singles) -> None:
    """`gemm` for up to a tile of rows, in either precision. A `first` above 0 continues a call."""
    if packed.bf16:
        gemm_bf16(inputs, packed, first, target, scratch)
    else:
        gemm(inputs, packed, first, target)


@kernel
def linear(x: Singles, packed: Packed, base: Singles, out: Singles) -> None:
    """The product is added to `base`, if that has rows."""
    _linear(x, packed, base, out, gemm_scratch())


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
    scratch, size = attention.attention_scratch(nodes, width // HEADS), instances_tile(nodes)
    distances, products = np.empty((BLOCK_ROWS, nodes), np.float32), gemm_scratch()
    for start in range(0, len(x), size):
        part = qkv[start % len(qkv) :]
        _linear(x[start : start + size], packed, x[:0], part, products)
        for at in range(start, min(start + size, len(x)), nodes):
            own = part[at - start : at - start + nodes]
            _attend(scratch, own, points[at // nodes], slopes, distances, out[at : at + nodes])


@subroutine
def _attend(
    scratch: Scratch,
    qkv: Singles,
    points: Singles,
    slopes: Singles,
    distances: Singles,
    out: Singles,
) -> None:
    put_nodes(scratch, qkv, out.shape[1], 2 * out.shape[1])
    for first in range(0, len(qkv), BLOCK_ROWS):
        score_block(scratch, qkv, first, points, slopes, distances)
        fetch(out, first * out.shape[1], BLOCK_ROWS * out.shape[1])
        factor = attention.exponentiate(scratch.scores, len(qkv))
        attention.mix_values(scratch, factor, scratch.block)
        attention.take_rows(scratch, out[first : first + BLOCK_ROWS])


@kernel
def instances_tile(nodes: int) -> int:
    """The rows of as many whole instances as fit in two tiles, and at least of one."""
    return max(1, 2 * TILE // nodes) * nodes


@subroutine
def put_nodes(scratch: Scratch, rows: Singles, key: int, value: int) -> None:
    for node in range(len(rows)):
        at = node * rows.shape[1]
        attention.put_node(scratch, node, rows, at + key, at + value)


@subroutine
def score_block(
    scratch: Scratch, qkv: Singles, first: int, points: Singles, slopes: Singles, distances: Singles
) -> int:
    """Return the number of queries in the block, and fill `distances` for them."""
    nodes, count = len(qkv), min(BLOCK_ROWS, len(qkv) - first)
    attention.put_rows(scratch, qkv[first : first + count])
    attention.score(scratch)
    if len(points):
        for row in range(count):
            x, y, own = points[0, first + row], points[1, first + row], distances[row]
            for node in range(nodes):
                dx, dy = read(points, node) - x, read(points, nodes + node) - y
                own[node] = np.sqrt(dx * dx + dy * dy)
        attention.add_distances(scratch.scores, slopes, distances[:count], nodes)
    return count


@kernel
def feed_forward(
    x: Singles, up: Packed, down: Packed, base: Singles, hidden: Singles, masks: Words, out: Singles
) -> None:
    """out = base + down(relu(up(x))). `down` is packed in spans."""
    scratch = gemm_scratch()
    for start in range(0, len(x), TILE):
        part, sums = x[start : start + TILE], out[start : start + TILE]
        for at in range(start * WIDTH, start * WIDTH + sums.size, WIDTH):
            store(out, at, load(base, at, WIDTH) + load(down.bias, 0, WIDTH))
        for first in range(0, len(up.bias), WORD):
            place = start // TILE % len(hidden), first // WORD % hidden.shape[1]
            units, on = hidden[place][: len(part)], masks[place]
            upcoming = base[start + TILE + first * TILE // len(up.bias) : start + 2 * TILE]
            product(part, up, first, Target(units, ZERO, base[:0], upcoming), scratch)
            relu_mask(units, on)
            add_masked(units, False, on, down.panels, first, sums)
