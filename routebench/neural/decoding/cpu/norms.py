"""The encoder's norms."""

import numpy as np

from routebench.common.arrays import Singles
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.numerics import ZERO
from routebench.kernels.panels import PANEL
from routebench.kernels.vectors import fold_sum, lane_sqrt, load, splat, store
from routebench.neural.models.architecture import NORMS
from routebench.neural.models.attention_shapes import NORM_EPSILON, WIDTH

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
def node_means(x: Singles, nodes: int) -> Singles:
    means = np.empty((len(x) // nodes, WIDTH), np.float32)
    for k in range(len(means)):
        total = splat(ZERO, WIDTH)
        for row in range(k * nodes, (k + 1) * nodes):
            total += load(x, row * WIDTH, WIDTH)
        store(means, k * WIDTH, total / nodes)
    return means
