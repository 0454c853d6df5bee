"""What training asks of a back end: embeddings, samples, and log-probabilities with gradients."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from routebench.common.arrays import Words
from routebench.kernels.randomness import streams
from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.rules import Rules
from routebench.neural.decoding.tensors.state import InstanceData
from routebench.neural.models.architecture import Architecture
from routebench.neural.models.attention import NodeEncoder
from routebench.neural.models.registry import load_class
from routebench.problems import END, Instances


@dataclass
class Minibatch:
    instances: Instances
    rules: Rules
    device: torch.device

    @cached_property
    def features(self) -> Tensor:
        return torch.as_tensor(self.rules.features, device=self.device)

    @cached_property
    def data(self) -> InstanceData:
        return InstanceData.of(self.instances, self.rules, self.device)

    @cached_property
    def streams(self) -> Words:
        return streams(self.instances, 0)


class Samples(NamedTuple):
    """By instance, sample and step. A back end need not report its moves' probabilities."""

    moves: Tensor
    costs: Tensor
    probs: Tensor | None = None

    def trimmed(self) -> "Samples":
        """Without the steps after the longest solution has ended."""
        used = int((self.moves != END).sum(2).max())
        probs = None if self.probs is None else self.probs[..., :used]
        return Samples(self.moves[..., :used], self.costs.float(), probs)


class TrainingBackend(Protocol):
    def step_context(self) -> AbstractContextManager[None]: ...

    def map_rows(
        self, work: Callable[[slice], Sequence[np.ndarray]], count: int
    ) -> Sequence[np.ndarray]:
        """Call `work` on `count` rows, on several threads if that is faster."""

    def embeddings(self, encoder: NodeEncoder, features: Tensor) -> Tensor: ...

    def encode(self, network: Any, batch: Minibatch) -> Any: ...

    def sample(self, encoded: Any, batch: Minibatch, config: DecodeConfig) -> Samples: ...

    def log_probs(
        self, encoded: Any, batch: Minibatch, samples: Samples, chosen: Tensor | None = None
    ) -> Tensor:
        """By instance, then for all samples' moves in a row, or for the `chosen` places in it."""


def training_backend(architecture: Architecture, device: str, precision: str) -> TrainingBackend:
    compiled = architecture.family.cpu_training if device == "cpu" else None
    backend: TrainingBackend = load_class(compiled or "training.tensors:TensorTraining")(precision)
    return backend
