"""Edge assembly crossover of two tours, one AB-cycle at a time (Nagata and Kobayashi 2013).

A child is held as a change to its first parent, so that it costs no more than that change.
Place p of that parent has two ports: 2p, the way in, and 2p + 1, the way out. `mates` pairs them
off, and a cut at p says that the edge from p to p + 1 has been taken out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats, Ints, Records, Words, wide
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.distances import distance
from routebench.kernels.randomness import below, mix, uniform

from ..budget import Budget
from .graph import Graph, wrapped

_CHILDREN = 30
_MOST_CUTS = 200
# A larger subtour is merged only now and then, since that takes time in proportion.
_USUAL_SUBTOUR = 60
_SLOTS = 32
_LEAST_GAIN = 1e-12
_NODES_AN_ITERATION = 25
_COUNTS = np.dtype([(name, np.int64) for name in ("stamp", "cuts", "best_cuts")])


class Population(NamedTuple):
    orders: Ints
    positions: Ints
    lengths: Floats
    # How many members have each edge, by `_slot`. Edges that share a slot only blur the entropy.
    frequency: NDArray[np.int16]
    entropy: Floats  # By frequency.


class Child(NamedTuple):
    mates: Ints
    other_end: Ints  # Of the segment that a cut's port belongs to.
    seen: NDArray[np.int64]  # Stamps, by port.
    inside: NDArray[np.int64]  # Stamps, by place.
    cuts: Ints
    best: Ints  # The best child's cuts, each with the mates of its two ports.
    counts: Records
    # For the AB-cycles: the ports on the walk, each place's index among them, and by place the
    # two parents' edges that are used up, as bits.
    walk: Ints
    on_walk: Ints
    used: NDArray[np.int64]
    subtour: Ints


@allocating
def new_population(members: int, nodes: int) -> Population:
    rows, counts = np.zeros((2, members, nodes), np.int32), np.arange(2 * members + 2) + 1e-9
    frequency = np.zeros(_SLOTS * nodes, np.int16)
    return Population(rows[0], rows[1], np.zeros(members), frequency, -counts * np.log(counts))


@allocating
def new_child(nodes: int) -> Child:
    rows, stamps = np.full((5, 2 * nodes + 2), -1, np.int32), np.zeros((3, 2 * nodes), np.int64)
    for port in range(2 * nodes):
        rows[0, port] = _first_mate(port, nodes)
    cuts, best = np.zeros(_MOST_CUTS + 2, np.int32), np.zeros((_MOST_CUTS + 2, 3), np.int32)
    counts = np.zeros(1, _COUNTS)
    return Child(
        rows[0],
        rows[1],
        stamps[0],
        stamps[1],
        cuts,
        best,
        counts,
        rows[2],
        rows[3],
        stamps[2],
        rows[4],
    )


@subroutine
def count_edges(graph: Graph, population: Population, member: int, sign: int) -> None:
    order = population.orders[member]
    for place in range(len(order)):
        population.frequency[_slot(graph, order[place - 1], order[place])] += sign


@subroutine
def cross(
    graph: Graph, population: Population, child: Child, a: int, b: int, budget: Budget, rng: Words
) -> bool:
    """Replace member `a` by the child that gains most for the diversity that it costs, if any."""
    order, position, counts = population.orders[a], population.positions[a], child.counts[0]
    nodes, spent = len(order), budget.spent[0]
    counts.stamp += 1
    pair, best_score, best_gain, children = counts.stamp, 0.0, 0.0, 0
    place, stride, size, probes = below(rng, nodes), _coprime(nodes, rng), 0, 0
    start = place
    while size or (children < _CHILDREN and probes < nodes):
        port = _unused_port(graph, population, child, a, b, place, pair, rng)
        if port < 0:
            place = start = wrapped(start + stride, nodes)
            probes += 1
            continue
        child.on_walk[place], mate = size, _first_mate(port, nodes)
        child.walk[size], child.walk[size + 1], size = port, mate, size + 2
        _use(child, place, pair, port & 1)
        _use(child, mate >> 1, pair, mate & 1)
        place = _follow_donor(graph, population, child, a, b, mate >> 1, pair, rng)
        first = child.on_walk[place]
        if first < 0:
            continue
        cycle, size = child.walk[first:size], first
        for k in range(0, len(cycle), 2):
            child.on_walk[cycle[k] >> 1] = -1
        children += 1
        spent.iterations += 0.3
        gain = _take_cycle(graph, order, child, cycle)
        if gain > 0:
            gain = _merge_subtours(graph, order, position, child, gain, budget, rng)
        if gain > _LEAST_GAIN * population.lengths[a]:
            loss = -_recount(graph, population, order, child, 1)
            _recount(graph, population, order, child, -1)
            score = gain / max(loss, 1e-6)
            if score > best_score:
                best_score, best_gain = score, gain
                _keep(child, nodes)
        _clear(child, nodes)
    spent.iterations += 1 + probes / (10 * _NODES_AN_ITERATION)
    if best_score:
        _adopt(graph, population, child, a)
        population.lengths[a] -= best_gain
        spent.iterations += nodes / (40 * _NODES_AN_ITERATION)
    return best_score > 0


@helper
def _coprime(nodes: int, rng: Words) -> int:
    while True:
        a = stride = 1 + below(rng, nodes - 1)
        b = nodes
        while b:
            a, b = b, a % b
        if a == 1:
            return stride


@helper
def _first_mate(port: int, nodes: int) -> int:
    return wrapped(port + 1 if port & 1 else port - 1, 2 * nodes)


@helper
def _use(child: Child, place: int, pair: int, bit: int) -> None:
    child.used[place] = max(child.used[place], pair << 4) | (1 << bit)


@helper
def _is_used(child: Child, place: int, pair: int, bit: int) -> bool:
    return bool(child.used[place] >> 4 == pair and child.used[place] >> bit & 1)


@helper
def _neighbor(population: Population, member: int, node: int, side: int) -> int:
    order = population.orders[member]
    return wide(order[wrapped(population.positions[member, node] + 2 * side - 1, len(order))])


@helper
def _unshared_side(
    graph: Graph,
    population: Population,
    a: int,
    b: int,
    node: int,
    free: tuple[bool, bool],
    rng: Words,
) -> int:
    """A random one of the `free` sides on which `a` has an edge at this node that `b` lacks."""
    ours = _neighbor(population, a, node, 0), _neighbor(population, a, node, 1)
    theirs = _neighbor(population, b, node, 0), _neighbor(population, b, node, 1)
    inward = free[0] and ours[0] != theirs[0] and (graph.directed or ours[0] != theirs[1])
    outward = free[1] and ours[1] != theirs[1] and (graph.directed or ours[1] != theirs[0])
    return below(rng, 2) if inward and outward else 0 if inward else 1 if outward else -1


@helper
def _unused_port(
    graph: Graph,
    population: Population,
    child: Child,
    a: int,
    b: int,
    place: int,
    pair: int,
    rng: Words,
) -> int:
    inward = not graph.directed and not _is_used(child, place, pair, 0)
    free = inward, not _is_used(child, place, pair, 1)
    side = _unshared_side(graph, population, a, b, population.orders[a, place], free, rng)
    return 2 * place + side if side >= 0 else -1


@helper
def _follow_donor(
    graph: Graph,
    population: Population,
    child: Child,
    a: int,
    b: int,
    place: int,
    pair: int,
    rng: Words,
) -> int:
    """Use up an edge of `b` at this place of `a`, and return the place that it leads to."""
    outward = not graph.directed and not _is_used(child, place, pair, 3)
    node, free = population.orders[a, place], (not _is_used(child, place, pair, 2), outward)
    side = _unshared_side(graph, population, b, a, node, free, rng)
    target = wide(population.positions[a, _neighbor(population, b, node, side)])
    _use(child, place, pair, 2 + side)
    _use(child, target, pair, 3 - side)
    return target


@helper
def _length(graph: Graph, order: Ints, port: int, mate: int) -> float:
    origin, target = (port, mate) if port & 1 else (mate, port)
    return distance(graph.space, order[origin >> 1], order[target >> 1])


@helper
def _cut(child: Child, port: int, nodes: int) -> None:
    """Note, in order, that the first parent's edge at this port is gone."""
    counts, cuts = child.counts[0], child.cuts
    place, at = (port if port & 1 else _first_mate(port, nodes)) >> 1, counts.cuts
    while at and cuts[at - 1] > place:
        at -= 1
    if not at or cuts[at - 1] != place:
        for later in range(counts.cuts, at, -1):
            cuts[later] = cuts[later - 1]
        cuts[at] = place
        counts.cuts += 1


@helper
def _take_cycle(graph: Graph, order: Ints, child: Child, cycle: Ints) -> float:
    """Return its gain. Merging subtours seldom gains more, so a cycle without any is not taken."""
    gain, size = 0.0, len(cycle)
    for k in range(0, size if size <= _MOST_CUTS else 0, 2):
        gain += _length(graph, order, cycle[k], cycle[k + 1])
        gain -= _length(graph, order, cycle[k], cycle[k - 1 if k else size - 1])
    for k in range(0, size if gain > 0 else 0, 2):
        port, mate = cycle[k], cycle[k - 1 if k else size - 1]
        child.mates[port], child.mates[mate] = mate, port
        _cut(child, port, len(order))
    return gain


@helper
def _link_segments(child: Child, nodes: int) -> None:
    count = child.counts[0].cuts
    for k in range(count):
        entry = _first_mate(2 * child.cuts[k - 1 if k else count - 1] + 1, nodes)
        child.other_end[entry], child.other_end[2 * child.cuts[k] + 1] = (
            2 * child.cuts[k] + 1,
            entry,
        )


@helper
def _segment_size(child: Child, port: int, nodes: int) -> int:
    span = (child.other_end[port] >> 1) - (port >> 1)
    return wrapped(-span if port & 1 else span, nodes) + 1


@helper
def _smallest_subtour(child: Child, nodes: int) -> tuple[int, int]:
    """Its size, and a port of it."""
    counts, best = child.counts[0], (nodes, 0)
    counts.stamp += 1
    _link_segments(child, nodes)
    for cut in child.cuts[: counts.cuts]:
        port, size = 2 * cut + 1, 0
        while child.seen[port] != counts.stamp:
            child.seen[port] = child.seen[child.other_end[port]] = counts.stamp
            size += _segment_size(child, port, nodes)
            port = wide(child.mates[child.other_end[port]])
        if 0 < size < best[0]:
            best = size, port
    return best


@subroutine
def _merge_subtours(
    graph: Graph, order: Ints, position: Ints, child: Child, gain: float, budget: Budget, rng: Words
) -> float:
    """Join the smallest subtour to another until one is left. Return what is left of the gain."""
    nodes, mates, counts, luck = len(order), child.mates, child.counts[0], uniform(rng)
    while True:
        size, port = _smallest_subtour(child, nodes)
        if size == nodes:
            return gain
        if gain <= 0 or counts.cuts > _MOST_CUTS or size * luck > _USUAL_SUBTOUR:
            return 0.0
        budget.spent[0].iterations += size / _NODES_AN_ITERATION
        for k in range(size):
            child.subtour[k], child.inside[port >> 1] = port >> 1, counts.stamp
            port = wide(mates[port ^ 1])
        best = np.inf, 0, 0
        for place in child.subtour[:size]:
            node = order[place]
            for rank in range(graph.near.shape[1]):
                other = position[graph.near[node, rank]]
                if child.inside[other] != counts.stamp:
                    best = _better_splice(graph, order, mates, place, other, best)
        # A cluster may have no candidate outside it. Then it goes back near where it was cut off.
        for cut in child.cuts[: counts.cuts if best[0] == np.inf else 0]:
            for place in child.subtour[: size if child.inside[cut] != counts.stamp else 0]:
                best = _better_splice(graph, order, mates, place, cut, best)
        cost, one, other = best
        _cut(child, one, nodes)
        _cut(child, other, nodes)
        x, y = mates[one], mates[other]
        mates[one], mates[other], mates[x], mates[y] = other, one, y, x
        gain -= cost


@helper
def _better_splice(
    graph: Graph, order: Ints, mates: Ints, place: int, other: int, best: tuple[float, int, int]
) -> tuple[float, int, int]:
    """The cost, and a port at each place. They are to be joined, as are their mates."""
    joint, sides = distance(graph.space, order[other], order[place]), 1 if graph.directed else 2
    for ours in range(2 * place, 2 * place + sides):
        partial = joint - _length(graph, order, ours, mates[ours])
        for theirs in range(2 * other + 2 - sides, 2 * other + 2):
            cost = partial - _length(graph, order, theirs, mates[theirs])
            if cost < best[0]:
                cost += _length(graph, order, mates[ours], mates[theirs])
                best = (cost, ours, theirs) if cost < best[0] else best
    return best


@helper
def _slot(graph: Graph, origin: int, target: int) -> int:
    if not graph.directed and origin > target:
        origin, target = target, origin
    return origin * _SLOTS + int(np.int64(mix(np.uint64(target)) % np.uint64(_SLOTS)))


@subroutine
def _recount(graph: Graph, population: Population, order: Ints, child: Child, sign: int) -> float:
    """Count the child's edges in place of its parent's, or back. Return the change of entropy."""
    change, nodes, top = 0.0, len(order), len(population.entropy) - 1
    for cut in child.cuts[: child.counts[0].cuts]:
        out = 2 * cut + 1
        into = _first_mate(out, nodes)
        for k in range(3):
            port = into if k == 2 else out
            mate = child.mates[port] if k else into
            if k == 0 or port < mate:
                origin, target = (port, mate) if port & 1 else (mate, port)
                slot = _slot(graph, order[origin >> 1], order[target >> 1])
                change -= population.entropy[min(max(population.frequency[slot], 0), top)]
                population.frequency[slot] += sign if k else -sign
                change += population.entropy[min(max(population.frequency[slot], 0), top)]
    return change


@helper
def _keep(child: Child, nodes: int) -> None:
    counts = child.counts[0]
    counts.best_cuts = counts.cuts
    for k in range(counts.cuts):
        out = 2 * child.cuts[k] + 1
        child.best[k, 0], child.best[k, 1] = child.cuts[k], child.mates[out]
        child.best[k, 2] = child.mates[_first_mate(out, nodes)]


@helper
def _clear(child: Child, nodes: int) -> None:
    for cut in child.cuts[: child.counts[0].cuts]:
        into = _first_mate(2 * cut + 1, nodes)
        child.mates[2 * cut + 1], child.mates[into] = into, 2 * cut + 1
    child.counts[0].cuts = 0


@helper
def _adopt(graph: Graph, population: Population, child: Child, member: int) -> None:
    """Write the best child over its parent. The longest segment stays where it is."""
    order, position, counts = (
        population.orders[member],
        population.positions[member],
        child.counts[0],
    )
    nodes, longest, kept = len(order), 0, 0
    counts.cuts = counts.best_cuts
    for k in range(counts.cuts):
        child.cuts[k], out = child.best[k, 0], 2 * child.best[k, 0] + 1
        child.mates[out], child.mates[_first_mate(out, nodes)] = child.best[k, 1], child.best[k, 2]
    _recount(graph, population, order, child, 1)
    _link_segments(child, nodes)
    for cut in child.cuts[: counts.cuts]:
        size = _segment_size(child, 2 * cut + 1, nodes)
        if size > longest:
            longest, kept = size, wide(cut)
    port, filled = child.mates[2 * kept + 1], 0
    while filled < nodes - longest:
        for step in range(_segment_size(child, port, nodes)):
            place = wrapped((port >> 1) + (-step if port & 1 else step), nodes)
            child.subtour[filled], filled = order[place], filled + 1
        port = child.mates[child.other_end[port]]
    for k in range(filled):
        place = wrapped(kept + 1 + k, nodes)
        order[place], position[child.subtour[k]] = child.subtour[k], place
    _clear(child, nodes)
