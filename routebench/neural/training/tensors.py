"""The training back end in plain torch, for any model family and device."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.tensors.rollouts import rollout
from routebench.neural.decoding.tensors.state import DecodingState, InstanceData
from routebench.neural.models.attention import NodeEncoder
from routebench.neural.models.base import Observation, RoutingNetwork
from routebench.neural.training.backend import Minibatch, Samples
from routebench.problems import END


class Encoded(NamedTuple):
    network: RoutingNetwork
    encoding: Any


class TensorTraining:
    def __init__(self, precision: str = "float32") -> None:
        self._autocast = precision == "bf16"

    def step_context(self) -> AbstractContextManager[None]:
        return nullcontext()

    def map_rows(
        self, work: Callable[[slice], Sequence[np.ndarray]], count: int
    ) -> Sequence[np.ndarray]:
        return work(slice(None))

    def embeddings(self, encoder: NodeEncoder, features: Tensor) -> Tensor:
        return encoder.embeddings(features)

    def encode(self, network: RoutingNetwork, batch: Minibatch) -> Encoded:
        with torch.autocast(batch.device.type, torch.bfloat16, self._autocast):
            return Encoded(network, network.encode(batch.features))

    @torch.no_grad()
    def sample(self, encoded: Encoded, batch: Minibatch, config: DecodeConfig) -> Samples:
        words = torch.tensor(batch.streams.view(np.int64), device=batch.device)
        logits_of, steps = encoded.network.stepwise(encoded.encoding), batch.rules.most_steps()
        moves, costs = rollout(logits_of, batch.data, config, words, range(config.size), steps)
        return Samples(moves, costs).trimmed()

    def log_probs(
        self, encoded: Encoded, batch: Minibatch, samples: Samples, chosen: Tensor | None = None
    ) -> Tensor:
        moves = samples.moves
        observation, made = _observations(batch.data, moves), moves.flatten(1).long()
        logits = encoded.network.replayed(encoded.encoding, observation, moves.shape[2])
        taken = logits.log_softmax(-1).gather(2, made.clamp(min=0)[..., None])[..., 0]
        taken = taken.masked_fill(made == END, 0.0)
        return taken if chosen is None else taken.gather(1, chosen)


@torch.no_grad()
def _observations(data: InstanceData, moves: Tensor) -> Observation:
    """The states are followed step by step, and then all their masks are computed at once."""
    state, history = DecodingState(data, moves.shape[1]), []
    for nodes in moves.clamp(min=0).long().unbind(2):
        history.append(state.snapshot())
        state.move(nodes)
    for name in history[0]:
        setattr(state, name, torch.stack([past[name] for past in history], 2).flatten(1, 2))
    return state.observation()
