"""The one way that kernels get distances, in any metric and with no matrix unless one is given."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.hints import likely
from routebench.kernels.vectors import read
from routebench.problems import Instances, Metric
from routebench.problems.metrics import between, euclidean, geo_radians

for _formula in (between, euclidean, geo_radians):
    helper(_formula)


class Space(NamedTuple):
    """One instance's geometry: `data` holds each node's coordinates, or its row of the matrix."""

    metric: int
    data: Floats


def spaces(instances: Instances) -> tuple[int, Floats]:
    """Arguments from which a kernel makes `Space(metric, geometry[row])`."""
    return int(instances.metric), instances.geometry


@helper
def distance(space: Space, a: int, b: int) -> float:
    data = space.data
    if space.metric == Metric.MATRIX:
        return float(read(data, a * len(data) + b))
    xa, ya, xb, yb = (
        read(data, 2 * a),
        read(data, 2 * a + 1),
        read(data, 2 * b),
        read(data, 2 * b + 1),
    )
    if likely(space.metric <= Metric.ROUNDED):
        length = euclidean(xa - xb, ya - yb)
        return float(length if space.metric == Metric.EXACT else np.floor(length + 0.5))
    return 0.0 if a == b else _by_formula(space.metric, xa, ya, xb, yb)


@subroutine
def _by_formula(metric: int, xa: float, ya: float, xb: float, yb: float) -> float:
    return float(between(metric, xa, ya, xb, yb))


@helper
def distances_from(space: Space, a: int, out: Floats) -> None:
    if space.metric == Metric.EXACT:  # Apart and with a fixed stride, so that it vectorises.
        flat, x, y = space.data.flat, space.data[a, 0], space.data[a, 1]
        for b in range(len(space.data)):
            out[b] = euclidean(x - flat[2 * b], y - flat[2 * b + 1])
    else:
        for b in range(len(space.data)):
            out[b] = distance(space, a, b)


@helper
def distances_to(space: Space, b: int, known_from: Floats, out: Floats) -> None:
    """Distances to `b`, given those from it, which differ only in a matrix."""
    if space.metric == Metric.MATRIX:
        for a in range(len(space.data)):
            out[a] = distance(space, a, b)
    else:
        for a in range(len(space.data)):
            out[a] = known_from[a]
