"""Launching the Triton kernel in place of `tensors.rollouts`."""

from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor
from triton.language import constexpr

from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.gpu.kernel import rollout_kernel
from routebench.neural.decoding.rules import Kind
from routebench.neural.decoding.tensors.state import InstanceData
from routebench.neural.models.attention import AttentionModel, Encoded
from routebench.problems import END

TUNING: dict[str, Any] = {}


class _Network(NamedTuple):
    projections: Tensor
    graph: Tensor
    step: Tensor
    remaining: Tensor
    distance: Tensor


class _Variant(NamedTuple):
    distance: bool
    shortcut: bool
    draws: bool
    multistart: bool
    precision: str


def rollout(
    network: AttentionModel,
    encoded: Encoded,
    data: InstanceData,
    config: DecodeConfig,
    streams: Tensor,
    samples: range,
    steps: int,
) -> tuple[Tensor, Tensor]:
    (count, nodes), architecture = data.use.shape, network.architecture
    padded = max(triton.next_power_of_2(nodes), 16)
    block = min(max(triton.next_power_of_2(len(samples)), 16), TUNING.get("block", 64))
    moves = streams.new_full((count, len(samples), steps), END, dtype=torch.int32)
    costs = streams.new_empty((count, len(samples)), dtype=torch.float64)
    optional = (getattr(network, name, network.step) for name in ("remaining", "distance"))
    tensors = encoded.projections, encoded.graph, network.step, *optional
    variant = architecture.distance, architecture.shortcut, config.draws, config.is_multistart
    rollout_kernel[(count * triton.cdiv(len(samples), block),)](
        _Network._make(tensor.detach().contiguous() for tensor in tensors),
        InstanceData._make([None, *(tensor.contiguous() for tensor in data[1:])]),
        *(streams, moves, costs, nodes, len(samples), samples.start, steps, config.temperature),
        Kind._make(map(constexpr, data.kind)),
        _Variant._make(map(constexpr, (*variant, TUNING.get("precision", "tf32x3")))),
        enable_fp_fusion=True,
        BLOCK=block,
        NODES=padded,
        num_warps=TUNING.get("warps", 4),
        num_stages=TUNING.get("stages", 1),
    )
    return moves, costs
