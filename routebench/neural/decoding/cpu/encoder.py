"""From node features to all that the decoder needs."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Singles
from routebench.kernels.gemm import TILE
from routebench.kernels.numerics import empty_array
from routebench.kernels.panels import SPAN, WORD, Packed, Packer, aligned_copy, pack
from routebench.neural.decoding.cpu import layers
from routebench.neural.decoding.cpu.norms import normalise
from routebench.neural.decoding.cpu.weight_layout import WeightLayout, basis_of
from routebench.neural.models.architecture import NORMS
from routebench.neural.models.attention_shapes import HEADS, WIDTH


class _Layer(NamedTuple):
    qkv: Packed
    slopes: Singles
    out: Packed
    # None where the norm is folded into `out`, and `up` takes the same inputs as that.
    norm1: Singles | None
    up: Packed
    down: Packed
    norm2: Singles


class Encoder:
    def __init__(self, layout: WeightLayout, packer: Packer) -> None:
        self._arch = layout.arch
        self._layers = [_pack_layer(layout, k, packer) for k in range(self._arch.layers)]

    def embeddings(self, features: Singles) -> Singles:
        """A row for each node."""
        arch, nodes = self._arch, features.shape[1]
        x, points = basis_of(arch, features), points_of(features, arch.distance)
        norm, hidden = NORMS.index(arch.norm), empty_array(1, 1, TILE, WORD)
        for k, layer in enumerate(self._layers):
            qkv = empty_array(layers.instances_tile(nodes), len(layer.qkv.bias))
            mixed = empty_array(len(x), WIDTH if k else x.shape[1] * HEADS)
            layers.self_attention(x, layer.qkv, points, layer.slopes, qkv, mixed)
            inputs, base = (mixed, x) if k else (np.hstack([mixed, x]), x[:0])
            x = x if k else empty_array(len(x), WIDTH)
            layers.linear(inputs, layer.out, base, x)
            if layer.norm1 is not None:
                normalise(x, nodes, norm, layer.norm1)
                inputs = x
            base, x = x, empty_array(*x.shape)
            masks = np.empty((1, 1, TILE), np.uint64)
            layers.feed_forward(inputs, layer.up, layer.down, base, hidden, masks, x)
            normalise(x, nodes, norm, layer.norm2)
        return x


def points_of(features: Singles, sloped: bool) -> Singles:
    """By instance, axis and node, and scaled as the distance term wants them."""
    return np.ascontiguousarray(features.mT[:, : 2 * sloped] * features.shape[1] ** 0.5)


def _pack_layer(layout: WeightLayout, k: int, packer: Packer) -> _Layer:
    qkv, slopes, out, up, down = layout.layer(k)
    norm1, norm2 = (_scaling(layout, f"layers.{k}.norm{place}") for place in "12")
    folded = k == 0 and layout.arch.norm == "batch"
    if folded:
        out = out.scaled(*norm1)
        up = out.then(up)
    mixing = packer(*qkv), aligned_copy(slopes), packer(*out), None if folded else norm1
    return _Layer(*mixing, packer(*up), pack(*down, SPAN), norm2)


def _scaling(layout: WeightLayout, norm: str) -> Singles:
    own = layout.tensors
    if layout.arch.norm != "batch":
        return aligned_copy([own[f"{norm}.weight"], own[f"{norm}.bias"]])
    statistics = own[f"{norm}.running_mean"], own[f"{norm}.running_var"]
    return aligned_copy(layout.scaling(norm, *statistics))
