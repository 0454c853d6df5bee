"""Start at node 0 and always go to the closest node not yet visited."""

import numpy as np

from routebench.common.arrays import Floats, Ints
from routebench.kernels.compiling import kernel
from routebench.kernels.distances import Space, distances_from, spaces
from routebench.kernels.selection import first_smallest
from routebench.problems import TSP, Routes


def construct(instances: TSP) -> Routes:
    return Routes(_nearest_neighbor(*spaces(instances)))


@kernel
def _nearest_neighbor(metric: int, geometry: Floats) -> Ints:
    count, n = geometry.shape[:2]
    tours = np.zeros((count, n), np.int32)
    reach, barred = np.empty(n), np.empty(n)
    for row in range(count):
        space, tour = Space(metric, geometry[row]), tours[row]
        barred[:] = 0.0
        for step in range(1, n):
            barred[tour[step - 1]] = np.inf
            distances_from(space, tour[step - 1], reach)
            for node in range(n):
                reach[node] += barred[node]
            tour[step] = first_smallest(reach, n)
    return tours
