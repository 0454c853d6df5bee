"""The decoder proper: the possible moves from a few states, and the network's logits for them."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from routebench.common.arrays import Ints, Singles, Words
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.numerics import LOWEST, NEGLIGIBLE, ONE, ZERO, aligned_zeros, exp2
from routebench.kernels.vectors import (
    Vec,
    fold_max,
    fold_sum,
    lane_max,
    lane_min,
    lanes_above,
    load,
    read,
    splat,
    store,
    sum_groups,
    tile,
)
from routebench.neural.decoding.cpu.states import LANES, InstanceData, States, padded, resources_of
from routebench.neural.decoding.cpu.tables import Tables, anchor_row, current_row
from routebench.neural.decoding.rules import (
    LATEST,
    MOST_PICKED,
    OPENS,
    REACH,
    may_return,
    overrun,
    shows_left,
    usage_after,
    waiting_time,
)
from routebench.neural.models.attention_shapes import CLIP, HALF, HEADS, LOGIT_KEYS, VALUES, WIDTH

# States are evaluated this many at a time, so that first the values and then the logit keys stay
# in the first-level cache.
BLOCK = 16
_HEAD_LANES = HEADS * LANES


class Choices(NamedTuple):
    """For each state of a block: its possible moves in node order, and their logits."""

    counts: Ints
    nodes: Ints
    logits: Singles
    glimpses: Singles
    weights: Singles
    bits: Words


@allocating
def make_choices(states: int, nodes: int) -> Choices:
    width = padded(nodes) + LANES
    return Choices(
        np.empty(states, np.int32),
        np.zeros((states, width), np.int32),
        aligned_zeros(states * width).reshape(states, width),
        aligned_zeros(BLOCK * WIDTH),
        aligned_zeros(width * HEADS),
        np.empty(nodes // 64 + 1, np.uint64),
    )


@helper
def evaluate(
    tables: Tables,
    data: InstanceData,
    states: States,
    first: int,
    count: int,
    choices: Choices,
    slot: int,
) -> None:
    """Fill `count` slots of `choices` from `slot` on, for the states from `first` on."""
    for k in range(count):
        row = current_row(tables, data, states.current[first + k])
        nodes = choices.nodes[slot + k]
        found = choices.counts[slot + k] = list_moves(
            data, states, first + k, tables.legs[row], nodes, choices.bits
        )
        if found > 1:
            _glimpse(tables, data, states, first + k, row, nodes, found, choices, k * WIDTH)
    for k in range(count):
        nodes = choices.nodes[slot + k]
        logits = choices.logits[slot + k]
        found = choices.counts[slot + k]
        logits[0] = 0
        if found > 1:
            if tables.shortcut:
                _add_query(tables, data, states, first + k, choices.glimpses, k * WIDTH)
            glimpse = load(choices.glimpses, k * WIDTH, WIDTH)
            for place in range(found):
                keys = load(tables.logit_keys, read(nodes, place) * WIDTH, WIDTH)
                store(choices.weights, place * HEADS, fold_sum(glimpse * keys, HEADS))
            _finish(tables, data, states, first + k, glimpse, nodes, found, choices.weights, logits)
        store(logits, found, splat(LOWEST, LANES))


@helper
def peak_of(logits: Singles, count: int) -> np.float32:
    peak = load(logits, 0, LANES)
    for at in range(LANES, count, LANES):
        peak = lane_max(peak, load(logits, at, LANES))
    return np.float32(fold_max(peak, 1))


@helper
def list_moves(
    data: InstanceData, states: States, state: int, legs: Singles, nodes: Ints, possible: Words
) -> int:
    kind, used, words = data.kind, states.used[state], states.unserved.shape[1]
    fitting = np.uint64(0)
    for word in range(words):
        blocked = 0
        for at in range(64 * word, min(64 * word + 64, data.nodes), LANES):
            weight = usage_after(kind, used, load(data.need, at, LANES), load(legs, at, LANES))
            blocked |= lanes_above(weight, load(data.ceiling, at, LANES)) << (at & 63)
        if kind.has_resources:
            blocked |= _blocked_by_resources(data, states, state, legs, word)
        possible[word] = states.unserved[state, word] & ~np.uint64(blocked)
        fitting |= possible[word]
    at_depot = states.current[state] == 0
    if kind.has_depot and may_return(kind, at_depot, used, data.quota, fitting == 0):
        possible[0] |= np.uint64(1)
    found = np.uint64(0)
    for word in range(words):
        bits = possible[word]
        while bits:
            nodes[found] = 64 * word + np.int64(trailing_zeros(bits))
            found, bits = found + np.uint64(1), bits & (bits - np.uint64(1))
    return np.int64(found)  # type: ignore[return-value]


@subroutine
def _blocked_by_resources(
    data: InstanceData, states: States, state: int, legs: Singles, word: int
) -> int:
    """A bit for each of 64 nodes. It also notes how long the vehicle would wait at them."""
    resources, limits, blocked = resources_of(states, state), data.limits, 0
    for at in range(64 * word, min(64 * word + 64, data.nodes), LANES):
        leg, latest = load(legs, at, LANES), load(limits[LATEST], at, LANES)
        reach, most_picked = load(limits[REACH], at, LANES), load(limits[MOST_PICKED], at, LANES)
        excess = overrun(resources, leg, data.pace, latest, reach, most_picked)
        blocked |= lanes_above(excess, ZERO) << (at & 63)
        wait = waiting_time(resources[0], leg, data.pace, load(limits[OPENS], at, LANES))
        store(states.left[state], at, wait * data.budget)
    return blocked


@helper
def _glimpse(
    tables: Tables,
    data: InstanceData,
    states: States,
    state: int,
    row: int,
    nodes: Ints,
    count: int,
    choices: Choices,
    target: int,
) -> None:
    weights, width, left = choices.weights, tables.scores.shape[1], states.left[state]
    own, anchor = row * width, anchor_row(tables, states.first[state]) * width
    context = (data.budget - states.used[state]) * data.unit
    per_demand = _score(tables, own, anchor, context, data.nodes) * data.unit
    peak = splat(LOWEST, HEADS)
    for place in range(count):
        node = read(nodes, place)
        score = _score(tables, own, anchor, context, node)
        if shows_left(data.kind):
            score += per_demand * read(left, node)
        store(weights, place * HEADS, score)
        peak = lane_max(peak, score)
    total = demand = splat(ZERO, HEADS)
    for place in range(count):
        weight = exp2(load(weights, place * HEADS, HEADS) - peak)
        store(weights, place * HEADS, weight)
        total += weight
        if shows_left(data.kind):
            demand += weight * read(left, read(nodes, place))
    for half in range(2):
        remaining = load(tables.remaining, VALUES * WIDTH + half * HALF, HALF)
        mixed = tile(demand * data.unit, HALF) * remaining
        for place in range(count):
            values = load(tables.values, (half * data.nodes + read(nodes, place)) * HALF, HALF)
            mixed += tile(load(weights, place * HEADS, HEADS), HALF) * values
        store(choices.glimpses, target + half * HALF, mixed * tile(ONE / total, HALF))


@helper
def _add_query(
    tables: Tables, data: InstanceData, states: States, state: int, glimpses: Singles, at: int
) -> None:
    context = (data.budget - states.used[state]) * data.unit
    own = load(tables.queries, (states.current[state] + 1) * WIDTH, WIDTH)
    anchor = load(tables.queries, (data.nodes + states.first[state] + 2) * WIDTH, WIDTH)
    store(glimpses, at, load(glimpses, at, WIDTH) + (own + anchor * context) * tables.shortcut)


@helper
def _score(tables: Tables, own: int, anchor: int, context: np.float32, node: int) -> Vec:
    at = node * HEADS
    return load(tables.scores, own + at, HEADS) + load(tables.scores, anchor + at, HEADS) * context


@helper
def _finish(
    tables: Tables,
    data: InstanceData,
    states: States,
    state: int,
    glimpse: Vec,
    nodes: Ints,
    count: int,
    products: Singles,
    logits: Singles,
) -> None:
    """Add up each move's products over the heads, add the optional terms, and clip."""
    for at in range(0, count, LANES):
        store(logits, at, sum_groups(load(products, at * HEADS, _HEAD_LANES), HEADS))
    if shows_left(data.kind):
        key = load(tables.remaining, LOGIT_KEYS * WIDTH, WIDTH)
        _add_term(logits, nodes, count, states.left[state], fold_sum(glimpse * key, 1) * data.unit)
    if len(tables.logit_biases):
        _add_term(logits, nodes, count, tables.logit_biases, ONE)
    if tables.slope[HEADS]:
        legs = tables.legs[current_row(tables, data, states.current[state])]
        _add_term(logits, nodes, count, legs, tables.slope[HEADS])
    clip(logits, count)


@helper
def clip(logits: Singles, count: int) -> None:
    for at in range(0, count, LANES):
        growth = exp2(lane_min(load(logits, at, LANES), -NEGLIGIBLE))
        store(logits, at, CLIP - 2 * CLIP / (growth + ONE))


@helper
def _add_term(
    logits: Singles, nodes: Ints, count: int, values: Singles, factor: np.float32
) -> None:
    for place in range(count):
        logits[place] += read(values, read(nodes, place)) * factor
