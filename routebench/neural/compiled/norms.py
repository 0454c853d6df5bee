"""The encoder's norms: whole for solving, and as sums and combinations for training."""

import numpy as np

from routebench.arrays import Singles
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.vectors import Vec, fold_sum, lane_sqrt, load, splat, store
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
    a: Singles, b: Singles, centres: tuple[Singles, Singles], start: int, stop: int, sums: Singles
) -> None:
    """For these instances, the sums over their nodes of `a` and of `a` × `b`, both centred."""
    size = a.shape[1] * WIDTH
    for k in range(start, stop):
        for column in range(0, WIDTH, PANEL):
            plain = products = splat(ZERO, PANEL)
            of_a, of_b = _own(centres[0], k, column), _own(centres[1], k, column)
            for at in range(k * size + column, (k + 1) * size, WIDTH):
                plain += load(a, at, PANEL) - of_a
                products += (load(a, at, PANEL) - of_a) * (load(b, at, PANEL) - of_b)
            store(sums, k * WIDTH + column, plain)
            store(sums, (len(a) + k) * WIDTH + column, products)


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
