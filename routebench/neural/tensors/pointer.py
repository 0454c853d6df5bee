"""The Pointer Network of Vinyals et al. (2015), with the one glimpse of Bello et al. (2016).

The glimpse is added to the query and does not replace it. Otherwise an untrained pointer cannot
tell where it stands, and a short run learns next to nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from routebench.neural.architecture import CLIP, WIDTH, Architecture
from routebench.neural.tensors.attention import barred
from routebench.neural.tensors.network import at_nodes
from routebench.neural.tensors.walk import View

Memory = tuple[Tensor, Tensor]

# Gives the unit square's coordinates a variance of 1.
_SPREAD = 12**0.5


class Read(NamedTuple):
    """What the encoder has made of an instance."""

    embeddings: Tensor
    glimpse_keys: Tensor
    pointer_keys: Tensor
    memory: Memory


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Parameter(torch.empty(WIDTH).uniform_(-1, 1) * WIDTH**-0.5)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return torch.tanh_(self.query(queries)[:, :, None] + keys[:, None]) @ self.mix


class PointerNetwork(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.architecture = shape
        self.embed = nn.Linear(2, WIDTH, bias=False)
        self.start = nn.Parameter(torch.empty(WIDTH).uniform_(-1, 1) * WIDTH**-0.5)
        self.encoder, self.decoder = (nn.LSTM(WIDTH, WIDTH, batch_first=True) for _ in range(2))
        self.glimpse, self.pointer = _Attention(), _Attention()

    def encode(self, features: Tensor) -> Read:
        with torch.autocast(features.device.type, enabled=False):
            embeddings = self.embed(_SPREAD * (features - 0.5))
            outputs, memory = self.encoder(embeddings)
            return Read(embeddings, self.glimpse.key(outputs), self.pointer.key(outputs), memory)

    def stepwise(self, read: Read) -> Callable[[View], Tensor]:
        """The logits of each next step. Unlike attention, it remembers the steps before."""
        memory: Memory | None = None

        def logits_of(view: View) -> Tensor:
            nonlocal memory
            logits, memory = self._advance(read, view, 1, memory)
            return logits

        return logits_of

    def replayed(self, read: Read, view: View, steps: int) -> Tensor:
        """`view` holds all `steps` of one solution, then those of the next."""
        return self._advance(read, view, steps, None)[0]

    def _advance(
        self, read: Read, view: View, steps: int, memory: Memory | None
    ) -> tuple[Tensor, Memory]:
        last = at_nodes(read.embeddings, view.current.clamp(min=0))
        inputs = torch.where(view.current[..., None] < 0, self.start, last)
        samples = inputs.shape[1] // steps
        first = tuple(part.repeat_interleave(samples, 1) for part in read.memory)
        outputs, after = self.decoder(inputs.view(-1, steps, WIDTH), memory or first)
        mask = barred(view.possible)
        queries = outputs.reshape(inputs.shape)
        scores = self.glimpse.scores(queries, read.glimpse_keys)
        glimpse = queries + (scores + mask).softmax(-1) @ read.glimpse_keys
        return mask + CLIP * self.pointer.scores(glimpse, read.pointer_keys).tanh(), after
