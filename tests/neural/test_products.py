"""The kernels' products against NumPy's in float64, for any number of rows."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from routebench.kernels.gemm import TILE
from routebench.kernels.gemm_bf16 import pack_bf16
from routebench.kernels.panels import SPAN, WORD, pack, unpack
from routebench.neural.decoding.cpu import layers
from routebench.neural.training.cpu import gradients

ROWS = st.integers(1, 2 * TILE + 15)
SHAPES = st.sampled_from([(2, 48), (18, 128), (128, 128), (128, 384), (512, 128)])


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


def assert_close(grad_in, truth):
    np.testing.assert_allclose(grad_in, truth, atol=1e-5 * np.abs(truth).max())


@given(ROWS, SHAPES, st.booleans())
def test_a_product_is_right_and_writes_no_other_row(rows, shape, added):
    x, matrix, bias = normal((rows, shape[0]), shape, shape[1])
    packed = pack(matrix, bias)
    base, out = normal((rows * added, len(packed.bias)), (rows + 12, len(packed.bias)))
    below = out[rows:].copy()
    layers.linear(x, packed, base, out)
    truth = x.astype(float) @ matrix + bias + (base[:, : shape[1]] if added else 0)
    assert_close(out[:rows, : shape[1]], truth)
    assert (out[rows:] == below).all()


@given(ROWS, st.sampled_from([(128, 128), (128, 384), (384, 128), (512, 128)]), st.booleans())
def test_a_product_in_bfloat16_is_that_of_the_factors_as_torch_rounds_them(rows, shape, ties):
    x, matrix, bias, out = normal((rows, shape[0]), shape, shape[1], (rows + 12, shape[1]))
    if ties:
        x = (x.view(np.int32) & -(1 << 15)).view(np.float32)
    below = out[rows:].copy()
    layers.linear(x, pack_bf16(matrix, bias), x[:0], out)
    a, b = (torch.tensor(factor).bfloat16().double().numpy() for factor in (x, matrix))
    assert_close(out[:rows], a @ b + bias)
    assert (out[rows:] == below).all()


@given(ROWS, SHAPES)
def test_the_backward_pass_of_a_product(rows, shape):
    x, matrix, grad_out = normal((rows, shape[0]), shape, (rows, len(pack(np.zeros(shape)).bias)))
    transposed, grad_out[:, shape[1] :] = pack(matrix.T), 0
    linear_grad = gradients.linear_gradients(
        x, transposed, *normal((rows, len(transposed.bias))), shape[1]
    )
    gradients.linear_backward(linear_grad, grad_out)
    grad_out = grad_out[:, : shape[1]].astype(float)
    assert_close(linear_grad.grad_in[:, : shape[0]], grad_out @ matrix.T)
    assert_close(unpack(linear_grad.sums.panels, shape[1]), x.T @ grad_out)
    assert_close(linear_grad.sums.bias[: shape[1]], grad_out.sum(0))


@given(ROWS, st.sampled_from([-100, 0, 100]), st.integers(0, 50))
def test_feed_forward_with_any_share_of_units_on_and_whatever_the_batch(rows, shift, first):
    x, up, down, bias, hidden = normal((rows, 128), (128, 192), (192, 128), 128, (1, 1, TILE, WORD))
    packed, out, alone = (pack(up, shift), pack(down, bias, SPAN)), x.copy(), x[first:].copy()
    masks = np.empty((1, 1, TILE), np.uint64)
    layers.feed_forward(x, *packed, x, hidden, masks, out)
    assert_close(out, x + np.maximum(x.astype(float) @ up + shift, 0) @ down + bias)
    layers.feed_forward(x[first:], *packed, x[first:], hidden, masks, alone)
    assert (alone == out[first:]).all()
