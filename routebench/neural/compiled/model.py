"""The compiled encoder and decoder, put together."""

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.distances import spaces
from routebench.neural.architecture import Weights
from routebench.neural.compiled.arranging import Arranger, Decoder
from routebench.neural.compiled.beams import beam_search
from routebench.neural.compiled.encoder import Encoder
from routebench.neural.compiled.layers import linear
from routebench.neural.compiled.norms import node_means
from routebench.neural.compiled.numerics import unset
from routebench.neural.compiled.packing import Packed, Packer, pack, pack_decoder
from routebench.neural.compiled.rollouts import roll_out
from routebench.neural.compiled.tables import Encodings
from routebench.neural.policy import BEAM, Policy
from routebench.neural.rules import Rules
from routebench.problems import Instances

# Nodes whose projections are held at once: few enough to stay in the last-level cache.
_NODES_AT_ONCE = 1024
_UNWANTED = np.empty((0, 0, 0), np.float32)


class CompiledModel:
    def __init__(self, weights: Weights, packer: Packer = pack) -> None:
        self.architecture = weights.architecture
        doubles = {name: value.astype(np.float64) for name, value in weights.tensors.items()}
        arranger = Arranger(self.architecture, doubles, np)
        self._encoder, self._decoder = Encoder(arranger, packer), pack_decoder(arranger.decoder())
        self._project, self._graph = packer(self._decoder.project), pack(self._decoder.graph)

    def encode(self, features: Singles) -> Encodings:
        x, (count, nodes) = self._encoder.embeddings(features), features.shape[:2]
        projections = _product(x, self._project)
        graphs = _product(node_means(x, nodes), self._graph)
        return Encodings(x.reshape(count, nodes, -1), projections.reshape(count, nodes, -1), graphs)

    def decode(
        self, instances: Instances, rules: Rules, policy: Policy, streams: Words
    ) -> tuple[Ints, Floats]:
        steps, size = rules.most_steps(), max(1, _NODES_AT_ONCE // instances.nodes)
        metric, geometry = spaces(instances)
        parts = []
        for rows in (slice(start, start + size) for start in range(0, len(instances), size)):
            part = rules.rows(rows)
            problem = part, metric, geometry[rows]
            encoded = self.encode(part.features)
            parts.append(decode(self._decoder, encoded, problem, policy, streams[rows], steps))
        routes, costs = zip(*parts, strict=True)
        return np.concatenate(routes), np.concatenate(costs)


def _product(x: Singles, packed: Packed) -> Singles:
    linear(x, packed, x[:0], out := unset(len(x), len(packed.bias)))
    return out


def decode(
    decoder: Decoder,
    encoded: Encodings,
    problem: tuple[Rules, int, Floats],
    policy: Policy,
    streams: Words,
    steps: int,
    chances: Singles = _UNWANTED,
) -> tuple[Ints, Floats]:
    given = decoder, encoded, *problem
    if policy.mode == BEAM:
        return beam_search(*given, policy.size, steps)
    return roll_out(*given, policy, streams, steps, chances)
