"""How random customers lie in the unit square."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import RandomState

from routebench.common.arrays import Floats
from routebench.common.errors import unknown

# From uniform points, by instance, node and axis, and how many of the first are depots.
Layout = Callable[[RandomState, Floats, int], Floats]

_CLUSTERS = 3, 8
_CLUSTER_SPREAD = 0.07
_BLAST_RADII = 0.1, 0.5
_MEAN_THROW = 0.1
_ROTATED_SHARE = 0.1


def _clustered(rng: RandomState, points: Floats, depots: int, share: float) -> Floats:
    customers = points[:, depots:]
    count, n, _ = customers.shape
    if not (size := int(n * share)):
        return points
    fewest, most = _CLUSTERS
    centres = rng.uniform(0.2, 0.8, size=(count, most, 2))
    used = rng.randint(fewest, most + 1, size=(count, 1, 1))
    member = rng.randint(0, used, size=(count, size, 1))
    offsets = rng.normal(0, _CLUSTER_SPREAD, size=(count, size, 2))
    customers[:, :size] = np.clip(np.take_along_axis(centres, member, axis=1) + offsets, 0, 1)
    # Otherwise a heuristic that follows the node order would see the clusters first.
    order = rng.uniform(size=(count, n, 1)).argsort(axis=1)
    customers[:] = np.take_along_axis(customers, order, axis=1)
    return points


def _gaussian_mixture(
    rng: RandomState, points: Floats, depots: int, modes: int = 3, scale: int = 10
) -> Floats:
    """Zhou et al. (2023): unit Gaussians around points of a square, each axis then stretched."""
    count, n, _ = points[:, depots:].shape
    centres = rng.uniform(0, scale, size=(count, modes, 2))
    member = rng.randint(modes, size=(count, n, 1))
    drawn = np.take_along_axis(centres, member, axis=1) + rng.normal(size=(count, n, 2))
    points[:, depots:] = _in_the_unit_square(drawn, axes=(1,))
    return points


def _explosion(rng: RandomState, points: Floats, depots: int) -> Floats:
    """Fang et al. (2024): the customers in a disc are thrown out beyond its edge."""
    customers, centre, radius, reach = _blast(rng, points, depots)
    throw = radius + rng.exponential(_MEAN_THROW, size=reach.shape)
    np.copyto(customers, centre + (customers - centre) / reach * throw, where=reach < radius)
    return _in_the_unit_square(points)


def _implosion(rng: RandomState, points: Floats, depots: int) -> Floats:
    """Fang et al. (2024): a disc is scaled by a normal number, or by its radius if that is less."""
    customers, centre, radius, reach = _blast(rng, points, depots)
    factor = np.minimum(radius, rng.normal(size=radius.shape))
    np.copyto(customers, centre + (customers - centre) * factor, where=reach < radius)
    return _in_the_unit_square(points)


def _rotation(rng: RandomState, points: Floats, depots: int) -> Floats:
    """Bossek et al. (2019): some customers are turned about the origin together, and shifted."""
    customers = points[:, depots:]
    count, n, _ = customers.shape
    chosen = rng.uniform(size=(count, n, 1)) < _ROTATED_SHARE
    turn = np.exp(2j * np.pi * rng.uniform(size=(count, 1)))
    turned = (customers[..., 0] + 1j * customers[..., 1]) * turn
    moved = np.dstack([turned.real, turned.imag]) + rng.uniform(size=(count, 1, 2))
    np.copyto(customers, moved, where=chosen & (chosen.sum(axis=1, keepdims=True) > 1))
    return _in_the_unit_square(points)


def _blast(rng: RandomState, points: Floats, depots: int) -> tuple[Floats, Floats, Floats, Floats]:
    """A view of the customers, a disc's centre and radius, and their distances from the centre."""
    customers = points[:, depots:]
    centre = rng.uniform(size=(len(points), 1, 2))
    radius = rng.uniform(*_BLAST_RADII, size=(len(points), 1, 1))
    return customers, centre, radius, np.linalg.norm(customers - centre, axis=2, keepdims=True)


def _in_the_unit_square(points: Floats, axes: tuple[int, ...] = (1, 2)) -> Floats:
    shifted: Floats = points - points.min(axis=1, keepdims=True)
    return shifted / np.maximum(shifted.max(axis=axes, keepdims=True), np.finfo(float).tiny)


LAYOUTS: dict[str, Layout] = {
    "uniform": lambda rng, points, depots: points,
    "clustered": partial(_clustered, share=1),
    "mixed": partial(_clustered, share=0.5),
    "gaussian-mixture": _gaussian_mixture,
    "explosion": _explosion,
    "implosion": _implosion,
    "rotation": _rotation,
}


def find_layout(name: str) -> Layout:
    """A mixture may state its modes and scale, as in `gaussian-mixture-7-50`."""
    if found := re.fullmatch(r"gaussian-mixture-([1-9]\d?)-([1-9]\d{0,3})", name):
        return partial(_gaussian_mixture, modes=int(found[1]), scale=int(found[2]))
    if name not in LAYOUTS:
        raise unknown("layout", name, LAYOUTS)
    return LAYOUTS[name]
