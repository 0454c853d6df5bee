"""The kernels as differentiable functions of tensors.

Each returns its output, and a function that gives the gradient of each input that is a tensor.
"""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor

from routebench.common.arrays import Singles
from routebench.kernels.gemm import TILE
from routebench.kernels.numerics import aligned_zeros
from routebench.kernels.panels import SPAN, WORD, Packed, Packer, pack, unpack
from routebench.neural.decoding.cpu import layers
from routebench.neural.decoding.cpu.weight_layout import DecoderWeights
from routebench.neural.models.attention_shapes import WIDTH
from routebench.neural.training.cpu import gradients
from routebench.neural.training.cpu import log_probs as replay
from routebench.neural.training.threads import map_slices

Gradients = Sequence[Singles]
Result = tuple[Singles, Callable[[Singles], Gradients]]


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, operation: Callable[..., Result], *inputs: Any) -> Tensor:
        context.are_tensors = [False, *(isinstance(x, Tensor) for x in inputs)]
        arrays = (x.detach().numpy() if isinstance(x, Tensor) else x for x in inputs)
        out, context.compute_gradients = operation(*arrays)
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, *grad_out: Tensor) -> tuple[Tensor | None, ...]:
        found = context.compute_gradients(array := grad_out[0].contiguous().numpy())
        # Autograd adds in place to a gradient unless it can see that others hold it too.
        tensors = (grad_out[0] if part is array else torch.as_tensor(part) for part in found)
        by_input = [next(tensors) if is_tensor else None for is_tensor in context.are_tensors]
        pairs = zip(context.needs_input_grad, by_input, strict=True)
        return tuple(gradient if needed else None for needed, gradient in pairs)


def _differentiable(operation: Callable[..., Result]) -> Callable[..., Tensor]:
    return wraps(operation)(lambda *inputs: _Operation.apply(operation, *inputs))


@_differentiable
def linear(packer: Packer, x: Singles, matrix: Singles, bias: Singles, base: Singles) -> Result:
    out, packed = _empty(len(x), len(bias)), packer(matrix, bias)
    map_slices(lambda rows: layers.linear(x[rows], packed, base[rows], out[rows]), len(x))

    def backward(grad_out: Singles) -> Gradients:
        gemm = _LinearBackward(packer, x, matrix)
        map_slices(lambda rows: gradients.linear_backward(gemm.rows(rows), grad_out[rows]), len(x))
        return *gemm.gradients(), grad_out

    return out, backward


@_differentiable
def self_attention(
    packer: Packer, x: Singles, matrix: Singles, bias: Singles, slopes: Singles, points: Singles
) -> Result:
    (count, _, nodes), packed = points.shape, packer(matrix, bias)
    qkv, out = _empty(len(x), len(packed.bias)), _empty(len(x), len(bias) // 3)

    def forward(part: slice) -> None:
        rows = _times(part, nodes)
        layers.self_attention(x[rows], packed, points[part], slopes, qkv[rows], out[rows])

    def backward(grad_out: Singles) -> Gradients:
        gemm = _LinearBackward(packer, x, matrix)

        def work(part: slice) -> Singles:
            rows = _times(part, nodes)
            given = points[part], slopes, qkv[rows], grad_out[rows]
            return gradients.self_attention_backward(gemm.rows(rows), *given)

        grad_slopes = np.sum(map_slices(work, count), axis=0)
        return *gemm.gradients(), grad_slopes

    map_slices(forward, count)
    return out, backward


@_differentiable
def feed_forward(
    packer: Packer, x: Singles, up: Singles, up_bias: Singles, down: Singles, down_bias: Singles
) -> Result:
    """With its residual connection."""
    tiles, packed = -(-len(x) // TILE), (packer(up, up_bias), pack(down, down_bias, SPAN))
    hidden, out = _empty(tiles, len(down) // WORD, TILE, WORD), _empty(len(x), WIDTH)
    masks = np.empty(hidden.shape[:3], np.uint64)

    def forward(part: slice) -> None:
        rows = _times(part, TILE)
        layers.feed_forward(x[rows], *packed, x[rows], hidden[part], masks[part], out[rows])

    def backward(grad_out: Singles) -> Gradients:
        matrices, grad_in = (pack(up.T, panel=SPAN), packed[1]), _empty(*x.shape)

        def work(part: slice) -> gradients.UnitSums:
            shapes = down.shape, up_bias.shape, down.shape, down_bias.shape
            rows, sums = _times(part, TILE), gradients.UnitSums(*map(_zeros, shapes))
            given = x[rows], *matrices, hidden[part], masks[part], grad_out[rows]
            gradients.feed_forward_backward(*given, grad_in[rows], sums)
            return sums

        grad_up, *others = _totals(map_slices(work, tiles))
        return grad_in, grad_up.T, *others

    map_slices(forward, tiles)
    return out, backward


@_differentiable
def log_probs(
    packer: Packer,
    x: Singles,
    project: Singles,
    contexts: Singles,
    step: Singles,
    remaining: Singles,
    slopes: Singles,
    arrays: tuple[DecoderWeights, replay.Replay],
    known: Singles | None,
) -> Result:
    """`arrays` has the values of the other inputs as the kernels take them."""
    decoder, given = arrays[0]._replace(slopes=slopes), arrays[1]
    count, nodes, _ = given.projections.shape

    def backward(grad_out: Singles) -> Gradients:
        gemm, grad_contexts = _LinearBackward(packer, x, project), np.zeros_like(contexts)

        def work(part: slice) -> replay.DecoderSums:
            own = given.rows(part), grad_out[part], grad_contexts[part]
            sums = replay.DecoderSums(*map(np.zeros_like, (step, remaining, slopes)))
            replay.log_probs_backward(decoder, *own, gemm.rows(_times(part, nodes)), sums)
            return sums

        sums = _totals(map_slices(work, count))
        return *gemm.gradients()[:2], grad_contexts, *sums

    if known is not None:
        return known, backward
    out = _empty(*given.places.shape)
    map_slices(lambda part: replay.log_probs(decoder, given.rows(part), out[part]), count)
    return out, backward


class _LinearBackward:
    """The backward pass of a linear layer. Each thread has sums of its own."""

    def __init__(self, packer: Packer, x: Singles, matrix: Singles) -> None:
        self._x, self._transposed, self._shape = x, packer(matrix.T), matrix.shape
        self._found = _empty(len(x), len(self._transposed.bias))
        self._sums: dict[int, Packed] = {}

    def rows(self, rows: slice) -> gradients.LinearBackward:
        gemm = gradients.linear_gradients(
            self._x[rows], self._transposed, self._found[rows], self._shape[1]
        )
        self._sums[rows.start] = gemm.sums
        return gemm

    def gradients(self) -> tuple[Singles, Singles, Singles]:
        """Those of the input, the matrix and the bias."""
        panels, bias = _totals([self._sums[start][:2] for start in sorted(self._sums)])
        inputs, outputs = self._shape
        return self._found[:, :inputs], unpack(panels, outputs), bias[:outputs]


def _times(part: slice, size: int) -> slice:
    return slice(part.start * size, part.stop * size)


def _zeros(shape: tuple[int, ...]) -> Singles:
    return aligned_zeros(math.prod(shape)).reshape(shape)


def _totals(parts: Sequence[Sequence[Singles]]) -> list[Singles]:
    return [sum(others, first) for first, *others in zip(*parts, strict=True)]


def _empty(*shape: int) -> Singles:
    """Aligned to a cache line. NumPy asks for huge pages, and numba does not."""
    room = np.empty(math.prod(shape) + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)
