"""`models.policy_value`, compiled for the search."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Ints, Singles
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.gemm import Target, gemm
from routebench.kernels.numerics import ZERO, aligned_zeros
from routebench.kernels.panels import Packed, aligned_copy, pack
from routebench.kernels.vectors import fold_sum, lane_max, load, splat, store
from routebench.neural.models.architecture import Weights

_LANES = 64


class PolicyValueWeights(NamedTuple):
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


class Workspace(NamedTuple):
    """Room for a batch of states: a row for each move, and a value for each state."""

    features: Singles
    embedded: Singles
    mixed: Singles
    pooled: Singles
    summed: Singles
    logits: Singles
    values: Singles


def pack_network(weights: Weights | None) -> PolicyValueWeights:
    if weights is None:
        axes = 3, 1, 2, 1, 3, 1, 2, 1, 1
        return PolicyValueWeights._make(np.zeros((0,) * count, np.float32) for count in axes)
    own = weights.tensors
    return PolicyValueWeights(
        embed=pack(own["embed.weight"].T).panels,
        mix=pack(own["mix.weight"].T).panels,
        **{name: aligned_copy(own[f"{name}.weight"].T) for name in ("context", "judge")},
        **{name: aligned_copy(own[f"{name}.weight"][0]) for name in ("policy", "value")},
        **{f"{k}_bias": aligned_copy(own[f"{k}.bias"]) for k in ("embed", "context", "judge")},
    )


def new_workspace(network: PolicyValueWeights, states: int, width: int) -> Workspace:
    _, inputs, _ = network.embed.shape
    hidden, features = len(network.policy), np.zeros((states * width, inputs), np.float32)
    embedded, mixed = (aligned_zeros(width * hidden).reshape(width, hidden) for _ in range(2))
    results = aligned_zeros(states * width), aligned_zeros(states)
    return Workspace(
        features, embedded, mixed, aligned_zeros(2 * hidden), aligned_zeros(hidden), *results
    )


@subroutine
def evaluate(network: PolicyValueWeights, workspace: Workspace, starts: Ints) -> None:
    """The logits and values of all states at once. State k has the rows from `starts[k]` on."""
    for state in range(len(starts) - 1):
        count = starts[state + 1] - starts[state]
        if count:
            features = workspace.features[starts[state] : starts[state + 1]]
            none = workspace.mixed[:0]
            embed = Packed(network.embed, network.embed_bias, False)
            gemm(features, embed, 0, Target(workspace.embedded, ZERO, none, none))
            _summarise(workspace, workspace.embedded, count, network.context, network.context_bias)
            mix = Packed(network.mix, workspace.summed, False)
            gemm(workspace.embedded[:count], mix, 0, Target(workspace.mixed, ZERO, none, none))
            for row in range(count):
                logit = _rectified_dot(workspace.mixed[row], network.policy)
                workspace.logits[starts[state] + row] = logit
            _summarise(workspace, workspace.mixed, count, network.judge, network.judge_bias)
            workspace.values[state] = np.tanh(_rectified_dot(workspace.summed, network.value))


@helper
def _summarise(
    workspace: Workspace, rows: Singles, count: int, matrix: Singles, bias: Singles
) -> None:
    """A linear layer over the rows' mean and maximum."""
    hidden = rows.shape[1]
    for at in range(0, hidden, _LANES):
        total = peak = splat(ZERO, _LANES)
        for row in range(count):
            values = load(rows, row * hidden + at, _LANES)
            total, peak = total + values, lane_max(peak, values)
        store(workspace.pooled, at, total / count)
        store(workspace.pooled, hidden + at, peak)
    for at in range(0, hidden, _LANES):
        total = load(bias, at, _LANES)
        for k in range(2 * hidden):
            total += load(matrix, k * hidden + at, _LANES) * workspace.pooled[k]
        store(workspace.summed, at, total)


@helper
def _rectified_dot(values: Singles, weights: Singles) -> np.float32:
    total = splat(ZERO, _LANES)
    for at in range(0, len(values), _LANES):
        total += lane_max(load(values, at, _LANES), ZERO) * load(weights, at, _LANES)
    return np.float32(fold_sum(total, 1))
