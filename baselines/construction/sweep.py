"""The sweep heuristic of Gillett and Miller (1974) for CVRP.

A ray turns about the depot and fills one vehicle after another; 2-opt and Or-opt then order each
route. The first sample starts pointing west, and later ones at a random customer.
"""

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.distances import Space, spaces
from routebench.kernels.randomness import below, streams
from routebench.problems import CVRP, END, Routes

from ..fleet import Limits
from ..search.tour_moves import or_opt, tour_length, two_opt


def construct(instances: CVRP, samples: int, seed: int) -> Routes:
    order = by_angle(instances)
    options = instances.matrix is not None, samples, streams(instances, seed)
    metric, geometry = spaces(instances)
    return Routes(_best_of_samples(metric, geometry, Limits.of(instances), order, *options))


def by_angle(instances: CVRP) -> Ints:
    plane = instances.plane()
    offsets = plane[:, 1:] - plane[:, :1]
    angles = np.arctan2(offsets[..., 1], offsets[..., 0])
    return np.asarray(angles.argsort(axis=1, kind="stable") + 1, np.int32)


@kernel
def _best_of_samples(
    metric: int,
    geometry: Floats,
    limits: Limits,
    orders: Ints,
    directed: bool,
    samples: int,
    rngs: Words,
) -> Ints:
    count, n = orders.shape
    routes, visits = np.full((count, 2 * n), END, np.int32), np.empty(2 * n, np.int32)
    for row in range(count):
        space, best = Space(metric, geometry[row]), np.inf
        for sample in range(samples):
            order = np.roll(orders[row], below(rngs[row], n) if sample else 0)
            size, length = _sweep(space, limits, row, order, directed, visits)
            if length < best:
                best = length
                routes[row, : size - 1], routes[row, size - 1 :] = visits[1:size], END
    return routes


@helper
def _sweep(
    space: Space, limits: Limits, row: int, order: Ints, directed: bool, visits: Ints
) -> tuple[int, float]:
    taken, filled, length = 0, 0, 0.0
    while taken < len(order):
        tour, size, load = visits[filled:], 1, 0.0
        tour[0] = 0
        while taken < len(order):
            load += limits.demand[row, order[taken]]
            if load > limits.capacity[row] and size > 1:
                break
            tour[size] = order[taken]
            size, taken = size + 1, taken + 1
        two_opt(space, tour, size, directed)
        while or_opt(space, tour, size) and two_opt(space, tour, size, directed):
            pass
        filled, length = filled + size, length + tour_length(space, tour, size)
    return filled, length
