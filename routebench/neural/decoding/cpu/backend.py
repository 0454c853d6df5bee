"""The compiled encoder and decoder, put together."""

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.distances import spaces
from routebench.kernels.gemm_bf16 import PACKERS
from routebench.kernels.numerics import empty_array
from routebench.kernels.panels import Packed, pack
from routebench.neural.decoding.config import BEAM, DecodeConfig
from routebench.neural.decoding.cpu.beam_search import beam_search
from routebench.neural.decoding.cpu.encoder import Encoder
from routebench.neural.decoding.cpu.layers import linear
from routebench.neural.decoding.cpu.norms import node_means
from routebench.neural.decoding.cpu.rollouts import rollout
from routebench.neural.decoding.cpu.tables import Encodings
from routebench.neural.decoding.cpu.weight_layout import DecoderWeights, WeightLayout
from routebench.neural.decoding.rules import Rules
from routebench.neural.models.architecture import Weights
from routebench.problems import Instances

# Nodes whose projections are held at once: few enough to stay in the last-level cache.
_NODES_AT_ONCE = 1024
_UNWANTED = np.empty((0, 0, 0), np.float32)


class CompiledBackend:
    def __init__(self, weights: Weights, device: str = "cpu", precision: str = "float32") -> None:
        self.architecture, packer = weights.architecture, PACKERS[precision]
        doubles = {name: value.astype(np.float64) for name, value in weights.tensors.items()}
        layout = WeightLayout(self.architecture, doubles, np)
        self._encoder, self._decoder = Encoder(layout, packer), layout.decoder().aligned()
        self._project, self._graph = packer(self._decoder.project), pack(self._decoder.graph)

    def encode(self, features: Singles) -> Encodings:
        x, (count, nodes) = self._encoder.embeddings(features), features.shape[:2]
        projections = _product(x, self._project)
        graphs = _product(node_means(x, nodes), self._graph)
        return Encodings(x.reshape(count, nodes, -1), projections.reshape(count, nodes, -1), graphs)

    def decode(
        self, instances: Instances, rules: Rules, config: DecodeConfig, streams: Words
    ) -> tuple[Ints, Floats]:
        steps, size = rules.most_steps(), max(1, _NODES_AT_ONCE // instances.nodes)
        metric, geometry = spaces(instances)
        parts = []
        for rows in (slice(start, start + size) for start in range(0, len(instances), size)):
            part = rules.rows(rows)
            problem = part, metric, geometry[rows]
            encoded = self.encode(part.features)
            parts.append(decode(self._decoder, encoded, problem, config, streams[rows], steps))
        routes, costs = zip(*parts, strict=True)
        return np.concatenate(routes), np.concatenate(costs)


def _product(x: Singles, packed: Packed) -> Singles:
    linear(x, packed, x[:0], out := empty_array(len(x), len(packed.bias)))
    return out


def decode(
    decoder: DecoderWeights,
    encoded: Encodings,
    problem: tuple[Rules, int, Floats],
    config: DecodeConfig,
    streams: Words,
    steps: int,
    probs: Singles = _UNWANTED,
) -> tuple[Ints, Floats]:
    given = decoder, encoded, *problem
    if config.decode_type == BEAM:
        return beam_search(*given, config.size, steps)
    return rollout(*given, config, streams, steps, probs)
