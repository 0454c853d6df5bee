"""The attention model of Kool et al. (2019), and how to read their checkpoints."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from routebench.common.arrays import Singles
from routebench.common.errors import InputError
from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.attention_shapes import (
    ANCHORS,
    CLIP,
    HEAD_WIDTH,
    HEADS,
    KEYS,
    LOGIT_KEYS,
    NORM_EPSILON,
    QUERIES,
    SETTINGS_FILE,
    VALUES,
    WIDTH,
    node_features,
)
from routebench.neural.models.base import (
    Network,
    Observation,
    RoutingNetwork,
    additive_mask,
    at_nodes,
    attend,
    merge_heads,
    pairwise_distances,
    split_heads,
)

# Heads start out with reaches from the whole instance down to the nearest few nodes.
_FIRST_SLOPES = 0.0, 0.0, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0
MOMENTUM = 0.1
# Kool's other problem names are ours with a suffix, such as op_dist.
_PROBLEM_NAMES = {"pctsp_stoch": "spctsp"}


class Encoded(NamedTuple):
    projections: Tensor
    graph: Tensor
    # Views of the projections. The gradient of a split is one copy; of slices, one for each.
    parts: tuple[Tensor, ...]
    logit_biases: Tensor | None = None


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
    def __init__(self, arch: Architecture) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up, self.down = nn.Linear(WIDTH, arch.hidden), nn.Linear(arch.hidden, WIDTH)
        self.norm1, self.norm2 = _Norm(arch.norm), _Norm(arch.norm)
        if arch.distance:
            self.distance = nn.Parameter(torch.tensor(_FIRST_SLOPES))

    def forward(self, x: Tensor, distances: Tensor | None) -> Tensor:
        queries, keys, values = self.qkv(x).chunk(3, dim=-1)
        bias = None if distances is None else _distance_bias(-self.distance, distances)
        x = self.norm1(x + self.out(attend(queries, keys, values, HEADS, bias)))
        # On rows, since autograd copies a view that is changed in place.
        change = self.down(self.up(x.flatten(0, 1)).relu_()).view_as(x)
        return self.norm2(x + change)  # type: ignore[no-any-return]


class NodeEncoder(Network):
    """From each node's features to its embedding."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        self.embed = nn.Linear(node_features(arch), WIDTH)
        if arch.has_depot:
            self.depot = nn.Linear(2, WIDTH)
        self.layers = nn.ModuleList(_Layer(arch) for _ in range(arch.layers))

    def embeddings(self, features: Tensor) -> Tensor:
        points, distances = features[..., :2], None
        with torch.autocast(features.device.type, enabled=False):  # Positions need every bit.
            x: Tensor = self.embed(features)
            if self.architecture.has_depot:
                x = torch.cat([self.depot(points[:, :1]), x[:, 1:]], dim=1)
            if self.architecture.distance:
                distances = pairwise_distances(points) * points.shape[1] ** 0.5
        for layer in self.layers:
            x = layer(x, distances)
        return x


class AttentionModel(NodeEncoder, RoutingNetwork):
    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        shapes = arch.shapes()
        self.project = nn.Linear(WIDTH, shapes["project.weight"][0], bias=False)
        self.graph = nn.Linear(WIDTH, WIDTH, bias=False)
        self.step = nn.Parameter(torch.empty(WIDTH).uniform_(-0.5, 0.5))
        if "remaining" in shapes:
            self.remaining = nn.Parameter(torch.empty(3, WIDTH).uniform_(-0.5, 0.5))
        self.logit_bias = nn.Parameter(torch.zeros(WIDTH)) if "logit_bias" in shapes else None
        if arch.distance:
            self.distance = nn.Parameter(torch.tensor([*_FIRST_SLOPES, 0.1]))

    def encode(self, features: Tensor) -> Encoded:
        x = self.embeddings(features)
        projections = self.project(x).float()
        graph, parts = self.graph(x.mean(1)).float(), projections.split(WIDTH, -1)
        biases = None if self.logit_bias is None else (x @ self.logit_bias).float()[:, None]
        return Encoded(projections, graph, parts, biases)

    def stepwise(self, encoded: Encoded) -> Callable[[Observation], Tensor]:
        return partial(self.logits, encoded)

    def replayed(self, encoded: Encoded, obs: Observation, steps: int) -> Tensor:
        return self.logits(encoded, obs)

    def floats_needed(self, nodes: int) -> tuple[int, int]:
        per_node = 2 * self.architecture.hidden + 12 * WIDTH + 3 * HEADS * nodes
        return nodes * per_node, nodes * (4 * HEADS + 16) + 6 * WIDTH

    def logits(self, encoded: Encoded, obs: Observation) -> Tensor:
        """By instance, state and node. An instance's states share its keys and values."""
        query, (keys, values) = self._queries(encoded, obs), encoded.parts[KEYS : VALUES + 1]
        mask = additive_mask(obs.action_mask)
        bias = mask[:, None]
        if self.architecture.distance:
            bias = _distance_bias(-self.distance[:HEADS] * keys.shape[1] ** 0.5, obs.legs) + bias
        if obs.left is None:
            glimpse = attend(query, keys, values, HEADS, bias)
        else:
            heads = split_heads(query, HEADS), split_heads(keys, HEADS), split_heads(values, HEADS)
            glimpse = self._glimpse_with_demands(*heads, bias, obs.left)
        if self.architecture.shortcut:
            glimpse = glimpse + query
        raw = glimpse @ encoded.parts[LOGIT_KEYS].mT
        if obs.left is not None:
            raw = torch.addcmul(raw, obs.left, (glimpse @ self.remaining[LOGIT_KEYS])[..., None])
        if encoded.logit_biases is not None:
            raw = raw + encoded.logit_biases
        raw = raw * WIDTH**-0.5
        if self.architecture.distance:
            raw = torch.addcmul(raw, obs.legs, self.distance[HEADS], value=-(raw.shape[2] ** 0.5))
        return torch.add(mask, raw.tanh(), alpha=CLIP)

    def _queries(self, encoded: Encoded, obs: Observation) -> Tensor:
        own = at_nodes(encoded.parts[QUERIES], obs.current.clamp(min=0))
        if self.architecture.has_depot:
            return torch.addcmul(own + encoded.graph[:, None], obs.room[..., None], self.step)
        ends = own + at_nodes(encoded.parts[ANCHORS], obs.first.clamp(min=0))
        return torch.where(obs.first[..., None] < 0, self.step, ends) + encoded.graph[:, None]

    def _glimpse_with_demands(
        self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, left: Tensor
    ) -> Tensor:
        """Remaining demand adds a term of rank one to each key and value, so neither is copied."""
        key, value = self.remaining[:2].view(2, HEADS, 1, HEAD_WIDTH)
        queries, left = queries * HEAD_WIDTH**-0.5, left[:, None]
        weights = torch.addcmul(queries @ keys.mT + bias, queries @ key.mT, left).softmax(-1)
        return merge_heads(weights @ values + (weights * left).sum(-1, keepdim=True) * value)

    @classmethod
    def convert_checkpoint(cls, saved: Any, path: Path) -> Weights | None:
        tensors = saved.get("model") if isinstance(saved, dict) else None
        if not isinstance(tensors, dict) or "embedder.layers.0.0.module.W_query" not in tensors:
            return None
        architecture = _read_settings(path)
        theirs = {name: tensor.float().numpy() for name, tensor in tensors.items()}
        ours = _convert(architecture, theirs)
        if extra := [name for name in theirs if not name.endswith("num_batches_tracked")]:
            raise InputError(f"{path} has a tensor that the network does not: '{extra[0]}'")
        return Weights(architecture, ours)


def _distance_bias(slopes: Tensor, distances: Tensor) -> Tensor:
    """By instance, head, query and node."""
    return distances[:, None] * slopes[:, None, None]


def _read_settings(checkpoint: Path) -> Architecture:
    """Several problems' networks have equal shapes, so only the settings can tell them apart."""
    path = checkpoint.with_name(SETTINGS_FILE)
    try:
        settings = json.loads(path.read_bytes())
        problem = _PROBLEM_NAMES.get(settings["problem"], settings["problem"].partition("_")[0])
        architecture = Architecture(
            problem, settings["n_encode_layers"], norm=settings["normalization"]
        )
        usual = (settings["model"], settings["tanh_clipping"]) == ("attention", 10)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is needed to tell what {checkpoint.name} is for: {error}"
        ) from error
    if not usual:
        raise InputError(f"{checkpoint} is not an attention model with logits clipped at 10")
    return architecture


def _convert(arch: Architecture, theirs: dict[str, Singles]) -> dict[str, Any]:
    """Move each tensor out of `theirs`, under our name and with the output projection folded in."""
    renamed = {"embed": "init_embed", "depot": "init_embed_depot", "graph": "project_fixed_context"}
    ours: dict[str, Any] = {}
    for k in range(arch.layers):
        layer = f"embedder.layers.{k}"
        heads = [theirs.pop(f"{layer}.0.module.W_{part}") for part in ("query", "key", "val")]
        ours[f"layers.{k}.qkv.weight"] = np.stack(heads).mT.reshape(3 * WIDTH, WIDTH)
        out = theirs.pop(f"{layer}.0.module.W_out")
        ours[f"layers.{k}.out.weight"] = out.reshape(HEADS * HEAD_WIDTH, WIDTH).T
        parts = {
            "norm1": "1.normalizer",
            "up": "2.module.0",
            "down": "2.module.2",
            "norm2": "3.normalizer",
        }
        renamed |= {f"layers.{k}.{name}": f"{layer}.{part}" for name, part in parts.items()}
    for name in arch.shapes():
        module, _, tensor = name.rpartition(".")
        if module in renamed:
            ours[name] = theirs.pop(f"{renamed[module]}.{tensor}")
    back = theirs.pop("project_out.weight").T.astype(np.float64)
    keys, values, logit_keys = np.split(theirs.pop("project_node_embeddings.weight"), 3)
    context = theirs.pop("project_step_context.weight")
    if arch.has_depot:
        queries, ours["step"] = [context[:, :-1]], context[:, -1]
    else:
        queries, ours["step"] = np.hsplit(context, 2)[::-1], context @ theirs.pop("W_placeholder")
    ours["project.weight"] = np.vstack([keys, values, back @ logit_keys, *queries])
    if "remaining" in arch.shapes():
        key, value, logit_key = theirs.pop("project_node_step.weight").reshape(3, WIDTH)
        ours["remaining"] = np.stack([key, value, back @ logit_key])
    return ours
