"""The genetic algorithm for OP in the table of Kool et al.: a real key for each customer.

Each of the ten highest keys seeds a route, which takes the other customers by rising key wherever
they fit. The richest route is the individual's. Here a customer goes to its cheapest place, where
the original takes the first that fits.
"""

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.compiling import allocating, helper, kernel
from routebench.kernels.distances import Space
from routebench.kernels.randomness import below, streams, uniform
from routebench.problems import END, OP, Metric, Routes
from routebench.solver.slack import TOUR_SLACK

from .tour_moves import cheapest_insertion, insert

_CHILDREN, _ELITES, _TOURNAMENT, _SEEDS = 10, 2, 5, 10
_FIRST_SPREAD, _MUTATION_SPREAD, _MUTATION_RATE = 10.0, 7.0, 0.5


def search(instances: OP, iterations: int, seed: int) -> Routes:
    limit, rng = instances.max_length[0] * (1 + TOUR_SLACK), streams(instances, seed)[0]
    lengths = instances.distance_matrix()[0]
    return Routes(_evolve(lengths, instances.prize[0], limit, iterations, rng)[None, 1:])


@kernel
def _evolve(lengths: Floats, prize: Floats, limit: float, generations: int, rng: Words) -> Ints:
    size, nodes = _CHILDREN + _ELITES, len(prize)
    keys, fitness = np.empty((size, nodes)), np.empty(size)
    routes = np.full((size, nodes), END, np.int32)
    for place in range(keys.size):
        keys.flat[place] = _FIRST_SPREAD * _normal(rng)
    for generation in range(generations + 1):
        for member in range(_ELITES if generation else 0, size):
            fitness[member] = _decode(lengths, prize, limit, keys[member], routes[member])
        ranking = np.argsort(-fitness, kind="mergesort")
        parents, routes, fitness = keys[ranking], routes[ranking], fitness[ranking]
        keys[:_ELITES] = parents[:_ELITES]
        for member in range(_ELITES, size):
            _breed(parents, keys[member], rng)
    best: Ints = routes[0]
    return best


@helper
def _normal(rng: Words) -> float:
    return float(np.sqrt(-2 * np.log(1 - uniform(rng))) * np.cos(2 * np.pi * uniform(rng)))


@helper
def _breed(ranked: Floats, child: Floats, rng: Words) -> None:
    """One-point crossover of the best two of a few, and mutation."""
    mother = father = len(ranked) - 1
    for _ in range(_TOURNAMENT):
        rank = below(rng, len(ranked))
        mother, father = min(mother, rank), min(father, max(mother, rank))
    cut = below(rng, len(child))
    for node in range(len(child)):
        child[node] = ranked[mother if node < cut else father, node]
        if uniform(rng) < _MUTATION_RATE:
            child[node] += _MUTATION_SPREAD * _normal(rng)


@allocating
def _decode(lengths: Floats, prize: Floats, limit: float, keys: Floats, best: Ints) -> float:
    space, tour = Space(Metric.MATRIX.value, lengths), np.zeros(len(prize), np.int32)
    order = np.argsort(keys[1:]) + 1
    order = order[lengths[0][order] + lengths[:, 0][order] <= limit]
    best[:], richest = END, -1.0
    for seed in order[::-1][:_SEEDS]:
        tour[1], size = seed, 2
        length, total = lengths[0, seed] + lengths[seed, 0], prize[seed]
        for node in order[order != seed]:
            detour, after = cheapest_insertion(space, tour, size, node)
            if length + detour <= limit:
                insert(tour, size, after, node)
                size, length, total = size + 1, length + detour, total + prize[node]
        if total > richest:
            best[:size], best[size:], richest = tour[:size], END, total
    return richest
