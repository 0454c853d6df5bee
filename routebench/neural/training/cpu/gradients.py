"""The backward passes of `layers`.

An input's gradient is written to `grad_in`. Those of a matrix and its bias are added to `sums`.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Singles, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.gemm import TILE, Target, fetch, gemm
from routebench.kernels.gemm_bf16 import gemm_scratch
from routebench.kernels.numerics import LOWEST, ONE, ZERO, aligned_empty, aligned_zeros, empty_array
from routebench.kernels.panels import PANEL, SPAN, WORD, Packed, pack
from routebench.kernels.vectors import load, splat, store, where_positive
from routebench.neural.decoding.cpu import attention, gemm_sparse
from routebench.neural.decoding.cpu.attention import BLOCK_LANES, BLOCK_ROWS, Scratch
from routebench.neural.decoding.cpu.gemm_sparse import PARTIAL
from routebench.neural.decoding.cpu.layers import instances_tile, product, put_nodes, score_block
from routebench.neural.models.attention_shapes import HEADS, WIDTH


class LinearBackward(NamedTuple):
    """The arrays for the backward pass of one linear layer."""

    x: Singles
    transposed: Packed
    grad_in: Singles
    sums: Packed
    scratch: Singles
    panel: Singles


def linear_gradients(
    x: Singles, transposed: Packed, grad_in: Singles, outputs: int
) -> LinearBackward:
    sums, panel = pack(np.zeros((x.shape[1], outputs), np.float32)), empty_array(1, TILE, PANEL)
    return LinearBackward(x, transposed, grad_in, sums, gemm_scratch(), panel)


@kernel
def linear_backward(linear_grad: LinearBackward, grad_out: Singles) -> None:
    gemm_backward(linear_grad, 0, grad_out, grad_out[TILE:])


@subroutine
def gemm_backward(
    linear_grad: LinearBackward, first: int, grad_out: Singles, upcoming: Singles
) -> None:
    """For the rows from `first` on. Meanwhile as many of `upcoming` are fetched from memory."""
    x, transposed, grad_in, sums, scratch, panel = linear_grad
    none = grad_out[:0]
    width = grad_out.shape[1]
    for start in range(0, len(grad_out), TILE):
        part, at = grad_out[start : start + TILE], first + start
        inputs = x[at : at + len(part)]
        product(part, transposed, 0, Target(grad_in[at:], LOWEST, none, inputs), scratch)
        packed = Packed(panel[:, : len(part)], transposed.bias, False)
        for k in range(len(sums.panels)):
            total = load(sums.bias, k * PANEL, PANEL)
            for row in range(len(part)):
                values = load(part, row * width + k * PANEL, PANEL)
                store(panel, row * PANEL, values)
                total += values
            store(sums.bias, k * PANEL, total)
            forward = upcoming[start + k * PANEL * len(part) // width : start + len(part)]
            gemm(inputs.T, packed, 0, Target(sums.panels[k], LOWEST, sums.panels[k], forward))


@kernel
def self_attention_backward(
    linear_grad: LinearBackward, points: Singles, slopes: Singles, qkv: Singles, grad_out: Singles
) -> Singles:
    """Return the slopes' gradient. The attention weights are recomputed, not kept."""
    nodes, channels = points.shape[2], grad_out.shape[1] // HEADS
    size, distances = instances_tile(nodes), np.empty((BLOCK_ROWS, nodes), np.float32)
    forward = attention.attention_scratch(nodes, channels)
    workspace = forward, attention.attention_scratch(nodes, channels), distances
    grad_qkv = aligned_zeros(size * qkv.shape[1]).reshape(size, qkv.shape[1])
    grad_slopes = aligned_zeros(HEADS)
    for start in range(0, len(qkv), size):
        end = min(start + size, len(qkv))
        for at in range(start, end, nodes):
            grad_in = (grad_qkv[at - start : at - start + nodes], grad_slopes)
            own = qkv[at : at + nodes]
            _attend_backward(
                workspace, own, points[at // nodes], slopes, grad_out[at : at + nodes], grad_in
            )
        gemm_backward(linear_grad, start, grad_qkv[: end - start], qkv[end:])
    return grad_slopes


@subroutine
def _attend_backward(
    workspace: tuple[Scratch, Scratch, Singles],
    qkv: Singles,
    points: Singles,
    slopes: Singles,
    grad_out: Singles,
    grad_in: tuple[Singles, Singles],
) -> None:
    """The backward pass is attention too, with keys and values swapped."""
    forward, back, distances = workspace
    grad_qkv, grad_slopes = grad_in
    nodes, width = grad_out.shape
    put_nodes(forward, qkv, width, 2 * width)
    put_nodes(back, qkv, 2 * width, width)
    clear(grad_qkv)
    for first in range(0, nodes, BLOCK_ROWS):
        fetch(grad_out, first * width, BLOCK_ROWS * width)
        count = score_block(forward, qkv, first, points, slopes, distances)
        attention.put_rows(back, grad_out[first : first + count])
        attention.score(back)
        factor = attention.exponentiate(forward.scores, nodes)
        attention.softmax_backward(forward.scores, factor, back.scores, nodes)
        attention.add_products(forward.scores, back, grad_qkv, 2 * width)
        attention.add_products(back.scores, forward, grad_qkv, width)
        if len(points):
            attention.add_slopes(back.scores, distances[:count], nodes, grad_slopes)
        attention.mix_values(back, splat(ONE, BLOCK_LANES), back.block)
        attention.take_rows(back, grad_qkv[first : first + count])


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
def feed_forward_backward(
    x: Singles,
    transposed_up: Packed,
    down: Packed,
    hidden: Singles,
    all_masks: Words,
    grad_out: Singles,
    grad_in: Singles,
    sums: UnitSums,
) -> None:
    """All four products skip the units that ReLU turned off."""
    partial = aligned_empty(TILE * WORD * PARTIAL)
    grad_units = aligned_zeros(TILE * WORD).reshape(TILE, WORD)
    spans = aligned_zeros(2 * TILE * WIDTH).reshape(2, WIDTH // SPAN, TILE, SPAN)
    inputs, outputs = spans[0], spans[1]
    columns = np.empty(WORD, np.uint64)
    for start in range(0, len(x), TILE):
        rows = slice(start, start + TILE)
        part, own = grad_out[rows], grad_in[rows]
        _put_spans(x[rows], inputs)
        _put_spans(part, outputs)
        _begin(part, own, sums.down_bias)
        for first in range(0, len(sums.down), WORD):
            units = hidden[start // TILE, first // WORD, : len(part)]
            slopes = grad_units[: len(part)]
            masks = all_masks[start // TILE, first // WORD]
            gemm_sparse.dot_masked(part, masks, down.panels, first, partial, slopes, units)
            _add_where_on(slopes, units, sums.up_bias[first:])
            gemm_sparse.add_masked(slopes, False, masks, transposed_up.panels, first, own)
            for row in range(0, len(part), WORD):
                gemm_sparse.transpose_masks(masks[row : min(row + WORD, len(part))], columns)
                gemm_sparse.add_masked(units[row:], True, columns, outputs, row, sums.down[first:])
                gemm_sparse.add_masked(slopes[row:], True, columns, inputs, row, sums.up[first:])


@helper
def _put_spans(rows: Singles, spans: Singles) -> None:
    for row in range(len(rows)):
        for span in range(len(spans)):
            store(spans, (span * TILE + row) * SPAN, load(rows[row], span * SPAN, SPAN))


@helper
def _begin(grad_out: Singles, grad_in: Singles, grad_bias: Singles) -> None:
    for at in range(0, grad_out.size, WIDTH):
        store(grad_bias, 0, load(grad_bias, 0, WIDTH) + load(grad_out, at, WIDTH))
        store(grad_in, at, load(grad_out, at, WIDTH))


@helper
def _add_where_on(values: Singles, units: Singles, sums: Singles) -> None:
    total = load(sums, 0, WORD)
    for at in range(0, values.size, WORD):
        total += where_positive(load(units, at, WORD), load(values, at, WORD))
    store(sums, 0, total)
