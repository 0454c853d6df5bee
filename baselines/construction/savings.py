"""The parallel savings heuristic of Clarke and Wright (1964) for CVRP.

Every customer starts on a route of its own, and route ends are joined in order of the length that
this saves. The first sample is the plain heuristic. Later ones draw each join from the best few
that are feasible, the number cycling from 2 to `depth`, after Nazari et al. (2018).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.distances import Space, distance, distances_from, spaces
from routebench.kernels.randomness import below, streams
from routebench.problems import CVRP, END, Routes, Trait

from ..compiled import MOST_FOR_ALL_PAIRS
from ..fleet import Limits
from ..neighbors import nearest_nodes, search_space

_NEIGHBORS = 48
_MOST_ROUNDS = 4
_PAIRS_AT_ONCE = 1 << 17

Neighbors = NDArray[np.uint32]
_NONE: Neighbors = np.zeros((0, 1), np.uint32)


def construct(instances: CVRP, samples: int, depth: int, seed: int) -> Routes:
    # Each matrix has a symmetry of its own.
    step = max(1, _PAIRS_AT_ONCE // instances.nodes**2) if instances.matrix is None else 1
    parts = (instances[start : start + step] for start in range(0, len(instances), step))
    return Routes.concatenate([_construct_part(part, samples, depth, seed) for part in parts])


def construct_with(instance: CVRP, neighbors: Neighbors) -> Ints:
    """The plain heuristic's visits, for one instance whose nearest nodes are at hand."""
    visits = _sparse_pairs(instance, neighbors)[1]
    return np.asarray(visits[visits != END])


def _construct_part(part: CVRP, samples: int, depth: int, seed: int) -> Routes:
    if part.nodes <= MOST_FOR_ALL_PAIRS:
        return Routes(_joined(part, _sorted_pairs(part, _NONE), samples, depth, seed))
    pairs, visits = _sparse_pairs(part, nearest_nodes(part, search_space(part), _NEIGHBORS))
    return Routes(_joined(part, pairs, samples, depth, seed) if samples > 1 else visits[None])


def _sparse_pairs(instance: CVRP, neighbors: Neighbors) -> tuple[Words, Ints]:
    """The joins to try, and the visits that they lead to."""
    pairs, count = _sorted_pairs(instance, neighbors), instance.nodes
    visits = _joined(instance, pairs)[0]
    for _ in range(_MOST_ROUNDS):
        at_depot = np.pad(visits <= 0, 1, constant_values=True)
        ends = visits[~at_depot[1:-1] & (at_depot[:-2] | at_depot[2:])]
        if len(ends) == count:
            break
        rest, count = instance.renumbered(ends), len(ends)
        near = nearest_nodes(rest, Space(int(rest.metric), rest.geometry[0]), _NEIGHBORS)
        pairs = np.hstack([pairs, _sorted_pairs(instance, ends[near].astype(np.uint32))])
        visits = _joined(instance, pairs)[0]
    return pairs, visits


def _sorted_pairs(part: CVRP, neighbors: Neighbors) -> Words:
    pairs = _pairs(*spaces(part), Trait.ASYMMETRIC in part.traits(), neighbors)
    pairs.sort(axis=1)  # NumPy's vectorised sort is many times faster than numba's.
    return pairs


def _joined(part: CVRP, pairs: Words, samples: int = 1, depth: int = 1, seed: int = 0) -> Ints:
    directed, rngs = Trait.ASYMMETRIC in part.traits(), streams(part, seed)
    options = directed, samples, min(depth, part.nodes**2), rngs
    metric, geometry = spaces(part)
    return _best_of_samples(metric, geometry, Limits.of(part), pairs, *options)


class _Chains(NamedTuple):
    """Routes as chains of customers. The totals are kept at both ends of each."""

    links: Ints  # Each customer's two neighbours, 0 for the depot; if directed: before, after.
    far_end: Ints
    load: Floats
    length: Floats
    window: Words  # The best joins still feasible.


@helper
def _node_bits(nodes: int) -> np.uint64:
    return np.uint64(int(np.log2(nodes)) + 1)


@helper
def _unpack(pair: np.uint64, bits: np.uint64) -> tuple[int, int]:
    low = (np.uint64(1) << bits) - np.uint64(1)
    return int(np.int64((pair >> bits) & low)), int(np.int64(pair & low))


@helper
def _saving(space: Space, a: int, b: int) -> float:
    return distance(space, a, 0) + distance(space, 0, b) - distance(space, a, b)


@helper
def _pack(saving: float, a: int, b: int, bits: np.uint64) -> np.uint64:
    """One word that sorts by falling saving: the saving's inverted bits, a and b."""
    raw = np.float64(abs(max(saving, 0.0))).view(np.uint64)
    return ((~raw >> (bits + bits)) << bits | np.uint64(a)) << bits | np.uint64(b)


@kernel
def _pairs(metric: int, geometry: Floats, directed: bool, neighbors: Neighbors) -> Words:
    """The joins of the first node of each row of `neighbors` to the others. Without any, all."""
    count, nodes = geometry.shape[:2]
    total = neighbors.size * (1 + directed) or (nodes - 1) * (nodes - 1)
    pairs, bits = np.empty((count, total), np.uint64), _node_bits(nodes)
    outward, lengths, filled = np.empty(nodes), np.empty(nodes), 0
    for row in range(count):
        space, filled = Space(metric, geometry[row]), 0
        distances_from(space, 0, outward)
        for a in range(1, 0 if len(neighbors) else nodes):
            distances_from(space, a, lengths)
            first = 1 if directed else a + 1
            mine, out, to = pairs[row, filled:], outward[first:], lengths[first:]
            for k in range(nodes - first):
                mine[k] = _pack(lengths[0] + out[k] - to[k], a, first + k, bits)
            filled += nodes - first
        for near in neighbors:
            for b in near[1:]:
                for turn in range(1 + directed if near[0] and b else 0):
                    x, y = (b, near[0]) if turn else (near[0], b)
                    pairs[row, filled], filled = _pack(_saving(space, x, y), x, y, bits), filled + 1
    return np.ascontiguousarray(pairs[:, :filled])


@kernel
def _best_of_samples(
    metric: int,
    geometry: Floats,
    limits: Limits,
    pairs: Words,
    directed: bool,
    samples: int,
    depth: int,
    rngs: Words,
) -> Ints:
    count, nodes = limits.demand.shape
    routes = np.full((count, 2 * nodes), END, np.int32)
    links, far_end = np.empty((nodes, 2), np.int32), np.empty(nodes, np.int32)
    chains = _Chains(links, far_end, np.empty(nodes), np.empty(nodes), np.empty(depth, np.uint64))
    for row in range(count):
        space, best = Space(metric, geometry[row]), -1.0
        for sample in range(samples):
            width = 2 + (sample - 1) % (depth - 1) if sample and depth > 1 else 1
            saved = _join_all(space, limits, row, pairs[row], directed, width, chains, rngs[row])
            if saved > best:
                best = saved
                _write(chains, directed, routes[row])
    return routes


@helper
def _join_all(
    space: Space,
    limits: Limits,
    row: int,
    pairs: Words,
    directed: bool,
    width: int,
    chains: _Chains,
    rng: Words,
) -> float:
    """Join routes until no join is left, and return the length saved."""
    nodes, window = len(chains.load), chains.window
    for node in range(nodes):
        chains.links[node, 0], chains.links[node, 1], chains.far_end[node] = 0, 0, node
        chains.load[node] = limits.demand[row, node]
        round_trip = distance(space, 0, node) + distance(space, node, 0)
        chains.length[node] = round_trip + limits.service_time[row]
    bits, saved, held, scanned = _node_bits(nodes), 0.0, 0, 0
    while True:
        kept = 0
        for place in range(held):
            if _feasible(space, limits, row, directed, chains, window[place], bits):
                window[kept] = window[place]
                kept += 1
        held = kept
        while held < width and scanned < len(pairs):
            if _feasible(space, limits, row, directed, chains, pairs[scanned], bits):
                window[held] = pairs[scanned]
                held += 1
            scanned += 1
        if not held:
            return saved
        a, b = _unpack(window[below(rng, held)], bits)
        saving = _saving(space, a, b)
        _join(chains, a, b, saving, directed)
        saved += saving


@helper
def _feasible(
    space: Space,
    limits: Limits,
    row: int,
    directed: bool,
    chains: _Chains,
    pair: np.uint64,
    bits: np.uint64,
) -> bool:
    a, b = _unpack(pair, bits)
    # A customer inside a route has an infinite load, so this one test rejects most pairs.
    if chains.load[a] + chains.load[b] > limits.capacity[row] or a == b or chains.far_end[a] == b:
        return False
    if directed and (chains.links[a, 1] or chains.links[b, 0]):
        return False
    saving = _saving(space, a, b)
    length = chains.length[a] + chains.length[b] - saving
    return bool(saving >= 0 and length <= limits.max_length[row])


@helper
def _join(chains: _Chains, a: int, b: int, saving: float, directed: bool) -> None:
    first, last = chains.far_end[a], chains.far_end[b]
    load, length = chains.load[a] + chains.load[b], chains.length[a] + chains.length[b] - saving
    chains.links[a, 1 if directed or chains.links[a, 0] else 0] = b
    chains.links[b, 1 if chains.links[b, 0] else 0] = a
    chains.load[a] = chains.load[b] = np.inf
    chains.far_end[first], chains.far_end[last] = last, first
    chains.load[first] = chains.load[last] = load
    chains.length[first] = chains.length[last] = length


@helper
def _write(chains: _Chains, directed: bool, visits: Ints) -> None:
    visits[:] = END
    size = 0
    for start in range(1, len(chains.load)):
        leads = chains.links[start, 0] == 0 if directed else start <= chains.far_end[start]
        if chains.load[start] == np.inf or not leads:
            continue
        if size:
            visits[size] = 0
            size += 1
        before, node = 0, start
        while node:
            visits[size] = node
            size += 1
            before, node = node, chains.links[node, 0] + chains.links[node, 1] - before
