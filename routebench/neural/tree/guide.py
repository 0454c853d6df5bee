"""The policy-value network, compiled. `tensors.guide` has the same one for training.

Each move's features are embedded alone, and then again beside the mean and the maximum over the
state's moves. So the order of the moves is of no account, and neither is their number.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Ints, Singles
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.vectors import fold_sum, lane_max, load, splat, store
from routebench.neural.architecture import Weights
from routebench.neural.compiled.numerics import ZERO, aligned
from routebench.neural.compiled.packing import Packed, aligned_copy, pack
from routebench.neural.compiled.products import Target, multiply

_LANES = 64


class Guide(NamedTuple):
    """Matrices are input by output. Without weights all are empty, and rollouts stand in."""

    embed: Singles
    embed_bias: Singles
    context: Singles
    context_bias: Singles
    mix: Singles
    policy: Singles
    judge: Singles
    judge_bias: Singles
    value: Singles


class Desk(NamedTuple):
    """Room for a batch of states: a row for each move, and a value for each state."""

    features: Singles
    embedded: Singles
    mixed: Singles
    pooled: Singles
    summed: Singles
    logits: Singles
    values: Singles


def guide_of(weights: Weights | None) -> Guide:
    if weights is None:
        return Guide(*(np.zeros((0,) * axes, np.float32) for axes in (3, 1, 2, 1, 3, 1, 2, 1, 1)))
    own = weights.tensors
    return Guide(
        embed=pack(own["embed.weight"].T).panels,
        mix=pack(own["mix.weight"].T).panels,
        **{name: aligned_copy(own[f"{name}.weight"].T) for name in ("context", "judge")},
        **{name: aligned_copy(own[f"{name}.weight"][0]) for name in ("policy", "value")},
        **{f"{k}_bias": aligned_copy(own[f"{k}.bias"]) for k in ("embed", "context", "judge")},
    )


def new_desk(guide: Guide, states: int, width: int) -> Desk:
    _, inputs, _ = guide.embed.shape
    hidden, features = len(guide.policy), np.zeros((states * width, inputs), np.float32)
    embedded, mixed = (aligned(width * hidden).reshape(width, hidden) for _ in range(2))
    results = aligned(states * width), aligned(states)
    return Desk(features, embedded, mixed, aligned(2 * hidden), aligned(hidden), *results)


@subroutine
def evaluate(guide: Guide, desk: Desk, starts: Ints) -> None:
    """The logits and values of all states at once. State k has the rows from `starts[k]` on."""
    for state in range(len(starts) - 1):
        count = starts[state + 1] - starts[state]
        if count:
            features, none = desk.features[starts[state] : starts[state + 1]], desk.mixed[:0]
            embed = Packed(guide.embed, guide.embed_bias, False)
            multiply(features, embed, 0, Target(desk.embedded, ZERO, none, none))
            _summarise(desk, desk.embedded, count, guide.context, guide.context_bias)
            mix = Packed(guide.mix, desk.summed, False)
            multiply(desk.embedded[:count], mix, 0, Target(desk.mixed, ZERO, none, none))
            for row in range(count):
                desk.logits[starts[state] + row] = _rectified_dot(desk.mixed[row], guide.policy)
            _summarise(desk, desk.mixed, count, guide.judge, guide.judge_bias)
            desk.values[state] = np.tanh(_rectified_dot(desk.summed, guide.value))


@helper
def _summarise(desk: Desk, rows: Singles, count: int, matrix: Singles, bias: Singles) -> None:
    """A linear layer over the rows' mean and maximum."""
    hidden = rows.shape[1]
    for at in range(0, hidden, _LANES):
        total = peak = splat(ZERO, _LANES)
        for row in range(count):
            values = load(rows, row * hidden + at, _LANES)
            total, peak = total + values, lane_max(peak, values)
        store(desk.pooled, at, total / count)
        store(desk.pooled, hidden + at, peak)
    for at in range(0, hidden, _LANES):
        total = load(bias, at, _LANES)
        for k in range(2 * hidden):
            total += load(matrix, k * hidden + at, _LANES) * desk.pooled[k]
        store(desk.summed, at, total)


@helper
def _rectified_dot(values: Singles, weights: Singles) -> np.float32:
    total = splat(ZERO, _LANES)
    for at in range(0, len(values), _LANES):
        total += lane_max(load(values, at, _LANES), ZERO) * load(weights, at, _LANES)
    return np.float32(fold_sum(total, 1))
