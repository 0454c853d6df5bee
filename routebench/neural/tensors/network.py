"""The attention model as a torch module. Its tensors are those of `Architecture.shapes`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from routebench.neural.architecture import (
    ANCHORS,
    CLIP,
    HEAD_WIDTH,
    HEADS,
    KEYS,
    LOGIT_KEYS,
    NORM_EPSILON,
    QUERIES,
    VALUES,
    WIDTH,
    Architecture,
)
from routebench.neural.tensors.attention import attend, barred, bias_of, by_head, joined
from routebench.neural.tensors.walk import View

# Heads start out with reaches from the whole instance down to the nearest few nodes.
_FIRST_SLOPES = 0.0, 0.0, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0
MOMENTUM = 0.1


class Encoded(NamedTuple):
    projections: Tensor
    graph: Tensor
    # Views of the projections. The gradient of a split is one copy; of slices, one for each.
    parts: tuple[Tensor, ...]


class _Norm(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.weight, self.bias = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))
        if kind == "batch":
            self.running_mean = nn.Buffer(torch.zeros(WIDTH))
            self.running_var = nn.Buffer(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        if self.kind == "layer":
            return functional.layer_norm(x, (WIDTH,), self.weight, self.bias, NORM_EPSILON)
        if self.kind == "instance":
            centred = x - x.mean(1, keepdim=True)
            spread = centred.square().mean(1, keepdim=True) + NORM_EPSILON
            return torch.addcmul(self.bias, centred, spread.rsqrt() * self.weight)
        statistics = self.running_mean, self.running_var, self.weight, self.bias
        rows = functional.batch_norm(
            x.flatten(0, 1), *statistics, self.training, MOMENTUM, NORM_EPSILON
        )
        return rows.view_as(x)


class _Layer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up, self.down = nn.Linear(WIDTH, shape.hidden), nn.Linear(shape.hidden, WIDTH)
        self.norm1, self.norm2 = _Norm(shape.norm), _Norm(shape.norm)
        if shape.distance:
            self.distance = nn.Parameter(torch.tensor(_FIRST_SLOPES))

    def forward(self, x: Tensor, apart: Tensor | None) -> Tensor:
        queries, keys, values = self.qkv(x).chunk(3, dim=-1)
        slopes = None if apart is None else -self.distance
        x = self.norm1(x + self.out(attend(queries, keys, values, slopes, apart)))
        # On rows, since autograd copies a view that is changed in place.
        change = self.down(self.up(x.flatten(0, 1)).relu_()).view_as(x)
        return self.norm2(x + change)  # type: ignore[no-any-return]


class NodeEncoder(nn.Module):
    """From each node's features to its embedding."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.architecture = shape
        self.embed = nn.Linear(shape.features, WIDTH)
        if shape.has_depot:
            self.depot = nn.Linear(2, WIDTH)
        self.layers = nn.ModuleList(_Layer(shape) for _ in range(shape.layers))

    def embeddings(self, features: Tensor) -> Tensor:
        points, apart = features[..., :2], None
        with torch.autocast(features.device.type, enabled=False):  # Positions need every bit.
            x: Tensor = self.embed(features)
            if self.architecture.has_depot:
                x = torch.cat([self.depot(points[:, :1]), x[:, 1:]], dim=1)
            if self.architecture.distance:
                apart = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
                apart = apart * points.shape[1] ** 0.5
        for layer in self.layers:
            x = layer(x, apart)
        return x


class Network(NodeEncoder):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        shapes = shape.shapes()
        self.project = nn.Linear(WIDTH, shapes["project.weight"][0], bias=False)
        self.graph = nn.Linear(WIDTH, WIDTH, bias=False)
        self.step = nn.Parameter(torch.empty(WIDTH).uniform_(-0.5, 0.5))
        if "remaining" in shapes:
            self.remaining = nn.Parameter(torch.empty(3, WIDTH).uniform_(-0.5, 0.5))
        if shape.distance:
            self.distance = nn.Parameter(torch.tensor([*_FIRST_SLOPES, 0.1]))

    def encode(self, features: Tensor) -> Encoded:
        x = self.embeddings(features)
        projections = self.project(x).float()
        return Encoded(projections, self.graph(x.mean(1)).float(), projections.split(WIDTH, -1))

    def stepwise(self, encoded: Encoded) -> Callable[[View], Tensor]:
        return partial(self.logits, encoded)

    def replayed(self, encoded: Encoded, view: View, steps: int) -> Tensor:
        return self.logits(encoded, view)

    def logits(self, encoded: Encoded, view: View) -> Tensor:
        """By instance, state and node. An instance's states share its keys and values."""
        query, (keys, values) = self._queries(encoded, view), encoded.parts[KEYS : VALUES + 1]
        heads = (
            -self.distance[:HEADS] * keys.shape[1] ** 0.5 if self.architecture.distance else None
        )
        if view.left is None:
            glimpse = attend(query, keys, values, heads, view.legs, view.possible)
        else:
            bias = bias_of(heads, view.legs, view.possible)
            parts = by_head(query), by_head(keys), by_head(values)
            glimpse = self._glimpse_with_demands(*parts, bias, view.left)
        if self.architecture.shortcut:
            glimpse = glimpse + query
        raw = glimpse @ encoded.parts[LOGIT_KEYS].mT
        if view.left is not None:
            raw = torch.addcmul(raw, view.left, (glimpse @ self.remaining[LOGIT_KEYS])[..., None])
        raw = raw * WIDTH**-0.5
        if self.architecture.distance:
            raw = torch.addcmul(raw, view.legs, self.distance[HEADS], value=-(raw.shape[2] ** 0.5))
        return torch.add(barred(view.possible), raw.tanh(), alpha=CLIP)

    def _queries(self, encoded: Encoded, view: View) -> Tensor:
        own = at_nodes(encoded.parts[QUERIES], view.current.clamp(min=0))
        if self.architecture.has_depot:
            return torch.addcmul(own + encoded.graph[:, None], view.room[..., None], self.step)
        ends = own + at_nodes(encoded.parts[ANCHORS], view.first.clamp(min=0))
        return torch.where(view.first[..., None] < 0, self.step, ends) + encoded.graph[:, None]

    def _glimpse_with_demands(
        self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, left: Tensor
    ) -> Tensor:
        """Remaining demand adds a term of rank one to each key and value, so neither is copied."""
        key, value = self.remaining[:2].view(2, HEADS, 1, HEAD_WIDTH)
        queries, left = queries * HEAD_WIDTH**-0.5, left[:, None]
        shares = torch.addcmul(queries @ keys.mT + bias, queries @ key.mT, left).softmax(-1)
        return joined(shares @ values + (shares * left).sum(-1, keepdim=True) * value)


def at_nodes(values: Tensor, nodes: Tensor) -> Tensor:
    return values.gather(1, nodes[..., None].expand(-1, -1, values.shape[-1]))
