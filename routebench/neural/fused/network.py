"""`tensors.network`'s own tensors and results, by way of the compiled steps."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from routebench.common.arrays import Singles
from routebench.kernels.distances import spaces
from routebench.neural.architecture import WIDTH, Architecture
from routebench.neural.compiled.arranging import Affine, Arranger, Decoder, basis_of
from routebench.neural.compiled.encoder import points_of
from routebench.neural.compiled.packing import Packer, pack_decoder
from routebench.neural.compiled.pairs import pack_pairs
from routebench.neural.compiled.replay import Replay
from routebench.neural.compiled.tables import Encodings
from routebench.neural.fused import steps
from routebench.neural.rules import Rules
from routebench.neural.tensors.network import MOMENTUM, Network, NodeEncoder
from routebench.problems import Instances

_NO_BASE = torch.empty(0, WIDTH)


class Fused(NamedTuple):
    """Embeddings by row, graphs and the decoder with their gradients; and as arrays for kernels."""

    x: Tensor
    graphs: Tensor
    decoder: Decoder
    packed: Decoder
    encodings: Encodings
    packer: Packer


class FusedEncoder(NodeEncoder):
    def __init__(self, shape: Architecture, packer: Packer = pack_pairs) -> None:
        super().__init__(shape)
        self._packer = packer

    def embeddings(self, features: Tensor) -> Tensor:
        return self._rows(features).view(*features.shape[:2], WIDTH)

    def _rows(self, features: Tensor) -> Tensor:
        if not self.training:
            return super().embeddings(features).flatten(0, 1)
        arranger, shape, packer = self._arranger(), self.architecture, self._packer
        x = torch.from_numpy(basis_of(shape, features.numpy()))
        points, nodes = points_of(features.numpy(), shape.distance), features.shape[1]
        modules: Any = self.layers
        for k, module in enumerate(modules):
            qkv, slopes, out, up, down = arranger.layer(k)
            mixed = steps.self_attention(packer, x, *qkv, slopes, points)
            inputs, base = (mixed, x) if k else (torch.hstack([mixed, x]), _NO_BASE)
            if k == 0 and shape.norm == "batch":
                statistics = _statistics(inputs, out, module.norm1)
                out = out.scaled(*arranger.scaling("layers.0.norm1", *statistics))
                base, up = steps.linear(packer, inputs, *out, base), out.then(up)
            else:
                inputs = _normalised(steps.linear(packer, inputs, *out, base), nodes, module.norm1)
                base = _NO_BASE
            x = _normalised(
                steps.feed_forward(packer, inputs, *up, *down, base), nodes, module.norm2
            )
        return x

    def _arranger(self) -> Arranger:
        return Arranger(self.architecture, dict(self.named_parameters()), torch)


def _normalised(x: Tensor, nodes: int, norm: Any) -> Tensor:
    if norm.kind == "layer":
        return norm(x)  # type: ignore[no-any-return]
    noted: list[Singles] = []
    out = steps.standardise(x, norm.weight, norm.bias, nodes, norm.kind == "batch", noted)
    if norm.kind == "batch":
        mean, variance = (torch.from_numpy(each[0]) for each in noted)
        _track(norm, mean, variance, len(x))
    return out


def _statistics(inputs: Tensor, affine: Affine, norm: Any) -> tuple[Tensor, Tensor]:
    """The mean and the variance that a batch norm would find in `affine` of the inputs."""
    mean = inputs.mean(0) @ affine.matrix + affine.bias
    variance = (inputs.T.cov(correction=0) @ affine.matrix * affine.matrix).sum(0)
    _track(norm, mean, variance, len(inputs))
    return mean, variance


@torch.no_grad()
def _track(norm: Any, mean: Tensor, variance: Tensor, count: int) -> None:
    norm.running_mean.lerp_(mean, MOMENTUM)
    norm.running_var.lerp_(variance * count / (count - 1), MOMENTUM)


class FusedNetwork(FusedEncoder, Network):
    def encode(self, features: Tensor) -> Any:
        x, (count, nodes) = self._rows(features), features.shape[:2]
        decoder = self._arranger().decoder()
        graphs = _product(self._packer, steps.node_means(x, nodes), decoder.graph)
        projections = _product(self._packer, x.detach(), decoder.project.detach())
        by_node = (part.detach().view(count, nodes, -1).numpy() for part in (x, projections))
        encodings = Encodings._make([*by_node, graphs.detach().numpy()])
        values = Decoder._make(
            [*(part.detach().numpy() for part in decoder[:-1]), decoder.shortcut]
        )
        return Fused(x, graphs, decoder, pack_decoder(values), encodings, self._packer)


def _product(packer: Packer, x: Tensor, matrix: Tensor) -> Tensor:
    return steps.linear(packer, x, matrix, torch.zeros(matrix.shape[1]), _NO_BASE)


def log_chances(
    encoded: Fused,
    instances: Instances,
    rules: Rules,
    moves: Tensor,
    places: Tensor,
    known: Tensor | None,
) -> Tensor:
    """Where the sampler has left the values `known`, only their gradient is worked out."""
    x, graphs, decoder, packed, encodings, packer = encoded
    contexts, nodes = graphs[:, None], instances.nodes
    if not rules.kind.has_depot:
        rows = torch.arange(0, len(x), nodes)[:, None] + moves[..., 0]
        firsts = functional.embedding(rows.flatten(), x, sparse=True)
        anchors = _product(packer, firsts, decoder.anchor)
        contexts = torch.cat([contexts, contexts + anchors.view(*rows.shape, WIDTH)], 1)
    numbers = (np.ascontiguousarray(part.numpy(), np.int32) for part in (moves, places))
    given = Replay(
        encodings.projections, contexts.detach().numpy(), rules, *spaces(instances), *numbers
    )
    learned = contexts, decoder.step, decoder.remaining, decoder.slopes * nodes**0.5
    return steps.log_chances(packer, x, decoder.project, *learned, (packed, given), known)
