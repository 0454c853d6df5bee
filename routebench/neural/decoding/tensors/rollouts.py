"""Greedy and sampled solutions on tensors. They draw the same numbers as the compiled decoder."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from routebench.kernels.randomness import MULTIPLIERS, STEP
from routebench.neural.decoding.config import STEP_PLACES, DecodeConfig
from routebench.neural.decoding.tensors.state import DecodingState, InstanceData
from routebench.problems import END

# Asking whether all solutions are over makes the host wait for the device.
_STEPS_BETWEEN_CHECKS = 16


def rollout(
    logits_of: Callable[..., Tensor],
    data: InstanceData,
    config: DecodeConfig,
    streams: Tensor,
    samples: range,
    steps: int,
) -> tuple[Tensor, Tensor]:
    """The moves of these samples by instance, sample and step, and their costs."""
    state, moves = DecodingState(data, len(samples)), []
    numbers = torch.arange(samples.start, samples.stop, device=streams.device)
    for step in range(steps):
        observation = state.observation()
        if step == 0 and config.is_multistart:
            ranks = observation.action_mask.cumsum(-1)
            nodes = (ranks <= numbers[:, None] % ranks[..., -1:]).sum(-1)
        elif config.draws:
            uniforms = _uniform_at(streams, numbers * STEP_PLACES + step)
            nodes = _sample((logits_of(observation) / config.temperature).softmax(-1), uniforms)
        else:
            nodes = logits_of(observation).argmax(-1)
        moves.append(state.move(nodes).int())
        if (step + 1) % _STEPS_BETWEEN_CHECKS == 0 and state.over.all():
            break
    return functional.pad(torch.stack(moves, -1), (0, steps - len(moves)), value=END), state.cost


def _sample(probs: Tensor, uniforms: Tensor) -> Tensor:
    # A parallel running sum may wobble in its last bit, so impossible moves are ruled out again.
    sums = probs.cumsum(-1) * (probs > 0)
    return (sums > uniforms[..., None] * sums.amax(-1, keepdim=True)).byte().argmax(-1)


def _uniform_at(streams: Tensor, places: Tensor) -> Tensor:
    """`randomness.uniform_at` in signed words, since torch cannot multiply unsigned ones."""
    word = streams + places * _signed(STEP)
    for bits, multiplier in zip((30, 27), MULTIPLIERS, strict=True):
        word = (word ^ _shifted(word, bits)) * _signed(multiplier)
    return _shifted(word, 40) * 2.0**-24


def _signed(word: np.uint64) -> int:
    return int(word.view(np.int64))


def _shifted(word: Tensor, bits: int) -> Tensor:
    return (word >> bits) & ((1 << 64 - bits) - 1)
