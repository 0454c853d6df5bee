"""The log-probabilities of finished solutions' moves, and their gradient.

A unit of remaining demand acts as one more node. Its score is spread over the others by what is
left of each, and its weight is gathered from them likewise.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.vectors import Vec, fold_sum, load, read, splat, store
from routebench.neural.architecture import (
    CLIP,
    HEAD_WIDTH,
    HEADS,
    KEYS,
    LOGIT_KEYS,
    QUERIES,
    VALUES,
    WIDTH,
)
from routebench.neural.compiled.arranging import LOGIT, Decoder
from routebench.neural.compiled.attention import (
    BLOCK_LANES,
    BLOCK_ROWS,
    Scratch,
    add_by_node,
    add_distances,
    add_products,
    add_slopes,
    attention_scratch,
    exponentiate,
    mix_values,
    put_node,
    put_rows,
    score,
    sum_by_node,
    take_rows,
    through_softmax,
)
from routebench.neural.compiled.following import Trail, make_trail, next_block, rewind
from routebench.neural.compiled.gradients import Reverse, clear, through_product
from routebench.neural.compiled.layers import instances_tile, put_nodes
from routebench.neural.compiled.logits import clip
from routebench.neural.compiled.numerics import LOG2_E, LOWEST, ONE, ZERO, aligned, exp2
from routebench.neural.compiled.states import LANES, NOWHERE, Course, course_of, padded
from routebench.neural.rules import Rules


class Replay(NamedTuple):
    """By instance. A query is a context, the current node's part if there is one, and room × step.

    An instance has one context, and for TSP one more for each sample once its first node is known.
    """

    projections: Singles
    contexts: Singles
    rules: Rules
    metric: int
    geometry: Floats
    moves: Ints
    places: Ints

    def rows(self, chosen: slice) -> "Replay":
        names = "projections", "contexts", "geometry", "moves", "places"
        arrays = {name: getattr(self, name)[chosen] for name in names}
        return self._replace(rules=self.rules.rows(chosen), **arrays)


class DecoderSums(NamedTuple):
    step: Singles
    remaining: Singles
    slopes: Singles


class _Desk(NamedTuple):
    """Attention for the glimpse, for its gradient, and for the logits."""

    ahead: Scratch
    back: Scratch
    final: Scratch
    trail: Trail
    queries: Singles
    logits: Singles
    chances: Singles


@kernel
def log_chances(decoder: Decoder, replay: Replay, out: Singles) -> None:
    """For each of the places. It is 0 where a route is over, or there was no such choice."""
    desk, out[:] = _make_desk(replay.rules), ZERO
    for k in range(len(out)):
        course = course_of(replay.rules, k, replay.metric, replay.geometry)
        _instance(desk, decoder, replay, k, course, out[k])


@subroutine
def _instance(
    desk: _Desk, decoder: Decoder, replay: Replay, k: int, course: Course, out: Singles
) -> None:
    trail, projections = desk.trail, replay.projections[k]
    _take_up(desk, decoder, projections)
    count = next_block(trail, course, replay.moves[k], replay.places[k])
    while count:
        _decode(desk, decoder, projections, replay.contexts[k], count)
        for row in range(count):
            out[trail.slots[row]] = np.log(desk.chances[row, trail.choices[row]])
        count = next_block(trail, course, replay.moves[k], replay.places[k])


@kernel
def log_chances_back(
    decoder: Decoder,
    replay: Replay,
    wanted: Singles,
    by_context: Singles,
    way: Reverse,
    sums: DecoderSums,
) -> None:
    """The projections' gradient is not kept, but goes on its `way` through their product."""
    (_, nodes, width), desk = replay.projections.shape, _make_desk(replay.rules)
    size, by_row = instances_tile(nodes), replay.projections.reshape(-1, width)
    tile = aligned((size + 1) * width).reshape(size + 1, width)
    for k in range(len(wanted)):
        course, at = course_of(replay.rules, k, replay.metric, replay.geometry), k * nodes % size
        found = tile[at : at + nodes + 1], by_context[k], sums
        _instance_back(desk, decoder, replay, k, course, wanted[k], found)
        if at + nodes == size or k == len(wanted) - 1:
            through_product(way, k * nodes - at, tile[: at + nodes], by_row[(k + 1) * nodes :])


@subroutine
def _instance_back(
    desk: _Desk,
    decoder: Decoder,
    replay: Replay,
    k: int,
    course: Course,
    wanted: Singles,
    found: tuple[Singles, Singles, DecoderSums],
) -> None:
    (by_node, by_context, sums), projections = found, replay.projections[k]
    _take_up(desk, decoder, projections)
    _fill(desk.back, decoder, projections, VALUES, KEYS)
    clear(by_node)
    count = next_block(desk.trail, course, replay.moves[k], replay.places[k])
    while count:
        factor = _decode(desk, decoder, projections, replay.contexts[k], count)
        _logits_back(desk, wanted, count, by_node, sums.slopes)
        _glimpse_back(desk, decoder, factor, count, by_node, sums.slopes)
        _queries_back(desk, count, by_node, by_context, sums.step)
        count = next_block(desk.trail, course, replay.moves[k], replay.places[k])
    for column in range(0, len(sums.remaining), WIDTH):
        _add_row(sums.remaining, column, load(by_node[-1], column, WIDTH))


@kernel
def _make_desk(rules: Rules) -> _Desk:
    nodes, splits = rules.use.shape[1], rules.kind.splits
    ahead, back, final = [attention_scratch(nodes + splits, HEAD_WIDTH) for _ in range(3)]
    queries = aligned(BLOCK_ROWS * WIDTH).reshape(BLOCK_ROWS, WIDTH)
    logits = aligned(2 * BLOCK_ROWS * (padded(nodes) + LANES)).reshape(2, BLOCK_ROWS, -1)
    return _Desk(ahead, back, final, make_trail(nodes, splits), queries, logits[0], logits[1])


@helper
def _take_up(desk: _Desk, decoder: Decoder, projections: Singles) -> None:
    _fill(desk.ahead, decoder, projections, KEYS, VALUES)
    _fill(desk.final, decoder, projections, LOGIT_KEYS, LOGIT_KEYS)
    rewind(desk.trail)


@subroutine
def _fill(scratch: Scratch, decoder: Decoder, projections: Singles, key: int, value: int) -> None:
    put_nodes(scratch, projections, key * WIDTH, value * WIDTH)
    if scratch.nodes > len(projections):
        put_node(scratch, len(projections), decoder.remaining, key * WIDTH, value * WIDTH)


@subroutine
def _decode(
    desk: _Desk, decoder: Decoder, projections: Singles, contexts: Singles, count: int
) -> Vec:
    """Leave the glimpses in `final`, and the weights in `ahead`, whose factor is returned."""
    ahead, trail, nodes = desk.ahead, desk.trail, len(projections)
    for row in range(count):
        query = load(contexts, _context(trail, row, len(contexts)) * WIDTH, WIDTH)
        query += load(decoder.step, 0, WIDTH) * trail.room[row]
        if trail.current[row] != NOWHERE:
            query += load(projections[trail.current[row]], QUERIES * WIDTH, WIDTH)
        store(desk.queries, row * WIDTH, query)
    put_rows(ahead, desk.queries[:count])
    score(ahead)
    _spread(ahead.scores, trail.left[:count])
    add_distances(ahead.scores, decoder.slopes, trail.legs[:count], nodes)
    for row in range(count):
        _bar_others(ahead.scores[row * HEADS :], trail.nodes[row, : trail.counts[row]], nodes)
    factor = exponentiate(ahead.scores, nodes)
    _gather(ahead.scores, trail.left[:count])
    mix_values(ahead, factor, desk.final.block)
    _add_block(desk.final.block, ahead.block, decoder.shortcut)
    score(desk.final)
    _spread(desk.final.scores, trail.left[:count])
    for row in range(count):
        _choose(desk, row, decoder.slopes[HEADS])
    return factor


@helper
def _context(trail: Trail, row: int, contexts: int) -> int:
    return 1 + int(trail.samples[row]) if contexts > 1 and trail.current[row] != NOWHERE else 0


@helper
def _bar_others(scores: Singles, possible: Ints, nodes: int) -> None:
    passed = 0
    for node in range(nodes):
        kept = read(possible, min(passed, len(possible) - 1)) == node
        passed += kept
        store(
            scores,
            node * BLOCK_LANES,
            load(scores, node * BLOCK_LANES, HEADS) + LOWEST * np.float32(not kept),
        )


@helper
def _choose(desk: _Desk, row: int, slope: np.float32) -> None:
    """The logits and chances of a state's possible moves. Clipped logits cannot overflow."""
    logits, chances, count = desk.logits[row], desk.chances[row], desk.trail.counts[row]
    for choice in range(count):
        node = read(desk.trail.nodes[row], choice)
        heads = load(desk.final.scores, node * BLOCK_LANES + row * HEADS, HEADS)
        logits[choice] = fold_sum(heads, 1) + slope * read(desk.trail.legs[row], node)
    clip(logits, count)
    store(logits, count, splat(np.float32(-1e3), LANES))
    total = splat(ZERO, LANES)
    for at in range(0, count, LANES):
        store(chances, at, exp2(load(logits, at, LANES) * LOG2_E))
        total += load(chances, at, LANES)
    for at in range(0, count, LANES):
        store(chances, at, load(chances, at, LANES) / fold_sum(total, 1))


@subroutine
def _logits_back(
    desk: _Desk, wanted: Singles, count: int, by_node: Singles, by_slope: Singles
) -> None:
    """Replace the glimpses by their gradients."""
    final, trail, by_leg = desk.final, desk.trail, ZERO
    clear(final.scores)
    for row in range(count):
        weight = wanted[trail.slots[row]] * np.float32(1 / (CLIP * LOGIT))
        for choice in range(trail.counts[row]):
            logit, node = read(desk.logits[row], choice), read(trail.nodes[row], choice)
            excess = np.float32(choice == trail.choices[row]) - read(desk.chances[row], choice)
            gradient = weight * excess * (np.float32(CLIP**2) - logit * logit)
            store(final.scores, node * BLOCK_LANES + row * HEADS, splat(gradient, HEADS))
            by_leg += gradient * read(trail.legs[row], node)
    by_slope[HEADS] += by_leg
    _gather(final.scores, trail.left[:count])
    add_products(final.scores, final, by_node, LOGIT_KEYS * WIDTH)
    mix_values(final, splat(ONE, BLOCK_LANES), final.block)


@subroutine
def _glimpse_back(
    desk: _Desk, decoder: Decoder, factor: Vec, count: int, by_node: Singles, by_slope: Singles
) -> None:
    """Leave the queries' gradients in `back`."""
    ahead, back, left, nodes = desk.ahead, desk.back, desk.trail.left[:count], len(by_node) - 1
    clear(back.block)
    _add_block(back.block, desk.final.block, ONE)
    score(back)
    _spread(back.scores, left)
    through_softmax(ahead.scores, factor, back.scores, nodes)
    add_slopes(back.scores, desk.trail.legs[:count], nodes, by_slope)
    _gather(ahead.scores, left)
    _gather(back.scores, left)
    add_products(ahead.scores, back, by_node, VALUES * WIDTH)
    add_products(back.scores, ahead, by_node, KEYS * WIDTH)
    mix_values(back, splat(ONE, BLOCK_LANES), back.block)
    _add_block(back.block, desk.final.block, decoder.shortcut)


@subroutine
def _queries_back(
    desk: _Desk, count: int, by_node: Singles, by_context: Singles, by_step: Singles
) -> None:
    trail = desk.trail
    take_rows(desk.back, desk.queries)
    for row in range(count):
        gradient = load(desk.queries, row * WIDTH, WIDTH)
        _add_row(by_context, _context(trail, row, len(by_context)) * WIDTH, gradient)
        _add_row(by_step, 0, gradient * trail.room[row])
        if trail.current[row] != NOWHERE:
            _add_row(by_node[trail.current[row]], QUERIES * WIDTH, gradient)


@helper
def _add_row(sums: Singles, at: int, row: Vec) -> None:
    store(sums, at, load(sums, at, WIDTH) + row)


@helper
def _add_block(sums: Singles, block: Singles, factor: np.float32) -> None:
    for at in range(0, len(block) if factor else 0, WIDTH):
        _add_row(sums, at, load(block, at, WIDTH) * factor)


@helper
def _spread(scores: Singles, left: Singles) -> None:
    for row in range(len(left)):
        unit = load(scores, left.shape[1] * BLOCK_LANES + row * HEADS, HEADS)
        add_by_node(scores, row, unit, left[row])


@helper
def _gather(weights: Singles, left: Singles) -> None:
    for row in range(len(left) if left.shape[1] else 0):
        total = sum_by_node(weights, row, left[row])
        store(weights, left.shape[1] * BLOCK_LANES + row * HEADS, total)
