"""The construction of Tsiligirides (1984) for OP: go where prize over distance is high.

One sample always takes the best customer that fits. More samples draw among the best four, in
proportion to the fourth power of that ratio.
"""

import numpy as np

from routebench.common.arrays import Flags, Floats, Ints, Words
from routebench.kernels.compiling import allocating, helper, kernel
from routebench.kernels.distances import Space, distance, distances_from, spaces
from routebench.kernels.randomness import streams, uniform
from routebench.kernels.selection import first_largest
from routebench.problems import END, OP, Routes
from routebench.solver.slack import PAPER_LENGTH_MARGIN

_CANDIDATES = 4


def construct(instances: OP, samples: int, seed: int) -> Routes:
    data = *spaces(instances), instances.prize, instances.max_length
    if samples == 1:
        return Routes(_greedy(*data))
    return Routes(_best_of_samples(*data, samples, streams(instances, seed)))


@helper
def _margin(limit: float) -> float:
    return PAPER_LENGTH_MARGIN * min(limit, 1.0) + 1e-30


@helper
def _latest_arrivals(space: Space, limit: float, latest: Floats) -> None:
    """The length so far with which one can reach each node and still get home."""
    for node in range(len(latest)):
        latest[node] = limit - distance(space, node, 0) - _margin(limit)
    latest[0] = -np.inf


@kernel
def _greedy(metric: int, geometry: Floats, prizes: Floats, limits: Floats) -> Ints:
    count, nodes = prizes.shape
    routes = np.full((count, nodes), END, np.int32)
    latest, legs, ratios = np.empty(nodes), np.empty(nodes), np.empty(nodes)
    for row in range(count):
        space, prize, margin = Space(metric, geometry[row]), prizes[row], _margin(limits[row])
        _latest_arrivals(space, limits[row], latest)
        here, length = 0, 0.0
        for step in range(nodes):
            distances_from(space, here, legs)
            for node in range(nodes):
                ratio = prize[node] / (legs[node] + margin)
                ratios[node] = ratio if length + legs[node] <= latest[node] else -1.0
            here = first_largest(ratios, nodes)
            if ratios[here] < 0:
                break
            routes[row, step], latest[here] = here, -np.inf
            length += legs[here]
    return routes


@kernel
def _best_of_samples(
    metric: int, geometry: Floats, prizes: Floats, limits: Floats, samples: int, rngs: Words
) -> Ints:
    count, nodes = prizes.shape
    routes = np.full((count, nodes), END, np.int32)
    latest, unvisited = np.empty(nodes), np.empty(nodes, np.bool_)
    route, options = np.empty(nodes, np.int32), np.empty(_CANDIDATES + 1, np.int32)
    for row in range(count):
        space = Space(metric, geometry[row])
        _latest_arrivals(space, limits[row], latest)
        ranked, weights, legs = _rank_successors(space, prizes[row], _margin(limits[row]))
        best = -1.0
        for _ in range(samples):
            size = _sample(ranked, weights, legs, latest, unvisited, options, route, rngs[row])
            prize = 0.0
            for step in range(size):
                prize += prizes[row, route[step]]
            if prize > best:
                best = prize
                routes[row, :size], routes[row, size:] = route[:size], END
    return routes


@allocating
def _rank_successors(space: Space, prize: Floats, margin: float) -> tuple[Ints, Floats, Floats]:
    """For each node: all nodes from best to worst, with their weights and distances."""
    nodes = len(prize)
    ranked = np.empty((nodes, nodes), np.int32)
    weights, legs = np.empty((nodes, nodes)), np.empty((nodes, nodes))
    for here in range(nodes):
        distances_from(space, here, legs[here])
        ratios = prize / (legs[here] + margin)
        order = np.argsort(-ratios, kind="mergesort")
        ranked[here], weights[here], legs[here] = order, ratios[order] ** 4, legs[here][order]
    return ranked, weights, legs


@helper
def _sample(
    ranked: Ints,
    weights: Floats,
    legs: Floats,
    latest: Floats,
    unvisited: Flags,
    options: Ints,
    route: Ints,
    rng: Words,
) -> int:
    unvisited[:] = True
    here, length, size = 0, 0.0, 0
    while True:
        found = 0
        for rank in range(len(latest)):
            node = np.uint32(ranked[here, rank])
            options[found] = rank
            found += int(unvisited[node] & (length + legs[here, rank] <= latest[node]))
            if found == _CANDIDATES:
                break
        if not found:
            return size
        total = 0.0
        for option in range(found):
            total += weights[here, options[option]]
        left, pick = uniform(rng) * total, 0
        for option in range(found - 1):
            left -= weights[here, options[option]]
            pick += int(left > 0)
        length += legs[here, options[pick]]
        here = route[size] = ranked[here, options[pick]]
        unvisited[here] = False
        size += 1
