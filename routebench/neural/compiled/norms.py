"""The encoder's norms: whole for solving, and as sums and combinations for training."""

import numpy as np

from routebench.common.arrays import Singles
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.vectors import Vec, fold_sum, lane_sqrt, load, prefetch, splat, store
from routebench.neural.architecture import NORM_EPSILON, NORMS, WIDTH
from routebench.neural.compiled.numerics import ZERO
from routebench.neural.compiled.packing import PANEL

_INSTANCE, _LAYER = NORMS.index("instance"), NORMS.index("layer")


@kernel
def normalise(x: Singles, nodes: int, norm: int, affine: Singles) -> None:
    """`affine` has factors and then offsets. A batch norm's statistics are already in those."""
    for first in range(0, len(x), nodes):
        if norm == _INSTANCE:
            _standardise_channels(x[first : first + nodes])
        for row in range(first, first + nodes):
            values = load(x, row * WIDTH, WIDTH)
            if norm == _LAYER:
                values -= fold_sum(values, 1) / WIDTH
                values *= 1 / np.sqrt(fold_sum(values * values, 1) / WIDTH + NORM_EPSILON)
            store(x, row * WIDTH, values * load(affine, 0, WIDTH) + load(affine, WIDTH, WIDTH))


@helper
def _standardise_channels(x: Singles) -> None:
    for start in range(0, WIDTH, PANEL):
        places = range(start, x.size, WIDTH)
        mean = variance = splat(ZERO, PANEL)
        for at in places:
            mean += load(x, at, PANEL)
        mean /= len(x)
        for at in places:
            variance += (load(x, at, PANEL) - mean) * (load(x, at, PANEL) - mean)
        factor = 1 / lane_sqrt(variance / len(x) + NORM_EPSILON)
        for at in places:
            store(x, at, (load(x, at, PANEL) - mean) * factor)


@kernel
def add_up(
    a: Singles, b: Singles, centres: tuple[Singles, Singles], start: int, stop: int, pooled: bool
) -> Singles:
    """The sums of `a` and of `a` × `b`, both centred, for each of these instances or `pooled`."""
    size, sums = a.shape[1] * WIDTH, np.zeros((2, 1 if pooled else stop - start, WIDTH), np.float32)
    for k in range(start, stop):
        for column in range(0, WIDTH, PANEL):
            plain = products = splat(ZERO, PANEL)
            of_a, of_b = _own(centres[0], k, column), _own(centres[1], k, column)
            for at in range(k * size + column, (k + 1) * size, WIDTH):
                prefetch(a, at + size)
                prefetch(b, at + size)
                plain += load(a, at, PANEL) - of_a
                products += (load(a, at, PANEL) - of_a) * (load(b, at, PANEL) - of_b)
            at = (0 if pooled else k - start) * WIDTH + column
            store(sums, at, load(sums, at, PANEL) + plain)
            store(sums, at + sums.size // 2, load(sums, at + sums.size // 2, PANEL) + products)
    return sums


@kernel
def combine(
    a: Singles, b: Singles, factors: tuple[Singles, ...], start: int, stop: int, out: Singles
) -> None:
    """For these instances, a multiple of `a`, a multiple of `b` and an offset."""
    size = a.shape[1] * WIDTH
    for k in range(start, stop):
        for at in range(k * size, (k + 1) * size, WIDTH):
            for column in range(0, WIDTH, PANEL):
                total = _own(factors[2], k, column)
                total += load(a, at + column, PANEL) * _own(factors[0], k, column)
                total += load(b, at + column, PANEL) * _own(factors[1], k, column)
                store(out, at + column, total)


@helper
def _own(values: Singles, k: int, column: int) -> Vec:
    """`values` has a row for each instance, or one for all."""
    return load(values, min(k, len(values) - 1) * WIDTH + column, PANEL)


@kernel
def node_means(x: Singles, nodes: int) -> Singles:
    means = np.empty((len(x) // nodes, WIDTH), np.float32)
    for k in range(len(means)):
        total = splat(ZERO, WIDTH)
        for row in range(k * nodes, (k + 1) * nodes):
            total += load(x, row * WIDTH, WIDTH)
        store(means, k * WIDTH, total / nodes)
    return means
