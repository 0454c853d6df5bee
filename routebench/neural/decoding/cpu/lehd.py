"""LEHD on the attention model's kernels, whose width and heads it shares."""

import numpy as np

from routebench.common.arrays import Ints, Singles
from routebench.kernels.gemm import TILE
from routebench.kernels.numerics import empty_array
from routebench.kernels.panels import SPAN, WORD, aligned_copy, pack
from routebench.neural.decoding.cpu import layers
from routebench.neural.decoding.cpu.weight_layout import WeightLayout
from routebench.neural.models.architecture import Weights
from routebench.neural.models.attention_shapes import HEADS, WIDTH


class CompiledLEHD:
    nodes_at_once = 1024

    def __init__(self, weights: Weights, device: str = "cpu", precision: str = "float32") -> None:
        self.architecture, self._tensors = weights
        layout = WeightLayout(*weights, np)
        self._layers = [
            (pack(*qkv), pack(*out), pack(*up), pack(*down, SPAN))
            for qkv, _, out, up, down in map(layout.plain_layer, range(self.architecture.layers))
        ]

    def encode(self, features: Singles) -> Singles:
        return self._through(self._affine("embed", features), slice(1))

    def logits(self, encoded: Singles, rows: Ints, shown: Ints, room: Singles) -> Singles:
        x, shown_room = (
            encoded[rows[:, None], shown],
            room[:, None][:, : self.architecture.has_depot],
        )
        for end, name in ((0, "origin"), (-1, "destination")):
            x[:, end] = self._affine(name, np.hstack([x[:, end], shown_room])[:, None])[:, 0]
        return self._affine("final", self._through(x, slice(1, None))[:, 1:-1])

    def _affine(self, name: str, x: Singles) -> Singles:
        """A product for each instance, so that its rounding is the same in any batch."""
        return x @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]

    def _through(self, inputs: Singles, chosen: slice) -> Singles:
        count, nodes = inputs.shape[:2]
        x, other = aligned_copy(inputs.reshape(-1, WIDTH)), empty_array(count * nodes, WIDTH)
        no_points, no_slopes = np.empty((count, 0, nodes), np.float32), np.zeros(HEADS, np.float32)
        heads = empty_array(layers.instances_tile(nodes), 3 * WIDTH)
        hidden, masks = empty_array(1, 1, TILE, WORD), np.empty((1, 1, TILE), np.uint64)
        for qkv, out, up, down in self._layers[chosen]:
            layers.self_attention(x, qkv, no_points, no_slopes, heads, other)
            layers.linear(other, out, x, x)
            layers.feed_forward(x, up, down, x, hidden, masks, other)
            x, other = other, x
        return x.reshape(inputs.shape)
