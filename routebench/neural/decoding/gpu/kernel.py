"""Whole rollouts in one launch. A program keeps a block of one instance's samples in registers."""

from types import FunctionType
from typing import Any

import triton
import triton.language as tl

from routebench.kernels import randomness
from routebench.neural.decoding import config, rules
from routebench.neural.models import attention_shapes as shapes
from routebench.problems import routes

WIDTH, HEADS, HEAD_WIDTH = map(tl.constexpr, (shapes.WIDTH, shapes.HEADS, shapes.HEAD_WIDTH))
KEYS, VALUES, LOGIT_KEYS, QUERIES, ANCHORS = (
    tl.constexpr(part * shapes.WIDTH)
    for part in (shapes.KEYS, shapes.VALUES, shapes.LOGIT_KEYS, shapes.QUERIES, shapes.ANCHORS)
)
CLIP, END, STEP_PLACES = map(tl.constexpr, (shapes.CLIP, routes.END, config.STEP_PLACES))
STEP, FIRST_MIX, SECOND_MIX = (
    tl.constexpr(int(word)) for word in (randomness.STEP, *randomness.MULTIPLIERS)
)
SCORE_SCALE, LOGIT_SCALE = (tl.constexpr(size**-0.5) for size in (shapes.HEAD_WIDTH, shapes.WIDTH))
EXCLUDED = tl.constexpr(-1e30)


@triton.jit
def _minimum(a, b):
    return tl.minimum(a, b)


def _jitted(rule: Any) -> Any:
    """One of `rules`, which the other back ends run too."""
    names = {"__name__": __name__, "tl": tl, "minimum_of": _minimum}
    names |= dict.fromkeys(("Any", "Kind", "tuple"), tl.constexpr(None))
    return triton.jit(FunctionType(rule.__code__, names))


usage_after, may_return, advance, step_cost, is_over = map(
    _jitted, (rules.usage_after, rules.may_return, rules.advance, rules.step_cost, rules.is_over)
)


@triton.jit
def rollout_kernel(
    network,
    data,
    streams,
    moves,
    costs,
    nodes,
    samples,
    first_sample,
    steps,
    temperature,
    kind,
    variant,
    BLOCK: tl.constexpr,
    NODES: tl.constexpr,
):
    blocks = tl.cdiv(samples, BLOCK)
    row = (tl.program_id(0) // blocks).to(tl.int64)
    sample = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    node = tl.arange(0, NODES)[None, :]
    real, at = node < nodes, row * nodes
    need = tl.load(data.need + at + node, real, 0.0)
    ceiling = tl.load(data.ceiling + at + node, real, 0.0)
    budget, quota = tl.load(data.budget + row), tl.load(data.quota + row)
    unit, stream = tl.load(data.unit + row), tl.load(streams + row).to(tl.uint64)
    distances = data.legs + at * nodes

    used, cost = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float64)
    current = tl.full([BLOCK], 0 if kind.has_depot else -1, tl.int32)
    first, over = current, sample >= samples
    left = tl.load(data.use + at + node, real, 0.0).broadcast_to(BLOCK, NODES)
    unserved = real & (node > current[:, None])
    if kind.splits:
        unserved &= left > 0
    step = 0
    while (step < steps) & (tl.min(over.to(tl.int32)) == 0):
        legs = 0.0
        if variant.distance or kind.spends_length:
            moved = real & (current[:, None] >= 0)
            legs = tl.load(distances + current[:, None] * nodes + node, moved, 0.0)
        mask = unserved & (usage_after(kind, used[:, None], need, legs) <= ceiling)
        mask &= ~over[:, None]
        home = over
        if kind.has_depot:
            stuck = tl.max(mask.to(tl.int32), 1) == 0
            home = may_return(kind, current == 0, used, quota, stuck)
        mask |= (node == 0) & home[:, None]

        if variant.multistart and step == 0:
            ranks = tl.cumsum(mask.to(tl.int32), 1)
            wanted = (first_sample + sample) % tl.max(ranks, 1)
            chosen = tl.sum((ranks <= wanted[:, None]).to(tl.int32), 1)
        else:
            state = current, first, (budget - used) * unit, legs, left * unit
            logits = _logits(network, row, nodes, state, mask, kind, variant, NODES)
            if variant.draws:
                place = ((first_sample + sample).to(tl.int64) * STEP_PLACES + step).to(tl.uint64)
                chosen = _sample(logits / temperature, mask, _uniform_at(stream, place), node)
            else:
                chosen = tl.argmax(logits, 1)

        is_chosen = node == chosen[:, None]
        leg = tl.load(distances + current * nodes + chosen, current >= 0, 0.0)
        if kind.splits:
            due = tl.sum(tl.where(is_chosen, left, 0.0), 1)
        else:
            due = tl.load(data.use + at + chosen)
        used, rest = advance(kind, chosen, used, budget, due, leg)
        if kind.splits:
            left = tl.where(is_chosen, rest[:, None], left)
        unserved &= ~(is_chosen & (rest[:, None] == 0))
        current, first = chosen, tl.where(first < 0, chosen, first)
        ends = is_over(kind, chosen, tl.max(unserved.to(tl.int32), 1) == 0)
        length = leg.to(tl.float64) + tl.load(distances + chosen * nodes + first, ends, 0.0)
        cost += tl.where(over, 0.0, step_cost(kind, length, tl.load(data.gain + at + chosen)))
        tl.store(moves + (row * samples + sample) * steps + step, chosen, ~over)
        over |= ends
        step += 1
    tl.store(costs + row * samples + sample, cost, sample < samples)


@triton.jit
def _logits(network, row, nodes, state, mask, kind, variant, NODES: tl.constexpr):
    """`AttentionModel.logits`, one head at a time."""
    current, first, room, legs, left = state
    stride: tl.constexpr = ANCHORS if kind.has_depot else ANCHORS + WIDTH
    projections, node = network.projections + row * nodes * stride, tl.arange(0, NODES)
    by_column, by_row = projections + node[None, :] * stride, projections + node[:, None] * stride
    raw, root = tl.zeros(mask.shape, tl.float32), tl.sqrt(nodes.to(tl.float32))
    for head in range(HEADS):
        channel = head * HEAD_WIDTH + tl.arange(0, HEAD_WIDTH)
        across, down = channel[None, :], channel[:, None]
        query = tl.load(projections + tl.maximum(current, 0)[:, None] * stride + QUERIES + across)
        graph, step = tl.load(network.graph + row * WIDTH + across), tl.load(network.step + across)
        if kind.has_depot:
            query = query + graph + room[:, None] * step
        else:
            query += tl.load(
                projections + tl.maximum(first, 0)[:, None] * stride + ANCHORS + across
            )
            query = tl.where(first[:, None] < 0, step, query) + graph

        keys = tl.load(by_column + KEYS + down, node[None, :] < nodes, 0.0)
        scores = tl.dot(query * SCORE_SCALE, keys, input_precision=variant.precision)
        if kind.splits:
            key = tl.load(network.remaining + KEYS + across) * SCORE_SCALE
            scores += tl.sum(query * key, 1)[:, None] * left
        if variant.distance:
            scores -= legs * (tl.load(network.distance + head) * root)
        scores = tl.where(mask, scores, EXCLUDED)
        weights = tl.exp(scores - tl.max(scores, 1)[:, None])

        values = tl.load(by_row + VALUES + across, node[:, None] < nodes, 0.0)
        glimpse = tl.dot(weights, values, input_precision=variant.precision)
        if kind.splits:
            value = tl.load(network.remaining + VALUES + across)
            glimpse += tl.sum(weights * left, 1)[:, None] * value
        glimpse /= tl.sum(weights, 1)[:, None]
        if variant.shortcut:
            glimpse += query

        logit_keys = tl.load(by_column + LOGIT_KEYS + down, node[None, :] < nodes, 0.0)
        raw = tl.dot(glimpse, logit_keys, raw, input_precision=variant.precision)
        if kind.splits:
            logit_key = tl.load(network.remaining + LOGIT_KEYS + across)
            raw += tl.sum(glimpse * logit_key, 1)[:, None] * left
    raw *= LOGIT_SCALE
    if variant.distance:
        raw -= legs * (tl.load(network.distance + HEADS) * root)
    return tl.where(mask, CLIP - 2 * CLIP / (tl.exp(tl.minimum(2 * raw, 40.0)) + 1), EXCLUDED)


@triton.jit
def _sample(logits, mask, uniforms, node):
    weights = tl.where(mask, tl.exp(logits - tl.max(logits, 1)[:, None]), 0.0)
    # A parallel running sum may wobble in its last bit, so impossible moves are ruled out again.
    sums = tl.where(weights > 0, tl.cumsum(weights, 1), 0.0)
    passed = sums > (uniforms * tl.max(sums, 1))[:, None]
    return tl.min(tl.where(passed, node, node.shape[1]), 1)


@triton.jit
def _uniform_at(stream, place):
    """`randomness.uniform_at`."""
    word = stream + place * tl.full([], STEP, tl.uint64)
    word = (word ^ (word >> 30)) * tl.full([], FIRST_MIX, tl.uint64)
    word = (word ^ (word >> 27)) * tl.full([], SECOND_MIX, tl.uint64)
    return (word >> 40).to(tl.float32) * 2.0**-24
