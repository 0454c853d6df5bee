"""The attention model's tensors as the kernels use them. It works on NumPy's arrays and on torch's.

Attention channels are interleaved so that the head varies fastest: one vector of 8 then holds a
score for every head, and no sum runs across lanes. Constant factors and the change to base-2
exponentials are folded in.

A node enters the first layer as a few numbers, its basis. Up to that layer's ReLU all is linear in
those numbers and in each head's mean of them, so its wide matrices fold into narrow ones.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Singles
from routebench.kernels.numerics import LOG2_E
from routebench.kernels.panels import aligned_copy
from routebench.neural.models.architecture import Architecture
from routebench.neural.models.attention_shapes import (
    ANCHORS,
    HEAD_WIDTH,
    HEADS,
    LOGIT_KEYS,
    NORM_EPSILON,
    WIDTH,
    node_features,
)

Array = Any

_SCORE = LOG2_E / HEAD_WIDTH**0.5
# tanh(x) is worked out from 2**(2x log2 e).
LOGIT = 2 * LOG2_E
_PART_FACTORS = 1, 1, LOGIT / WIDTH**0.5, _SCORE, _SCORE


class Affine(NamedTuple):
    """The matrix is input by output."""

    matrix: Array
    bias: Array

    def then(self, other: "Affine") -> "Affine":
        return Affine(self.matrix @ other.matrix, self.bias @ other.matrix + other.bias)

    def scaled(self, factor: Array, offset: Array) -> "Affine":
        return Affine(self.matrix * factor, self.bias * factor + offset)


class Layer(NamedTuple):
    """The first layer's `out` takes the heads' means and then the basis, and has no residual."""

    qkv: Affine
    slopes: Array
    out: Affine
    up: Affine
    down: Affine


class DecoderWeights(NamedTuple):
    """`anchor` turns the embedding of TSP's first node into its share of a query.

    If `project` has a column after its queries, that gives a bias on the node's logit.
    """

    project: Array
    graph: Array
    anchor: Array
    step: Array
    remaining: Array
    # For each head, and for the logits.
    slopes: Array
    # The multiple of the query that is added to the glimpse.
    shortcut: Any

    def aligned(self) -> "DecoderWeights":
        return DecoderWeights._make([*map(aligned_copy, self[:-1]), self.shortcut])


class WeightLayout(NamedTuple):
    arch: Architecture
    tensors: Mapping[str, Array]
    library: Any

    def layer(self, k: int) -> Layer:
        plain = self.plain_layer(k)
        if k:
            return plain
        qkv, out = self._folded(plain.qkv.matrix, plain.out.matrix)
        return plain._replace(qkv=qkv, out=out)

    def plain_layer(self, k: int) -> Layer:
        name = f"layers.{k}."
        qkv, out, up, down = (self._affine(name + part) for part in ("qkv", "out", "up", "down"))
        qkv = qkv._replace(matrix=self._interleaved(qkv.matrix, _SCORE, 1, 1))
        out = out._replace(matrix=self._interleaved(out.matrix.T, 1).T)
        return Layer(qkv, -LOG2_E * self._optional(name + "distance", HEADS), out, up, down)

    def decoder(self) -> DecoderWeights:
        project = self._interleaved(self.tensors["project.weight"].T, *_PART_FACTORS)
        slopes = self._optional("distance", HEADS + 1)
        by_node = project[:, : ANCHORS * WIDTH]
        if "logit_bias" in self.tensors:
            bias = self.tensors["logit_bias"][:, None] * _PART_FACTORS[LOGIT_KEYS]
            by_node = self.library.hstack([by_node, bias])
        return DecoderWeights(
            project=by_node,
            graph=self._interleaved(self.tensors["graph.weight"].T, _SCORE),
            anchor=project[:, ANCHORS * WIDTH :],
            step=self._interleaved(self.tensors["step"], _SCORE),
            remaining=self._interleaved(self._optional("remaining", 3 * WIDTH), *_PART_FACTORS),
            slopes=-slopes * self.library.asarray([LOG2_E] * HEADS + [LOGIT]),
            shortcut=np.float32(self.arch.shortcut / _SCORE),
        )

    def scaling(self, norm: str, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The factor and the offset that a norm comes to, given its input's statistics."""
        factor = self.tensors[f"{norm}.weight"] / (variance + NORM_EPSILON) ** 0.5
        return factor, self.tensors[f"{norm}.bias"] - factor * mean

    def _folded(self, qkv: Array, out: Array) -> tuple[Affine, Affine]:
        """Keys and values are the basis itself. What all keys have in common, softmax ignores."""
        xp, embed = self.library, self._embedding()
        size = len(embed) - 1
        queries, keys, values = (embed @ qkv).reshape(-1, 3, HEAD_WIDTH, HEADS).swapaxes(0, 1)
        asked = xp.einsum("ich,jch->ijh", queries, keys[:-1]).reshape(size + 1, -1)
        copies = xp.kron(xp.eye(size + 1, size), xp.ones((1, HEADS)))
        narrow = xp.concatenate([asked, copies, copies], axis=1)
        mixed = xp.einsum("jch,cho->jho", values, out.reshape(HEAD_WIDTH, HEADS, WIDTH))
        matrix = xp.concatenate([mixed[:-1].reshape(-1, WIDTH), embed[:-1]])
        return Affine(narrow[:-1], narrow[-1]), Affine(matrix, embed[-1] + mixed[-1].sum(0))

    def _embedding(self) -> Array:
        """A row for each number of the basis, and one for a constant."""
        (matrix, bias), xp = self._affine("embed"), self.library
        rows = [matrix]
        if self.arch.has_depot:
            depot = self._affine("depot")
            rows += [depot.matrix, (depot.bias - bias)[None]]
        spare = xp.zeros((_basis_size(self.arch) - sum(map(len, rows)), WIDTH))
        return xp.concatenate([*rows, spare, bias[None]])

    def _affine(self, name: str) -> Affine:
        weight = self.tensors[f"{name}.weight"]
        return Affine(weight.T, self._optional(f"{name}.bias", len(weight)))

    def _optional(self, name: str, size: int) -> Array:
        return self.tensors[name].ravel() if name in self.tensors else self.library.zeros(size)

    def _interleaved(self, array: Array, *factors: float) -> Array:
        """The last axis has parts of one width side by side, each with its factor."""
        parts = array.reshape(*array.shape[:-1], -1, HEADS, HEAD_WIDTH).swapaxes(-1, -2)
        scales = self.library.asarray(factors[: parts.shape[-3]])
        return (parts * scales[:, None, None]).reshape(array.shape)


def basis_of(arch: Architecture, features: Singles) -> Singles:
    """A row for each node: a customer's features, or beside those the depot's position and a 1."""
    basis = np.zeros((*features.shape[:2], _basis_size(arch)), np.float32)
    customers, own = slice(int(arch.has_depot), None), node_features(arch)
    basis[:, customers, :own] = features[:, customers]
    if arch.has_depot:
        basis[:, 0, own : own + 2], basis[:, 0, own + 2] = features[:, 0, :2], 1
    return basis.reshape(-1, basis.shape[2])


def _basis_size(arch: Architecture) -> int:
    """Even, since attention takes channels in pairs."""
    return (node_features(arch) + 3 * arch.has_depot + 1) // 2 * 2
