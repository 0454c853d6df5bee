"""What the torch module of every model family has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from routebench.neural.models.architecture import Architecture, Weights


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    @classmethod
    def convert_checkpoint(cls, saved: Any, path: Path) -> Weights | None:
        """Convert what `torch.load` gave, or return None if it is not of this family."""
        return None

    def weights(self) -> Weights:
        tensors = {name: v.numpy(force=True).copy() for name, v in self.state_dict().items()}
        return Weights(self.architecture, tensors)


class Observation(NamedTuple):
    """What a decoder is shown, by instance and state. Before TSP's first step, nodes are -1."""

    current: Tensor
    first: Tensor
    room: Tensor  # The capacity, length or prize that is left.
    action_mask: Tensor  # True for each node that may come next.
    legs: Tensor  # The distance to each node.
    left: Tensor | None  # The demands that remain after split deliveries, or the waiting times.


class RoutingNetwork(Network, ABC):
    """A policy that builds routes one node at a time. Logits are by instance, state and node."""

    @abstractmethod
    def encode(self, features: Tensor) -> Any: ...

    @abstractmethod
    def stepwise(self, encoded: Any) -> Callable[[Observation], Tensor]:
        """A function that gives the logits of one step after another."""

    @abstractmethod
    def replayed(self, encoded: Any, observation: Observation, steps: int) -> Tensor:
        """Teacher forcing: all logits of one solution's `steps`, then those of the next."""

    @abstractmethod
    def floats_needed(self, nodes: int) -> tuple[int, int]:
        """The memory that decoding takes for each instance, and for each of its samples."""


class SubproblemNetwork(Network, ABC):
    """A policy that reruns on what remains: an origin, the candidates and a destination."""

    def encode(self, features: Tensor) -> Tensor:
        """What is worked out once, by instance and node."""
        return features

    @abstractmethod
    def forward(self, shown: Tensor, room: Tensor, /) -> Tensor:
        """Logits by subproblem, candidate and move. It may overwrite `shown`, a copy."""


class ResidualLayer(nn.Module):
    """A Transformer layer without norms."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = self.qkv(x).chunk(3, -1)
        x = self.out(attend(queries, keys, values, self.heads)).add_(x)
        return self.down(self.up(x).relu_()).add_(x)  # type: ignore[no-any-return]


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, heads: int, bias: Tensor | None = None
) -> Tensor:
    split = (split_heads(each, heads) for each in (queries, keys, values))
    return merge_heads(functional.scaled_dot_product_attention(*split, attn_mask=bias))  # type: ignore[misc,arg-type]


def split_heads(x: Tensor, heads: int) -> Tensor:
    return torch.unflatten(x, -1, (heads, -1)).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def new_network(architecture: Architecture) -> Any:
    return architecture.family.network_class()(architecture)


def load_network(weights: Weights) -> Any:
    network = new_network(weights.architecture)
    network.load_state_dict({name: torch.tensor(v) for name, v in weights.tensors.items()})
    return network


def pairwise_distances(points: Tensor) -> Tensor:
    """`torch.cdist` is either inexact or, on a GPU, very slow."""
    x, y = points[..., :1], points[..., 1:]
    return ((x - x.mT).square_() + (y - y.mT).square_()).sqrt_()


def additive_mask(action_mask: Tensor) -> Tensor:
    return torch.where(action_mask, 0.0, -torch.inf)


def at_nodes(values: Tensor, nodes: Tensor) -> Tensor:
    return values.gather(1, nodes[..., None].expand(-1, -1, values.shape[-1]))
