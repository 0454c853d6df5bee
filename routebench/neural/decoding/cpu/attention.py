"""Attention and its gradient, a few queries at a time. No n × n array exists.

A vector holds all heads of a block of queries. A row holds a pair of channels or more, and
within each channel all heads.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Singles
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.numerics import LOG2_E, LOWEST, ONE, ZERO, aligned_zeros, exp2
from routebench.kernels.processor import WIDE_REGISTERS
from routebench.kernels.vectors import Vec, add_folded, lane_max, load, read, splat, store, tile
from routebench.neural.models.attention_shapes import HEADS

BLOCK_ROWS = 8 if WIDE_REGISTERS else 4
BLOCK_LANES = BLOCK_ROWS * HEADS
PAIR = 2 * HEADS
_LN_2 = np.float32(1 / LOG2_E)


class Scratch(NamedTuple):
    nodes: int
    channels: int
    keys: Singles  # By node, then by channel.
    values: Singles  # By pair of channels, then by node.
    block: Singles  # The queries, and later their results: by channel, then by query.
    scores: Singles  # By node, then by query.


@allocating
def attention_scratch(nodes: int, channels: int) -> Scratch:
    keys = aligned_zeros((nodes + 1) * channels * HEADS)
    values = aligned_zeros(nodes * channels * HEADS)
    block, scores = aligned_zeros(channels * BLOCK_LANES), aligned_zeros((nodes + 1) * BLOCK_LANES)
    return Scratch(nodes, channels, keys, values, block, scores)


@helper
def put_node(scratch: Scratch, node: int, rows: Singles, key: int, value: int) -> None:
    """`key` and `value` are offsets in `rows`."""
    pairs = scratch.channels // 2
    for pair in range(pairs):
        store(scratch.keys, (node * pairs + pair) * PAIR, load(rows, key + pair * PAIR, PAIR))
        both = load(rows, value + pair * PAIR, PAIR)
        store(scratch.values, (pair * scratch.nodes + node) * PAIR, both)


@helper
def put_rows(scratch: Scratch, rows: Singles) -> None:
    """The rest of the block is zero, and so adds nothing to any gradient."""
    for channel in range(scratch.channels):
        store(scratch.block, channel * BLOCK_LANES, splat(ZERO, BLOCK_LANES))
        for row in range(len(rows)):
            heads = load(rows, row * rows.shape[1] + channel * HEADS, HEADS)
            store(scratch.block, channel * BLOCK_LANES + row * HEADS, heads)


@helper
def take_rows(scratch: Scratch, rows: Singles) -> None:
    for row in range(len(rows)):
        for channel in range(scratch.channels):
            heads = load(scratch.block, channel * BLOCK_LANES + row * HEADS, HEADS)
            store(rows, row * rows.shape[1] + channel * HEADS, heads)


@helper
def score(scratch: Scratch) -> None:
    width = scratch.channels * HEADS
    for node in range(0, scratch.nodes, 2):
        a = b = splat(ZERO, BLOCK_LANES)
        for channel in range(scratch.channels):
            queries = load(scratch.block, channel * BLOCK_LANES, BLOCK_LANES)
            at = node * width + channel * HEADS
            a += queries * tile(load(scratch.keys, at, HEADS), BLOCK_LANES)
            b += queries * tile(load(scratch.keys, at + width, HEADS), BLOCK_LANES)
        store(scratch.scores, node * BLOCK_LANES, a)
        store(scratch.scores, (node + 1) * BLOCK_LANES, b)


@helper
def add_distances(scores: Singles, slopes: Singles, distances: Singles, nodes: int) -> None:
    """Each score gains its head's slope times the distance between query and node."""
    slope = load(slopes, 0, HEADS)
    for row in range(len(distances)):
        add_by_node(scores, row, slope, distances[row, :nodes])


@helper
def add_by_node(scores: Singles, row: int, heads: Vec, amounts: Singles) -> None:
    """To one query's score for each node, add `heads` times the node's amount."""
    for node in range(len(amounts)):
        at = node * BLOCK_LANES + row * HEADS
        store(scores, at, load(scores, at, HEADS) + heads * read(amounts, node))


@helper
def sum_by_node(weights: Singles, row: int, amounts: Singles) -> Vec:
    """The transpose of `add_by_node`."""
    total = splat(ZERO, HEADS)
    for node in range(len(amounts)):
        total += load(weights, node * BLOCK_LANES + row * HEADS, HEADS) * read(amounts, node)
    return total


@helper
def exponentiate(scores: Singles, nodes: int) -> Vec:
    """Return the factor that normalises them: this is the first half of a softmax."""
    peak, total = splat(LOWEST, BLOCK_LANES), splat(ZERO, BLOCK_LANES)
    for node in range(nodes):
        peak = lane_max(peak, load(scores, node * BLOCK_LANES, BLOCK_LANES))
    for node in range(nodes):
        weights = exp2(load(scores, node * BLOCK_LANES, BLOCK_LANES) - peak)
        store(scores, node * BLOCK_LANES, weights)
        total += weights
    return ONE / total


@helper
def mix_values(scratch: Scratch, factor: Vec, block: Singles) -> None:
    for pair in range(scratch.channels // 2):
        a = b = splat(ZERO, BLOCK_LANES)
        for node in range(scratch.nodes):
            weights = load(scratch.scores, node * BLOCK_LANES, BLOCK_LANES)
            at = (pair * scratch.nodes + node) * PAIR
            a += weights * tile(load(scratch.values, at, HEADS), BLOCK_LANES)
            b += weights * tile(load(scratch.values, at + HEADS, HEADS), BLOCK_LANES)
        store(block, 2 * pair * BLOCK_LANES, a * factor)
        store(block, (2 * pair + 1) * BLOCK_LANES, b * factor)


@helper
def softmax_backward(weights: Singles, factor: Vec, gradients: Singles, nodes: int) -> None:
    """Normalise the weights, and turn their gradients into those of the scores."""
    mean = splat(ZERO, BLOCK_LANES)
    for at in range(0, nodes * BLOCK_LANES, BLOCK_LANES):
        shares = load(weights, at, BLOCK_LANES) * factor
        store(weights, at, shares)
        mean += shares * load(gradients, at, BLOCK_LANES)
    for at in range(0, nodes * BLOCK_LANES, BLOCK_LANES):
        excess = load(gradients, at, BLOCK_LANES) - mean
        store(gradients, at, load(weights, at, BLOCK_LANES) * excess * _LN_2)


@subroutine
def add_products(weights: Singles, scratch: Scratch, sums: Singles, first: int) -> None:
    """Add the block's rows by their weights to each node's `sums`, from column `first` on."""
    for node in range(0, scratch.nodes, 2):
        other = min(node + 1, scratch.nodes - 1)
        own = load(weights, node * BLOCK_LANES, BLOCK_LANES)
        others = load(weights, other * BLOCK_LANES, BLOCK_LANES)
        for channel in range(scratch.channels):
            rows = load(scratch.block, channel * BLOCK_LANES, BLOCK_LANES)
            a = node * sums.shape[1] + first + channel * HEADS
            b = other * sums.shape[1] + first + channel * HEADS
            total = add_folded(load(sums, b, HEADS), others, rows)
            store(sums, a, add_folded(load(sums, a, HEADS), own, rows))
            store(sums, b, total)


@helper
def add_slopes(gradients: Singles, distances: Singles, nodes: int, sums: Singles) -> None:
    """The backward pass of `add_distances`."""
    for row in range(len(distances)):
        store(sums, 0, load(sums, 0, HEADS) + sum_by_node(gradients, row, distances[row, :nodes]))
