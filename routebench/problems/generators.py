"""The random draws that the generators share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from routebench.common.arrays import Floats
from routebench.problems.layouts import find_layout

PRIZES = ("dist", "unif", "const")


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
        return self._points(depots=0)

    def depot_and_customers(self) -> Floats:
        return self._points(depots=1)

    def points_at_once(self) -> Floats:
        """Like `depot_and_customers`, with each depot drawn just before its customers."""
        uniform = self.rng.uniform(size=(self.count, self.n + 1, 2))
        return find_layout(self.layout)(self.rng, uniform, 1)

    def per_customer(self) -> Floats:
        return self.rng.uniform(size=(self.count, self.n))

    def _points(self, depots: int) -> Floats:
        uniform = [self.rng.uniform(size=(self.count, size, 2)) for size in (depots, self.n)]
        return find_layout(self.layout)(self.rng, np.concatenate(uniform, axis=1), depots)


def with_depot(values: Floats) -> Floats:
    """Put the depot's zero before the customers' values."""
    return np.pad(values, ((0, 0), (1, 0)))


def by_size(published: Mapping[int, float], n: int) -> float:
    """A setting at any n: linear between the published sizes, like a tour's length beyond them."""
    nearest = min(max(n, min(published)), max(published))
    within = np.interp(nearest, list(published), list(published.values()))
    return float(within * np.sqrt(n / nearest))
