"""The kernels' products against NumPy's in float64, for any number of rows."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from routebench.neural.compiled import gradients, layers
from routebench.neural.compiled.halves import pack_halves
from routebench.neural.compiled.packing import SPAN, WORD, pack, unpack
from routebench.neural.compiled.pairs import pack_pairs
from routebench.neural.compiled.products import TILE
from routebench.neural.compiled.rounded import pack_rounded

ROWS = st.integers(1, 2 * TILE + 15)
SHAPES = st.sampled_from([(2, 48), (18, 128), (128, 128), (128, 384), (512, 128)])


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


def assert_close(found, truth):
    np.testing.assert_allclose(found, truth, atol=1e-5 * np.abs(truth).max())


@pytest.mark.parametrize("packer", [pack, pack_pairs])
@given(ROWS, SHAPES, st.booleans())
def test_a_product_is_right_and_writes_no_other_row(packer, rows, shape, added):
    x, matrix, bias = normal((rows, shape[0]), shape, shape[1])
    packed = packer(matrix, bias)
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
    layers.linear(x, pack_halves(matrix, bias), x[:0], out)
    a, b = (torch.tensor(factor).bfloat16().double().numpy() for factor in (x, matrix))
    assert_close(out[:rows], a @ b + bias)
    assert (out[rows:] == below).all()


@given(ROWS, st.integers(0, 8), st.booleans())
def test_a_rounded_product_is_close_for_rows_and_columns_of_any_size(rows, orders, aligned):
    x, matrix, of_rows, of_columns = normal((rows, 128), (128, 384), (rows, 1), 384)
    if aligned:  # The largest sums that there can be, and the largest single terms.
        x[1::3], x[2::3], matrix[:, 1], matrix[:, 2] = 1, np.eye(128)[0], -1, np.eye(128)[0]
    x *= 10 ** (orders * np.tanh(of_rows))
    matrix *= 10 ** (orders * np.tanh(of_columns))
    x[::7], matrix[:, ::7], out = 0, 0, np.ones((rows + 12, 384), np.float32)
    layers.linear(x, pack_rounded(matrix), x[:0], out)
    lengths = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(matrix, axis=0))
    assert (abs(out[:rows] - x.astype(float) @ matrix) <= 3.6e-4 * lengths).all()
    assert (out[rows:] == 1).all()


@given(ROWS, SHAPES)
def test_the_way_back_through_a_product(rows, shape):
    x, matrix, wanted = normal((rows, shape[0]), shape, (rows, len(pack(np.zeros(shape)).bias)))
    turned, wanted[:, shape[1] :] = pack_pairs(matrix.T), 0
    way = gradients.reverse(x, turned, *normal((rows, len(turned.bias))), shape[1])
    gradients.linear_back(way, wanted)
    wanted = wanted[:, : shape[1]].astype(float)
    assert_close(way.found[:, : shape[0]], wanted @ matrix.T)
    assert_close(unpack(way.sums.panels, shape[1]), x.T @ wanted)
    assert_close(way.sums.bias[: shape[1]], wanted.sum(0))


@given(ROWS, st.sampled_from([-100, 0, 100]), st.integers(0, 50))
def test_feed_forward_with_any_share_of_units_on_and_whatever_the_batch(rows, shift, first):
    x, up, down, bias, hidden = normal((rows, 128), (128, 192), (192, 128), 128, (1, 1, TILE, WORD))
    packed, out, alone = (pack(up, shift), pack(down, bias, SPAN)), x.copy(), x[first:].copy()
    marks = np.empty((1, 1, TILE), np.uint64)
    layers.feed_forward(x, *packed, x, hidden, marks, out)
    assert_close(out, x + np.maximum(x.astype(float) @ up + shift, 0) @ down + bias)
    layers.feed_forward(x[first:], *packed, x[first:], hidden, marks, alone)
    assert (alone == out[first:]).all()
