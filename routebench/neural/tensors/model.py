"""The model that runs on torch, all on one device."""

from typing import Any

import numpy as np
import torch

from routebench.common.arrays import Floats, Ints, Words
from routebench.neural.architecture import HEADS, WIDTH, Weights
from routebench.neural.policy import Policy
from routebench.neural.rules import Rules
from routebench.neural.tensors.networks import network_of
from routebench.neural.tensors.rollouts import roll_out
from routebench.neural.tensors.walk import Course
from routebench.problems import Instances

_HOST_BYTES = 1 << 28


class TensorModel:
    """With `half`, the encoder runs in bfloat16. The decoder always runs in float32."""

    def __init__(self, weights: Weights, device: str, *, half: bool = False) -> None:
        self.architecture, self._device, self._half = weights.architecture, device, half
        self._network: Any = network_of(weights).to(device).eval()

    def decode(
        self, instances: Instances, rules: Rules, policy: Policy, streams: Words
    ) -> tuple[Ints, Floats]:
        count, samples = self._chunk(instances.nodes, policy.size)
        steps, parts = rules.most_steps(), []
        for rows in (slice(start, start + count) for start in range(0, len(instances), count)):
            course = Course.of(instances[rows], rules.rows(rows), self._device)
            parts.append(self._decode_chunk(course, policy, streams[rows], samples, steps))
        moves, costs = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
        return moves, costs

    @torch.inference_mode()
    def _decode_chunk(
        self, course: Course, policy: Policy, streams: Words, samples: int, steps: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        with torch.autocast(self._device, torch.bfloat16, self._half):
            encoded = self._network.encode(course.features)
        words = torch.tensor(streams.view(np.int64), device=self._device)
        kept = []
        for first in range(0, policy.size, samples):
            numbers = range(first, min(first + samples, policy.size))
            logits_of = self._network.stepwise(encoded)
            kept.append(roll_out(logits_of, course, policy, words, numbers, steps))
            moves, costs = (torch.cat(part, 1) for part in zip(*kept, strict=True))
            if not policy.keep_all:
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
        per_instance = 4 * nodes * (2 * self.architecture.hidden + 12 * WIDTH + 3 * HEADS * nodes)
        per_sample = 4 * (nodes * (4 * HEADS + 16) + 6 * WIDTH)
        per_sample += 8 * nodes * WIDTH * (self.architecture.model == "pointer")
        samples = min(samples, max(1, (room - per_instance) // per_sample))
        return max(1, room // (per_instance + samples * per_sample)), samples
