"""Self-attention. A vector holds all heads of a few queries. No n × n array exists."""

from typing import NamedTuple

import numpy as np

from routebench.arrays import Singles
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.vectors import WIDE_REGISTERS, Vec, lane_max, load, read, splat, store, tile
from routebench.neural.architecture import HEAD_WIDTH, HEADS, WIDTH
from routebench.neural.compiled.numerics import LOWEST, ONE, ZERO, aligned, exp2

BLOCK_ROWS = 8 if WIDE_REGISTERS else 4
BLOCK_LANES = BLOCK_ROWS * HEADS
_PAIR = 2 * HEADS


class Scratch(NamedTuple):
    keys: Singles
    values: Singles  # By pair of channels within a head, then by node.
    block: Singles  # The queries, and later their results: by channel, then by query.
    scores: Singles


@kernel
def attention_scratch(nodes: int) -> Scratch:
    rows = (nodes + 1) * WIDTH
    return Scratch(
        aligned(rows),
        aligned(rows),
        aligned(BLOCK_ROWS * WIDTH),
        aligned((nodes + 1) * BLOCK_LANES),
    )


@subroutine
def attend(
    qkv: Singles, features: Singles, slopes: Singles, sloped: bool, out: Singles, scratch: Scratch
) -> None:
    nodes, block = len(features), scratch.block
    for node in range(nodes):
        put_node(scratch, nodes, node, qkv, (3 * node + 1) * WIDTH, (3 * node + 2) * WIDTH)
    for first in range(0, nodes, BLOCK_ROWS):
        count = min(BLOCK_ROWS, nodes - first)
        for query in range(count):
            put_row(block, query, qkv, 3 * (first + query) * WIDTH)
        score(scratch, nodes)
        if sloped:
            _add_distances(features, slopes, first, count, scratch.scores)
        mix_values(scratch, nodes, ONE / exponentiate(scratch.scores, nodes))
        for query in range(count):
            take_row(block, query, out, (first + query) * WIDTH)


@helper
def put_node(scratch: Scratch, nodes: int, node: int, rows: Singles, key: int, value: int) -> None:
    """`key` and `value` are offsets in `rows`."""
    store(scratch.keys, node * WIDTH, load(rows, key, WIDTH))
    for pair in range(HEAD_WIDTH // 2):
        both = load(rows, value + pair * _PAIR, _PAIR)
        store(scratch.values, (pair * nodes + node) * _PAIR, both)


@helper
def put_row(block: Singles, query: int, rows: Singles, at: int) -> None:
    for channel in range(HEAD_WIDTH):
        store(block, channel * BLOCK_LANES + query * HEADS, load(rows, at + channel * HEADS, HEADS))


@helper
def take_row(block: Singles, query: int, rows: Singles, at: int) -> None:
    for channel in range(HEAD_WIDTH):
        store(rows, at + channel * HEADS, load(block, channel * BLOCK_LANES + query * HEADS, HEADS))


@helper
def score(scratch: Scratch, nodes: int) -> None:
    for node in range(0, nodes, 2):
        a = b = splat(ZERO, BLOCK_LANES)
        for channel in range(HEAD_WIDTH):
            queries, at = (
                load(scratch.block, channel * BLOCK_LANES, BLOCK_LANES),
                node * WIDTH + channel * HEADS,
            )
            a += queries * tile(load(scratch.keys, at, HEADS), BLOCK_LANES)
            b += queries * tile(load(scratch.keys, at + WIDTH, HEADS), BLOCK_LANES)
        store(scratch.scores, node * BLOCK_LANES, a)
        store(scratch.scores, (node + 1) * BLOCK_LANES, b)


@helper
def _add_distances(
    features: Singles, slopes: Singles, first: int, count: int, scores: Singles
) -> None:
    nodes, stride = features.shape
    slope = load(slopes, 0, HEADS) * np.sqrt(np.float32(nodes))
    for query in range(count):
        x, y = features[first + query, 0], features[first + query, 1]
        for node in range(nodes):
            dx, dy = read(features, node * stride) - x, read(features, node * stride + 1) - y
            at = node * BLOCK_LANES + query * HEADS
            store(scores, at, load(scores, at, HEADS) + slope * np.sqrt(dx * dx + dy * dy))


@helper
def exponentiate(scores: Singles, nodes: int) -> Vec:
    peak, total = splat(LOWEST, BLOCK_LANES), splat(ZERO, BLOCK_LANES)
    for node in range(nodes):
        peak = lane_max(peak, load(scores, node * BLOCK_LANES, BLOCK_LANES))
    for node in range(nodes):
        weights = exp2(load(scores, node * BLOCK_LANES, BLOCK_LANES) - peak)
        store(scores, node * BLOCK_LANES, weights)
        total += weights
    return total


@helper
def mix_values(scratch: Scratch, nodes: int, shares: Vec) -> None:
    for pair in range(HEAD_WIDTH // 2):
        a = b = splat(ZERO, BLOCK_LANES)
        for node in range(nodes):
            weights, at = (
                load(scratch.scores, node * BLOCK_LANES, BLOCK_LANES),
                (pair * nodes + node) * _PAIR,
            )
            a += weights * tile(load(scratch.values, at, HEADS), BLOCK_LANES)
            b += weights * tile(load(scratch.values, at + HEADS, HEADS), BLOCK_LANES)
        store(scratch.block, 2 * pair * BLOCK_LANES, a * shares)
        store(scratch.block, (2 * pair + 1) * BLOCK_LANES, b * shares)
