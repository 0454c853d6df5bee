"""The decoding back end in plain torch, for any model family and device."""

import numpy as np
import torch

from routebench.common.arrays import Floats, Ints, Words
from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.rules import Rules
from routebench.neural.decoding.tensors.rollouts import rollout
from routebench.neural.decoding.tensors.state import InstanceData
from routebench.neural.models.architecture import Weights
from routebench.neural.models.base import RoutingNetwork, load_network
from routebench.problems import Instances

_HOST_BYTES = 1 << 28


class TensorBackend:
    """`precision` is the encoder's. The decoder always runs in float32."""

    def __init__(self, weights: Weights, device: str, precision: str = "float32") -> None:
        self.architecture, self._device = weights.architecture, device
        self._autocast = precision == "bf16"
        self._network: RoutingNetwork = load_network(weights).to(device).eval()

    def decode(
        self, instances: Instances, rules: Rules, config: DecodeConfig, streams: Words
    ) -> tuple[Ints, Floats]:
        count, samples = self._chunk(instances.nodes, config.size)
        steps, parts = rules.most_steps(), []
        for rows in (slice(start, start + count) for start in range(0, len(instances), count)):
            data = InstanceData.of(instances[rows], rules.rows(rows), self._device)
            parts.append(self._decode_chunk(data, config, streams[rows], samples, steps))
        moves, costs = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
        return moves, costs

    @torch.inference_mode()
    def _decode_chunk(
        self, data: InstanceData, config: DecodeConfig, streams: Words, samples: int, steps: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        with torch.autocast(self._device, torch.bfloat16, self._autocast):
            encoded = self._network.encode(data.features)
        words = torch.tensor(streams.view(np.int64), device=self._device)
        kept = []
        for first in range(0, config.size, samples):
            numbers = range(first, min(first + samples, config.size))
            logits_of = self._network.stepwise(encoded)
            kept.append(rollout(logits_of, data, config, words, numbers, steps))
            moves, costs = (torch.cat(part, 1) for part in zip(*kept, strict=True))
            if not config.keep_all:
                costs, best = costs.min(1, keepdim=True)
                moves = moves.take_along_dim(best[..., None], 1)
            kept = [(moves, costs)]
        return kept[0]

    def _chunk(self, nodes: int, samples: int) -> tuple[int, int]:
        """How many instances, and how many samples of each, fit in half of the free memory."""
        room = _HOST_BYTES
        if self._device == "cuda":
            cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
            room = (torch.cuda.mem_get_info()[0] + cached) // 2
        per_instance, per_sample = (4 * floats for floats in self._network.floats_needed(nodes))
        samples = min(samples, max(1, (room - per_instance) // per_sample))
        return max(1, room // (per_instance + samples * per_sample)), samples
