"""The compiled steps as functions of tensors. Each gives its output, and its way back."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor

from routebench.common.arrays import Singles
from routebench.neural.architecture import NORM_EPSILON, WIDTH
from routebench.neural.compiled import gradients, layers, norms, replay
from routebench.neural.compiled.arranging import Decoder
from routebench.neural.compiled.numerics import aligned
from routebench.neural.compiled.packing import SPAN, WORD, Packed, Packer, pack, unpack
from routebench.neural.compiled.products import TILE
from routebench.neural.compiled.sparse import NARROW
from routebench.neural.fused.memory import borrow
from routebench.neural.tensors.threads import share_out

Way = tuple[Singles, Callable[[Singles], Sequence[Singles | None]]]


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, step: Callable[..., Way], *inputs: Any) -> Tensor:
        arrays = (x.detach().numpy() if isinstance(x, Tensor) else x for x in inputs)
        out, context.back = step(*arrays)
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, *wanted: Tensor) -> tuple[Tensor | None, ...]:
        found = context.back(array := wanted[0].contiguous().numpy())
        # Autograd adds in place to a gradient unless it can see that others hold it too.
        tensors = (wanted[0] if part is array else part for part in [None, *found])
        pairs = zip(context.needs_input_grad, tensors, strict=True)
        return tuple(torch.as_tensor(part) if needed else None for needed, part in pairs)


def _differentiable(step: Callable[..., Way]) -> Callable[..., Tensor]:
    return wraps(step)(lambda *inputs: _Step.apply(step, *inputs))


@_differentiable
def linear(packer: Packer, x: Singles, matrix: Singles, bias: Singles, base: Singles) -> Way:
    out, packed = borrow(len(x), len(bias)), packer(matrix, bias)
    share_out(lambda rows: layers.linear(x[rows], packed, base[rows], out[rows]), len(x))

    def back(wanted: Singles) -> Sequence[Singles | None]:
        way = _Reverse(packer, x, matrix)
        share_out(lambda rows: gradients.linear_back(way.rows(rows), wanted[rows]), len(x))
        return None, *way.gradients(), wanted

    return out, back


@_differentiable
def self_attention(
    packer: Packer, x: Singles, matrix: Singles, bias: Singles, slopes: Singles, points: Singles
) -> Way:
    (count, _, nodes), packed = points.shape, packer(matrix, bias)
    qkv, out = borrow(len(x), len(packed.bias)), borrow(len(x), len(bias) // 3)

    def ahead(part: slice) -> None:
        rows = _times(part, nodes)
        layers.self_attention(x[rows], packed, points[part], slopes, qkv[rows], out[rows])

    def back(wanted: Singles) -> Sequence[Singles | None]:
        way = _Reverse(packer, x, matrix)

        def work(part: slice) -> Singles:
            rows = _times(part, nodes)
            given = points[part], slopes, qkv[rows], wanted[rows]
            return gradients.self_attention_back(way.rows(rows), *given)

        by_slope = np.sum(share_out(work, count), axis=0)
        return None, *way.gradients(), by_slope, None

    share_out(ahead, count)
    return out, back


@_differentiable
def feed_forward(
    packer: Packer,
    x: Singles,
    up: Singles,
    up_bias: Singles,
    down: Singles,
    down_bias: Singles,
    base: Singles,
) -> Way:
    """The result is added to `base`, or if that has no rows, to `x`."""
    tiles, packed = -(-len(x) // TILE), (packer(up, up_bias), pack(down, down_bias, SPAN))
    hidden, out = borrow(tiles, len(down) // WORD, TILE, WORD), borrow(len(x), WIDTH)
    marks = np.empty(hidden.shape[:3], np.uint64)
    residual = base if len(base) else x

    def ahead(part: slice) -> None:
        rows = _times(part, TILE)
        layers.feed_forward(x[rows], *packed, residual[rows], hidden[part], marks[part], out[rows])

    def back(wanted: Singles) -> Sequence[Singles | None]:
        panel = NARROW if len(up) <= NARROW else SPAN
        turned = pack(up.T, panel=panel), packed[1]
        inputs = np.pad(x, ((0, 0), (0, -len(up) % panel))) if len(up) % panel else x
        found = borrow(*inputs.shape)

        def work(part: slice) -> gradients.UnitSums:
            shapes = (len(down), found.shape[1]), up_bias.shape, down.shape, down_bias.shape
            rows, sums = _times(part, TILE), gradients.UnitSums(*map(_zeros, shapes))
            given = inputs[rows], *turned, hidden[part], marks[part], wanted[rows]
            gradients.feed_forward_back(*given, not len(base), found[rows], sums)
            return sums

        by_up, *others = _totals(share_out(work, tiles))
        return None, found[:, : len(up)], by_up[:, : len(up)].T, *others, wanted

    share_out(ahead, tiles)
    return out, back


@_differentiable
def standardise(
    x: Singles, weight: Singles, bias: Singles, nodes: int, pooled: bool, noted: list[Singles]
) -> Way:
    """Over each instance's nodes, or `pooled` over all. The mean and the variance are `noted`."""
    x = x.reshape(-1, nodes, WIDTH)
    size, none = nodes * (len(x) if pooled else 1), _zeros((1, WIDTH))

    def means(a: Singles, b: Singles, centres: tuple[Singles, Singles]) -> Singles:
        def work(part: slice) -> Singles:
            return norms.add_up(a, b, centres, part.start, part.stop, pooled)

        parts = share_out(work, len(x))
        return (np.sum(parts, axis=0) if pooled else np.hstack(parts)) / np.float32(size)

    def combined(a: Singles, b: Singles, *factors: Singles) -> Singles:
        out = borrow(len(x) * nodes, WIDTH)
        share_out(lambda part: norms.combine(a, b, factors, part.start, part.stop, out), len(x))
        return out

    # Squares about a first node's values lose less to rounding than squares about zero.
    centre = x[: 1 if pooled else None, 0].copy()
    shift, square = means(x, x, (centre, centre))
    mean, variance = noted[:] = centre + shift, np.maximum(square - shift**2, 0)
    scale = (variance + NORM_EPSILON) ** -0.5
    factor = weight * scale

    def back(wanted: Singles) -> Sequence[Singles | None]:
        wanted = wanted.reshape(x.shape)
        level, tilt = means(wanted, x, (none, mean))
        slope = -factor * scale**2 * tilt
        found = combined(wanted, x, factor, slope, -factor * level - slope * mean)
        return found, size * (tilt * scale).sum(0), size * level.sum(0), None, None, None

    return combined(x, x, factor, none, bias - factor * mean), back


@_differentiable
def node_means(x: Singles, nodes: int) -> Way:
    def back(wanted: Singles) -> Sequence[Singles | None]:
        found = borrow(len(wanted), nodes, WIDTH)
        found[:] = wanted[:, None] / nodes
        return found.reshape(x.shape), None

    return norms.node_means(x, nodes), back


@_differentiable
def log_chances(
    packer: Packer,
    x: Singles,
    project: Singles,
    contexts: Singles,
    step: Singles,
    remaining: Singles,
    slopes: Singles,
    arrays: tuple[Decoder, replay.Replay],
    known: Singles | None,
) -> Way:
    """`arrays` has the values of the other inputs as the kernels take them."""
    decoder, given = arrays[0]._replace(slopes=slopes), arrays[1]
    count, nodes, _ = given.projections.shape

    def back(wanted: Singles) -> Sequence[Singles | None]:
        way, by_context = _Reverse(packer, x, project), np.zeros_like(contexts)

        def work(part: slice) -> replay.DecoderSums:
            own = given.rows(part), wanted[part], by_context[part], way.rows(_times(part, nodes))
            sums = replay.DecoderSums(*map(np.zeros_like, (step, remaining, slopes)))
            replay.log_chances_back(decoder, *own, sums)
            return sums

        sums = _totals(share_out(work, count))
        return None, *way.gradients()[:2], by_context, *sums, None, None

    if known is not None:
        return known, back
    out = borrow(*given.places.shape)
    share_out(lambda part: replay.log_chances(decoder, given.rows(part), out[part]), count)
    return out, back


class _Reverse:
    """The way back through a product. Each thread has sums of its own."""

    def __init__(self, packer: Packer, x: Singles, matrix: Singles) -> None:
        self._x, self._turned, self._shape = x, packer(matrix.T), matrix.shape
        self._found = borrow(len(x), len(self._turned.bias))
        self._sums: dict[int, Packed] = {}

    def rows(self, rows: slice) -> gradients.Reverse:
        way = gradients.reverse(self._x[rows], self._turned, self._found[rows], self._shape[1])
        self._sums[rows.start] = way.sums
        return way

    def gradients(self) -> tuple[Singles, Singles, Singles]:
        """Those of the input, the matrix and the bias."""
        panels, bias = _totals([self._sums[start][:2] for start in sorted(self._sums)])
        inputs, outputs = self._shape
        return self._found[:, :inputs], unpack(panels, outputs), bias[:outputs]


def _times(part: slice, size: int) -> slice:
    return slice(part.start * size, part.stop * size)


def _zeros(shape: tuple[int, ...]) -> Singles:
    return aligned(math.prod(shape)).reshape(shape)


def _totals(parts: Sequence[Sequence[Singles]]) -> list[Singles]:
    return [sum(others, first) for first, *others in zip(*parts, strict=True)]
