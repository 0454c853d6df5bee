"""The compiled training back end. It computes what `models.attention` does, on its parameters."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from routebench.common.arrays import Floats, Ints
from routebench.kernels.distances import spaces
from routebench.kernels.gemm_bf16 import PACKERS
from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.cpu.backend import decode
from routebench.neural.decoding.cpu.encoder import points_of
from routebench.neural.decoding.cpu.tables import Encodings
from routebench.neural.decoding.cpu.weight_layout import DecoderWeights, WeightLayout, basis_of
from routebench.neural.models.attention import NodeEncoder
from routebench.neural.models.attention_shapes import WIDTH
from routebench.neural.training.backend import Minibatch, Samples
from routebench.neural.training.cpu import operations
from routebench.neural.training.cpu.log_probs import Replay
from routebench.neural.training.threads import in_threads, kernel_threads

_NO_RESIDUAL = torch.empty(0, WIDTH)


class Encoded(NamedTuple):
    """The first three carry gradients. The others are their values, as the kernels take them."""

    x: Tensor  # A row for each node.
    graphs: Tensor
    decoder: DecoderWeights
    packed: DecoderWeights
    encodings: Encodings


class CompiledTraining:
    map_rows = staticmethod(in_threads)

    def __init__(self, precision: str = "float32") -> None:
        self._packer = PACKERS[precision]

    def step_context(self) -> AbstractContextManager[None]:
        return kernel_threads()

    def embeddings(self, encoder: NodeEncoder, features: Tensor) -> Tensor:
        layout, architecture, packer = _layout(encoder), encoder.architecture, self._packer
        x = torch.from_numpy(basis_of(architecture, features.numpy()))
        points = points_of(features.numpy(), architecture.distance)
        by_instance, modules = (*features.shape[:2], WIDTH), list[Any](encoder.layers)
        for k, module in enumerate(modules):
            qkv, slopes, out, up, down = layout.layer(k)
            mixed = operations.self_attention(packer, x, *qkv, slopes, points)
            inputs, residual = (mixed, x) if k else (torch.hstack([mixed, x]), _NO_RESIDUAL)
            x = operations.linear(packer, inputs, *out, residual)
            x = module.norm1(x.view(by_instance)).flatten(0, 1)
            x = operations.feed_forward(packer, x, *up, *down)
            x = module.norm2(x.view(by_instance)).flatten(0, 1)
        return x.view(by_instance)

    def encode(self, network: NodeEncoder, batch: Minibatch) -> Encoded:
        embeddings, decoder = self.embeddings(network, batch.features), _layout(network).decoder()
        x, graphs = embeddings.flatten(0, 1), self._product(embeddings.mean(1), decoder.graph)
        projections = self._product(x.detach(), decoder.project.detach())
        parts = embeddings, projections.view(*embeddings.shape[:2], -1), graphs
        encodings = Encodings._make(part.detach().numpy() for part in parts)
        values = [*(part.detach().numpy() for part in decoder[:-1]), decoder.shortcut]
        return Encoded(x, graphs, decoder, DecoderWeights._make(values).aligned(), encodings)

    def sample(self, encoded: Encoded, batch: Minibatch, config: DecodeConfig) -> Samples:
        (metric, geometry), steps = spaces(batch.instances), batch.rules.most_steps()
        probs, streams = np.ones((len(geometry), config.size, steps), np.float32), batch.streams

        def work(rows: slice) -> tuple[Ints, Floats]:
            encodings = Encodings._make(part[rows] for part in encoded.encodings)
            given = encoded.packed, encodings, (batch.rules.rows(rows), metric, geometry[rows])
            return decode(*given, config, streams[rows], steps, probs[rows])

        return Samples(*map(torch.from_numpy, (*in_threads(work, len(probs)), probs))).trimmed()

    def log_probs(
        self, encoded: Encoded, batch: Minibatch, samples: Samples, chosen: Tensor | None = None
    ) -> Tensor:
        (x, graphs, decoder, packed, encodings), moves = encoded, samples.moves
        contexts, nodes = graphs[:, None], batch.instances.nodes
        if not batch.rules.kind.has_depot:
            rows = torch.arange(0, len(x), nodes)[:, None] + moves[..., 0]
            firsts = functional.embedding(rows.flatten(), x, sparse=True)
            anchors = self._product(firsts, decoder.anchor)
            contexts = torch.cat([contexts, contexts + anchors.view(*rows.shape, WIDTH)], 1)
        places = torch.arange(moves[0].numel()).expand(len(moves), -1) if chosen is None else chosen
        known = None
        if samples.probs is not None:  # Then only the backward pass has to run.
            known = samples.probs.flatten(1).gather(1, places).log().numpy()
        numbers = (np.ascontiguousarray(part.numpy(), np.int32) for part in (moves, places))
        problem = batch.rules, *spaces(batch.instances)
        replay = Replay(encodings.projections, contexts.detach().numpy(), *problem, *numbers)
        learned = decoder.project, contexts, decoder.step, decoder.remaining
        slopes = decoder.slopes * nodes**0.5
        return operations.log_probs(self._packer, x, *learned, slopes, (packed, replay), known)

    def _product(self, x: Tensor, matrix: Tensor) -> Tensor:
        bias = torch.zeros(matrix.shape[1])
        return operations.linear(self._packer, x, matrix, bias, _NO_RESIDUAL)


def _layout(network: NodeEncoder) -> WeightLayout:
    return WeightLayout(network.architecture, dict(network.named_parameters()), torch)
