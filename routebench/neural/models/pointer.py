"""The Pointer Network of Vinyals et al. (2015), with the one glimpse of Bello et al. (2016).

The glimpse is added to the query and does not replace it. Otherwise an untrained pointer cannot
tell where it stands, and a short run learns next to nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from routebench.neural.models.architecture import Architecture
from routebench.neural.models.base import Observation, RoutingNetwork, additive_mask, at_nodes

Memory = tuple[Tensor, Tensor]

_WIDTH = 128
_CLIP = 10.0
# Gives the unit square's coordinates a variance of 1.
_SPREAD = 12**0.5


class PointerEncoding(NamedTuple):
    embeddings: Tensor
    glimpse_keys: Tensor
    pointer_keys: Tensor
    memory: Memory


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.mix = nn.Parameter(torch.empty(_WIDTH).uniform_(-1, 1) * _WIDTH**-0.5)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return torch.tanh_(self.query(queries)[:, :, None] + keys[:, None]) @ self.mix


class PointerNetwork(RoutingNetwork):
    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        self.embed = nn.Linear(2, _WIDTH, bias=False)
        self.start = nn.Parameter(torch.empty(_WIDTH).uniform_(-1, 1) * _WIDTH**-0.5)
        self.encoder, self.decoder = (nn.LSTM(_WIDTH, _WIDTH, batch_first=True) for _ in range(2))
        self.glimpse, self.pointer = _Attention(), _Attention()

    def encode(self, features: Tensor) -> PointerEncoding:
        with torch.autocast(features.device.type, enabled=False):
            embeddings = self.embed(_SPREAD * (features - 0.5))
            outputs, memory = self.encoder(embeddings)
            keys = self.glimpse.key(outputs), self.pointer.key(outputs)
            return PointerEncoding(embeddings, *keys, memory)

    def stepwise(self, encoded: PointerEncoding) -> Callable[[Observation], Tensor]:
        """The logits of each next step. Unlike attention, it remembers the steps before."""
        memory: Memory | None = None

        def logits_of(obs: Observation) -> Tensor:
            nonlocal memory
            logits, memory = self._advance(encoded, obs, 1, memory)
            return logits

        return logits_of

    def replayed(self, encoded: PointerEncoding, obs: Observation, steps: int) -> Tensor:
        return self._advance(encoded, obs, steps, None)[0]

    def floats_needed(self, nodes: int) -> tuple[int, int]:
        return nodes * (20 * _WIDTH + nodes), nodes * (2 * _WIDTH + 48) + 6 * _WIDTH

    def _advance(
        self, encoded: PointerEncoding, obs: Observation, steps: int, memory: Memory | None
    ) -> tuple[Tensor, Memory]:
        last = at_nodes(encoded.embeddings, obs.current.clamp(min=0))
        inputs = torch.where(obs.current[..., None] < 0, self.start, last)
        samples = inputs.shape[1] // steps
        first = tuple(part.repeat_interleave(samples, 1) for part in encoded.memory)
        outputs, after = self.decoder(inputs.view(-1, steps, _WIDTH), memory or first)
        mask = additive_mask(obs.action_mask)
        queries = outputs.reshape(inputs.shape)
        scores = self.glimpse.scores(queries, encoded.glimpse_keys)
        glimpse = queries + (scores + mask).softmax(-1) @ encoded.glimpse_keys
        return mask + _CLIP * self.pointer.scores(glimpse, encoded.pointer_keys).tanh(), after
