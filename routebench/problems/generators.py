"""The random draws that the generators share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from routebench.common.arrays import Floats

LAYOUTS = ("uniform", "clustered", "mixed")
PRIZES = ("dist", "unif", "const")

_CLUSTERS = 3, 8
_CLUSTER_SPREAD = 0.07


@dataclass(frozen=True)
class Draw:
    """A request for `count` random instances with `n` customers or boxes each."""

    rng: np.random.RandomState
    count: int
    n: int
    layout: str = "uniform"
    prizes: str = "dist"
    capacity: int | None = None
    bin: int | None = None

    def customers(self) -> Floats:
        points = self.rng.uniform(size=(self.count, self.n, 2))
        clustered = {"uniform": 0, "mixed": self.n // 2, "clustered": self.n}[self.layout]
        if clustered:
            points[:, :clustered] = self._clusters(clustered)
            # Otherwise a heuristic that follows the node order would see the clusters first.
            order = self.rng.uniform(size=(self.count, self.n, 1)).argsort(axis=1)
            points = np.take_along_axis(points, order, axis=1)
        return points

    def depot_and_customers(self) -> Floats:
        depot = self.rng.uniform(size=(self.count, 1, 2))
        return np.concatenate([depot, self.customers()], axis=1)

    def per_customer(self) -> Floats:
        return self.rng.uniform(size=(self.count, self.n))

    def _clusters(self, size: int) -> Floats:
        fewest, most = _CLUSTERS
        centres = self.rng.uniform(0.2, 0.8, size=(self.count, most, 2))
        used = self.rng.randint(fewest, most + 1, size=(self.count, 1, 1))
        member = self.rng.randint(0, used, size=(self.count, size, 1))
        offsets = self.rng.normal(0, _CLUSTER_SPREAD, size=(self.count, size, 2))
        return np.clip(np.take_along_axis(centres, member, axis=1) + offsets, 0, 1)


def with_depot(values: Floats) -> Floats:
    """Put the depot's zero before the customers' values."""
    return np.pad(values, ((0, 0), (1, 0)))


def by_size(published: Mapping[int, float], n: int) -> float:
    """A setting at any n: linear between the published sizes, like a tour's length beyond them."""
    nearest = min(max(n, min(published)), max(published))
    within = np.interp(nearest, list(published), list(published.values()))
    return float(within * np.sqrt(n / nearest))
