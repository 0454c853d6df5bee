"""Your solver. Its keywords become parameters, as in solver.py:solve:seed=1."""

from typing import Any

import numpy as np


def solve(instance: Any, seed: int = 0) -> list[int]:
    """Return the nodes in the order of their visits. This one always goes to the nearest.

    `instance.coords` has the points. To run a model, load it in a function under `functools.cache`,
    and take the checkpoint's path as a keyword.
    """
    tour = [int(np.random.default_rng(seed).integers(instance.nodes))]
    unvisited = set(range(instance.nodes)) - set(tour)
    while unvisited:
        tour.append(min(unvisited, key=instance.distances[tour[-1]].__getitem__))
        unvisited.remove(tour[-1])
    return tour
