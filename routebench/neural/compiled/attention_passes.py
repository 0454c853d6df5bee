"""Attention and its gradient for training, on torch's rows, whose channels go head by head.

With so few nodes and such narrow heads, torch spends longer moving scores than working them out.
The backward pass works the shares out again, so here too no n × n × heads array exists.
"""

from typing import NamedTuple

import numpy as np

from routebench.arrays import Flags, Singles
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.vectors import Vec, fold_sum, load, read, splat, store, transposed
from routebench.neural.architecture import HEAD_WIDTH, HEADS, WIDTH
from routebench.neural.compiled.attention import (
    BLOCK_LANES,
    BLOCK_ROWS,
    Scratch,
    attention_scratch,
    exponentiate,
    mix_values,
    put_node,
    put_row,
    score,
    take_row,
)
from routebench.neural.compiled.numerics import LOG2_E, LOWEST, ONE, ZERO, aligned

_SCALE, _BASE_TWO = np.float32(HEAD_WIDTH**-0.5), np.float32(LOG2_E)


class Attention(NamedTuple):
    """Arrays by instance. `apart` and `possible` are by query and node, and may have no columns."""

    queries: Singles
    keys: Singles
    values: Singles
    apart: Singles
    possible: Flags


@kernel
def forward(given: Attention, slopes: Singles, out: Singles) -> None:
    """Each score gains its head's slope times how far the two are `apart`."""
    (count, rows), nodes = out.shape[:2], given.keys.shape[1]
    scratch, spare = attention_scratch(nodes), aligned(2 * WIDTH)
    for k in range(count):
        _put_nodes(scratch, given.keys[k], given.values[k], spare)
        for first in range(0, rows, BLOCK_ROWS):
            _score_block(given, k, first, slopes, scratch, spare)
            mix_values(scratch, nodes, ONE / exponentiate(scratch.scores, nodes))
            _take_rows(scratch.block, out[k, first : first + BLOCK_ROWS], spare)


@kernel
def backward(
    given: Attention,
    slopes: Singles,
    wanted: Singles,
    found: tuple[Singles, Singles, Singles, Singles],
) -> None:
    """From the output's gradient, those of the queries, keys, values and each instance's slopes."""
    (count, rows), nodes = wanted.shape[:2], given.keys.shape[1]
    # The way back is attention too, with keys and values in each other's places.
    ahead, back, spare = attention_scratch(nodes), attention_scratch(nodes), aligned(2 * WIDTH)
    queries, keys, values, by_slope = found
    for k in range(count):
        _put_nodes(ahead, given.keys[k], given.values[k], spare)
        _put_nodes(back, given.values[k], given.keys[k], spare)
        keys[k], values[k], by_slope[k] = ZERO, ZERO, ZERO
        for first in range(0, rows, BLOCK_ROWS):
            _score_block(given, k, first, slopes, ahead, spare)
            _put_rows(back.block, wanted[k, first : first + BLOCK_ROWS], ONE, spare)
            score(back, nodes)
            _through_softmax(ahead.scores, back.scores, nodes)
            _add_products(ahead.scores, back.block, values[k])
            _add_products(back.scores, ahead.block, keys[k])
            _add_slopes(back.scores, given.apart[k, first : first + BLOCK_ROWS], by_slope[k])
            mix_values(back, nodes, splat(_SCALE, BLOCK_LANES))
            _take_rows(back.block, queries[k, first : first + BLOCK_ROWS], spare)
        _finish(keys[k], ONE / _BASE_TWO)
        _finish(values[k], ONE)


@helper
def _interleaved(rows: Singles, row: int) -> Vec:
    return transposed(load(rows, row * WIDTH, WIDTH), HEADS)


@subroutine
def _put_nodes(scratch: Scratch, keys: Singles, values: Singles, spare: Singles) -> None:
    for node in range(len(keys)):
        store(spare, 0, _interleaved(keys, node))
        store(spare, WIDTH, _interleaved(values, node))
        put_node(scratch, len(keys), node, spare, 0, WIDTH)


@subroutine
def _put_rows(block: Singles, rows: Singles, factor: np.float32, spare: Singles) -> None:
    """The rest of the block is zero, and so adds nothing to any gradient."""
    for row in range(BLOCK_ROWS):
        store(spare, 0, _interleaved(rows, row) * factor if row < len(rows) else splat(ZERO, WIDTH))
        put_row(block, row, spare, 0)


@subroutine
def _take_rows(block: Singles, rows: Singles, spare: Singles) -> None:
    for row in range(len(rows)):
        take_row(block, row, spare, 0)
        store(rows, row * WIDTH, transposed(load(spare, 0, WIDTH), HEAD_WIDTH))


@subroutine
def _finish(rows: Singles, factor: np.float32) -> None:
    for at in range(0, rows.size, WIDTH):
        store(rows, at, transposed(load(rows, at, WIDTH), HEAD_WIDTH) * factor)


@subroutine
def _score_block(
    given: Attention, k: int, first: int, slopes: Singles, scratch: Scratch, spare: Singles
) -> None:
    queries, scores = given.queries[k, first : first + BLOCK_ROWS], scratch.scores
    _put_rows(scratch.block, queries, _SCALE * _BASE_TWO, spare)
    score(scratch, given.keys.shape[1])
    slope = load(slopes, 0, HEADS) * _BASE_TWO
    for row in range(len(queries)):
        apart, possible = given.apart[k, first + row], given.possible[k, first + row]
        for node in range(len(apart)):
            at = node * BLOCK_LANES + row * HEADS
            store(scores, at, load(scores, at, HEADS) + slope * read(apart, node))
        for node in range(len(possible)):
            at = node * BLOCK_LANES + row * HEADS
            store(scores, at, load(scores, at, HEADS) + LOWEST * (not possible[node]))


@helper
def _through_softmax(scores: Singles, gradients: Singles, nodes: int) -> None:
    """Turn the scores into shares, and the shares' gradients into those of the scores."""
    factor, mean = ONE / exponentiate(scores, nodes), splat(ZERO, BLOCK_LANES)
    for at in range(0, nodes * BLOCK_LANES, BLOCK_LANES):
        shares = load(scores, at, BLOCK_LANES) * factor
        store(scores, at, shares)
        mean += shares * load(gradients, at, BLOCK_LANES)
    for at in range(0, nodes * BLOCK_LANES, BLOCK_LANES):
        store(
            gradients, at, load(scores, at, BLOCK_LANES) * (load(gradients, at, BLOCK_LANES) - mean)
        )


@subroutine
def _add_products(weights: Singles, block: Singles, sums: Singles) -> None:
    """To each node's row, add the block's rows times their weights on that node."""
    for channel in range(0, HEAD_WIDTH, 2):
        one = load(block, channel * BLOCK_LANES, BLOCK_LANES)
        other = load(block, (channel + 1) * BLOCK_LANES, BLOCK_LANES)
        for node in range(len(sums)):
            weight, at = (
                load(weights, node * BLOCK_LANES, BLOCK_LANES),
                node * WIDTH + channel * HEADS,
            )
            store(sums, at, load(sums, at, HEADS) + fold_sum(weight * one, HEADS))
            store(sums, at + HEADS, load(sums, at + HEADS, HEADS) + fold_sum(weight * other, HEADS))


@helper
def _add_slopes(gradients: Singles, apart: Singles, sums: Singles) -> None:
    for row in range(len(apart)):
        total = load(sums, 0, HEADS)
        for node in range(apart.shape[1]):
            total += load(gradients, node * BLOCK_LANES + row * HEADS, HEADS) * apart[row, node]
        store(sums, 0, total)
