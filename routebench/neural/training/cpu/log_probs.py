"""The log-probabilities of finished solutions' moves, and their gradient.

A unit of remaining demand acts as one more node. Its score is spread over the others by what is
left of each, and its weight is gathered from them likewise.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles
from routebench.kernels.compiling import allocating, helper, kernel, subroutine
from routebench.kernels.numerics import LOG2_E, LOWEST, ONE, ZERO, aligned_zeros, exp2
from routebench.kernels.vectors import Vec, fold_sum, load, read, splat, store
from routebench.neural.decoding.cpu import attention
from routebench.neural.decoding.cpu.attention import BLOCK_LANES, BLOCK_ROWS, Scratch
from routebench.neural.decoding.cpu.layers import instances_tile, put_nodes
from routebench.neural.decoding.cpu.logits import clip
from routebench.neural.decoding.cpu.states import (
    LANES,
    NOWHERE,
    InstanceData,
    instance_data,
    padded,
)
from routebench.neural.decoding.cpu.weight_layout import LOGIT, DecoderWeights
from routebench.neural.decoding.rules import Rules, shows_left
from routebench.neural.models.attention_shapes import (
    CLIP,
    HEAD_WIDTH,
    HEADS,
    KEYS,
    LOGIT_KEYS,
    QUERIES,
    VALUES,
    WIDTH,
)
from routebench.neural.training.cpu import trajectories
from routebench.neural.training.cpu.gradients import LinearBackward, clear, gemm_backward
from routebench.neural.training.cpu.trajectories import Trajectory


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


class _Workspace(NamedTuple):
    """Attention for the glimpse, for its gradient, and for the logits."""

    forward: Scratch
    back: Scratch
    final: Scratch
    trajectory: Trajectory
    queries: Singles
    logits: Singles
    probs: Singles


@kernel
def log_probs(decoder: DecoderWeights, replay: Replay, out: Singles) -> None:
    """For each of the places. It is 0 where a route is over, or there was no such choice."""
    workspace, out[:] = _make_workspace(replay.rules), ZERO
    for k in range(len(out)):
        data = instance_data(replay.rules, k, replay.metric, replay.geometry)
        _instance(workspace, decoder, replay, k, data, out[k])


@subroutine
def _instance(
    workspace: _Workspace,
    decoder: DecoderWeights,
    replay: Replay,
    k: int,
    data: InstanceData,
    out: Singles,
) -> None:
    trajectory, projections = workspace.trajectory, replay.projections[k]
    _load_instance(workspace, decoder, projections)
    count = trajectories.next_block(trajectory, data, replay.moves[k], replay.places[k])
    while count:
        _decode(workspace, decoder, projections, replay.contexts[k], count)
        for row in range(count):
            out[trajectory.slots[row]] = np.log(workspace.probs[row, trajectory.choices[row]])
        count = trajectories.next_block(trajectory, data, replay.moves[k], replay.places[k])


@kernel
def log_probs_backward(
    decoder: DecoderWeights,
    replay: Replay,
    grad_out: Singles,
    grad_contexts: Singles,
    linear_grad: LinearBackward,
    sums: DecoderSums,
) -> None:
    """The projections' gradient is not kept, but passed on through their linear layer."""
    (_, nodes, width), workspace = replay.projections.shape, _make_workspace(replay.rules)
    size, by_row = instances_tile(nodes), replay.projections.reshape(-1, width)
    tile = aligned_zeros((size + 1) * width).reshape(size + 1, width)
    for k in range(len(grad_out)):
        data, at = instance_data(replay.rules, k, replay.metric, replay.geometry), k * nodes % size
        grad_in = tile[at : at + nodes + 1], grad_contexts[k], sums
        _instance_backward(workspace, decoder, replay, k, data, grad_out[k], grad_in)
        if at + nodes == size or k == len(grad_out) - 1:
            upcoming = by_row[(k + 1) * nodes :]
            gemm_backward(linear_grad, k * nodes - at, tile[: at + nodes], upcoming)


@subroutine
def _instance_backward(
    workspace: _Workspace,
    decoder: DecoderWeights,
    replay: Replay,
    k: int,
    data: InstanceData,
    grad_out: Singles,
    grad_in: tuple[Singles, Singles, DecoderSums],
) -> None:
    (grad_nodes, grad_contexts, sums), projections = grad_in, replay.projections[k]
    _load_instance(workspace, decoder, projections)
    _fill(workspace.back, decoder, projections, VALUES, KEYS)
    clear(grad_nodes)
    count = trajectories.next_block(workspace.trajectory, data, replay.moves[k], replay.places[k])
    while count:
        factor = _decode(workspace, decoder, projections, replay.contexts[k], count)
        _logits_backward(workspace, grad_out, count, grad_nodes, sums.slopes)
        _glimpse_backward(workspace, decoder, factor, count, grad_nodes, sums.slopes)
        _queries_backward(workspace, count, grad_nodes, grad_contexts, sums.step)
        count = trajectories.next_block(
            workspace.trajectory, data, replay.moves[k], replay.places[k]
        )
    for column in range(0, len(sums.remaining), WIDTH):
        _add_row(sums.remaining, column, load(grad_nodes[-1], column, WIDTH))


@allocating
def _make_workspace(rules: Rules) -> _Workspace:
    nodes, extra = rules.use.shape[1], shows_left(rules.kind)
    forward, back, final = [
        attention.attention_scratch(nodes + extra, HEAD_WIDTH) for _ in range(3)
    ]
    queries = aligned_zeros(BLOCK_ROWS * WIDTH).reshape(BLOCK_ROWS, WIDTH)
    logits = aligned_zeros(2 * BLOCK_ROWS * (padded(nodes) + LANES)).reshape(2, BLOCK_ROWS, -1)
    trajectory = trajectories.make_trajectory(nodes, rules.kind)
    return _Workspace(forward, back, final, trajectory, queries, logits[0], logits[1])


@helper
def _load_instance(workspace: _Workspace, decoder: DecoderWeights, projections: Singles) -> None:
    _fill(workspace.forward, decoder, projections, KEYS, VALUES)
    _fill(workspace.final, decoder, projections, LOGIT_KEYS, LOGIT_KEYS)
    trajectories.rewind(workspace.trajectory)


@subroutine
def _fill(
    scratch: Scratch, decoder: DecoderWeights, projections: Singles, key: int, value: int
) -> None:
    put_nodes(scratch, projections, key * WIDTH, value * WIDTH)
    if scratch.nodes > len(projections):
        attention.put_node(scratch, len(projections), decoder.remaining, key * WIDTH, value * WIDTH)


@subroutine
def _decode(
    workspace: _Workspace,
    decoder: DecoderWeights,
    projections: Singles,
    contexts: Singles,
    count: int,
) -> Vec:
    """Leave the glimpses in `final`, and the weights in `forward`, whose factor is returned."""
    forward, trajectory, nodes = workspace.forward, workspace.trajectory, len(projections)
    for row in range(count):
        query = load(contexts, _context(trajectory, row, len(contexts)) * WIDTH, WIDTH)
        query += load(decoder.step, 0, WIDTH) * trajectory.room[row]
        if trajectory.current[row] != NOWHERE:
            query += load(projections[trajectory.current[row]], QUERIES * WIDTH, WIDTH)
        store(workspace.queries, row * WIDTH, query)
    attention.put_rows(forward, workspace.queries[:count])
    attention.score(forward)
    _spread(forward.scores, trajectory.left[:count])
    attention.add_distances(forward.scores, decoder.slopes, trajectory.legs[:count], nodes)
    for row in range(count):
        feasible = trajectory.nodes[row, : trajectory.counts[row]]
        _mask_infeasible(forward.scores[row * HEADS :], feasible, nodes)
    factor = attention.exponentiate(forward.scores, nodes)
    _gather(forward.scores, trajectory.left[:count])
    attention.mix_values(forward, factor, workspace.final.block)
    _add_block(workspace.final.block, forward.block, decoder.shortcut)
    attention.score(workspace.final)
    _spread(workspace.final.scores, trajectory.left[:count])
    for row in range(count):
        _choose(workspace, row, decoder.slopes[HEADS])
    return factor


@helper
def _context(trajectory: Trajectory, row: int, contexts: int) -> int:
    has_first = contexts > 1 and trajectory.current[row] != NOWHERE
    return 1 + int(trajectory.samples[row]) if has_first else 0


@helper
def _mask_infeasible(scores: Singles, possible: Ints, nodes: int) -> None:
    passed = 0
    for node in range(nodes):
        kept = read(possible, min(passed, len(possible) - 1)) == node
        passed += kept
        at = node * BLOCK_LANES
        store(scores, at, load(scores, at, HEADS) + LOWEST * np.float32(not kept))


@helper
def _choose(workspace: _Workspace, row: int, slope: np.float32) -> None:
    """The logits and probabilities of a state's possible moves. Clipped logits cannot overflow."""
    logits = workspace.logits[row]
    probs = workspace.probs[row]
    count = workspace.trajectory.counts[row]
    for choice in range(count):
        node = read(workspace.trajectory.nodes[row], choice)
        heads = load(workspace.final.scores, node * BLOCK_LANES + row * HEADS, HEADS)
        logits[choice] = fold_sum(heads, 1) + slope * read(workspace.trajectory.legs[row], node)
    clip(logits, count)
    store(logits, count, splat(np.float32(-1e3), LANES))
    total = splat(ZERO, LANES)
    for at in range(0, count, LANES):
        store(probs, at, exp2(load(logits, at, LANES) * LOG2_E))
        total += load(probs, at, LANES)
    for at in range(0, count, LANES):
        store(probs, at, load(probs, at, LANES) / fold_sum(total, 1))


@subroutine
def _logits_backward(
    workspace: _Workspace, grad_out: Singles, count: int, grad_nodes: Singles, grad_slopes: Singles
) -> None:
    """Replace the glimpses by their gradients."""
    final, trajectory, grad_slope = workspace.final, workspace.trajectory, ZERO
    clear(final.scores)
    for row in range(count):
        weight = grad_out[trajectory.slots[row]] * np.float32(1 / (CLIP * LOGIT))
        for choice in range(trajectory.counts[row]):
            logit, node = read(workspace.logits[row], choice), read(trajectory.nodes[row], choice)
            chosen = np.float32(choice == trajectory.choices[row])
            excess = chosen - read(workspace.probs[row], choice)
            gradient = weight * excess * (np.float32(CLIP**2) - logit * logit)
            store(final.scores, node * BLOCK_LANES + row * HEADS, splat(gradient, HEADS))
            grad_slope += gradient * read(trajectory.legs[row], node)
    grad_slopes[HEADS] += grad_slope
    _gather(final.scores, trajectory.left[:count])
    attention.add_products(final.scores, final, grad_nodes, LOGIT_KEYS * WIDTH)
    attention.mix_values(final, splat(ONE, BLOCK_LANES), final.block)


@subroutine
def _glimpse_backward(
    workspace: _Workspace,
    decoder: DecoderWeights,
    factor: Vec,
    count: int,
    grad_nodes: Singles,
    grad_slopes: Singles,
) -> None:
    """Leave the queries' gradients in `back`."""
    forward = workspace.forward
    back = workspace.back
    left = workspace.trajectory.left[:count]
    nodes = len(grad_nodes) - 1
    clear(back.block)
    _add_block(back.block, workspace.final.block, ONE)
    attention.score(back)
    _spread(back.scores, left)
    attention.softmax_backward(forward.scores, factor, back.scores, nodes)
    attention.add_slopes(back.scores, workspace.trajectory.legs[:count], nodes, grad_slopes)
    _gather(forward.scores, left)
    _gather(back.scores, left)
    attention.add_products(forward.scores, back, grad_nodes, VALUES * WIDTH)
    attention.add_products(back.scores, forward, grad_nodes, KEYS * WIDTH)
    attention.mix_values(back, splat(ONE, BLOCK_LANES), back.block)
    _add_block(back.block, workspace.final.block, decoder.shortcut)


@subroutine
def _queries_backward(
    workspace: _Workspace,
    count: int,
    grad_nodes: Singles,
    grad_contexts: Singles,
    grad_step: Singles,
) -> None:
    trajectory = workspace.trajectory
    attention.take_rows(workspace.back, workspace.queries)
    for row in range(count):
        gradient = load(workspace.queries, row * WIDTH, WIDTH)
        _add_row(grad_contexts, _context(trajectory, row, len(grad_contexts)) * WIDTH, gradient)
        _add_row(grad_step, 0, gradient * trajectory.room[row])
        if trajectory.current[row] != NOWHERE:
            _add_row(grad_nodes[trajectory.current[row]], QUERIES * WIDTH, gradient)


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
        attention.add_by_node(scores, row, unit, left[row])


@helper
def _gather(weights: Singles, left: Singles) -> None:
    for row in range(len(left) if left.shape[1] else 0):
        total = attention.sum_by_node(weights, row, left[row])
        store(weights, left.shape[1] * BLOCK_LANES + row * HEADS, total)
