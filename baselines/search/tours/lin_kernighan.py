"""Lin-Kernighan, with a sequential 3-opt move as its step (Helsgaun 2000).

A chain cuts the tour open between t1 and t2, and rearranges the path from t2 to t1. The path is a
short list of segments of the unchanged tour, so a chain that fails has reversed nothing.
On asymmetric distances only the step that reverses no segment, Or-opt, is taken.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Ints, Words, wide
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.distances import distance
from routebench.kernels.randomness import below

from ..budget import Budget, progress_in_time
from .graph import Graph, wrapped
from .tour import JOURNAL_SIZE, Tour, beside, dequeue, enqueue, reverse

_MOST_STEPS = 12
_LATER_BREADTH = 5
# A chain must gain this share of its longest partial sum, so that rounding cannot make it cycle.
_LEAST_GAIN = 1e-12
_CLOCK_INTERVAL = 128
_KICK_WALK = 12
_TWO_OPT, _TWO_TWO_OPTS, _SWAP, _REVERSE_BOTH = range(4)

# The place of t2 in the tour's array, and the direction that leads from there away from t1.
Frame = tuple[int, int]


class Chain(NamedTuple):
    """Each segment's first and last distance from t2, and each reversal's first and last node."""

    segments: Ints
    reversals: Ints


@allocating
def new_chain() -> Chain:
    rows = np.zeros((2, 3 * _MOST_STEPS + 2, 2), np.int32)
    return Chain(rows[0], rows[1])


@subroutine
def descend(graph: Graph, tour: Tour, chain: Chain, budget: Budget, undoable: bool) -> float:
    """Try a chain from each queued node, and return the gain. Each try is an iteration."""
    state, spent, gain, tries = tour.state[0], budget.spent[0], 0.0, 0
    is_over = False
    while state.waiting:
        node, tries = dequeue(tour), tries + 1
        if undoable:
            is_over = state.reversals > JOURNAL_SIZE - len(chain.reversals)
        elif not is_over and tries % _CLOCK_INTERVAL == 0:
            is_over = progress_in_time(budget) >= 1  # No count cuts a first descent short.
        for side in range(0 if is_over else 1 if graph.directed else 2):
            spent.iterations += 1
            found = _improve(graph, tour, chain, node, 1 - 2 * side)
            if found:
                gain += found
                break
    return gain


@subroutine
def kick(graph: Graph, tour: Tour, rng: Words, cuts: Ints) -> float:
    """A double bridge between nodes on a random walk (Applegate et al. 2003). Return its cost."""
    node, count = below(rng, len(tour.order)), 0
    while count < 4:
        at = count
        while at and _rank(tour, cuts[at - 1]) > _rank(tour, node):
            at -= 1
        if not at or cuts[at - 1] != node:
            for place in range(count, at, -1):
                cuts[place] = cuts[place - 1]
            cuts[at], count = node, count + 1
        for _ in range(1 + below(rng, _KICK_WALK)):
            node = beside(tour, wide(graph.near[node, below(rng, graph.near.shape[1])]), 1)
    cost = 0.0
    for k in range(4):
        cuts[4 + k] = beside(tour, cuts[k], 1)
        cost -= distance(graph.space, cuts[k], cuts[4 + k])
    for k in range(4):
        cost += distance(graph.space, cuts[k], cuts[4 + (k + 2) % 4])
    reverse(tour, wide(cuts[4]), wide(cuts[3]))
    for k in range(3):
        reverse(tour, wide(cuts[k + 1]), wide(cuts[4 + k]))
    return cost


@helper
def _rank(tour: Tour, node: int) -> int:
    return wide(tour.position[node] * tour.state[0].direction)


@helper
def _improve(graph: Graph, tour: Tour, chain: Chain, t1: int, side: int) -> float:
    """Follow one chain. If it shortens the tour, make its reversals and return the gain."""
    t2, count, made = beside(tour, t1, side), 1, 0
    frame = wide(tour.position[t2]), wide(side * tour.state[0].direction)
    chain.segments[0, 0], chain.segments[0, 1] = 0, len(tour.order) - 1
    gain = longest = distance(graph.space, t1, t2)
    for _ in range(_MOST_STEPS):
        kind, i, j, t2, gain = _best_step(graph, tour, chain, frame, count, t1, t2, gain, longest)
        if kind < 0:
            break
        for part in range(1 if kind == _TWO_OPT else 3 if kind == _SWAP else 2):
            low, high = _reversed_range(kind, part, i, j)
            count = _reverse_range(tour, chain, frame, count, low, high, made)
            made += 1
        longest = max(longest, gain)
        closed = gain - distance(graph.space, t1, t2)
        if closed > _LEAST_GAIN * longest:
            for first, last in chain.reversals[:made]:
                reverse(tour, wide(first if side > 0 else last), wide(last if side > 0 else first))
            enqueue(tour, t1)
            return float(closed)
    return 0.0


@helper
def _best_step(
    graph: Graph,
    tour: Tour,
    chain: Chain,
    frame: Frame,
    count: int,
    t1: int,
    t2: int,
    gain: float,
    longest: float,
) -> tuple[int, int, int, int, float]:
    """The first step that can be closed at a gain, or else that with the most gain still open.

    Return its kind, the places of t3 and t5 on the path, the path's new start, and that gain.
    """
    space, best = graph.space, (-1, 0, 0, 0, 0.0)
    breadth = graph.near.shape[1] if count == 1 else min(graph.near.shape[1], _LATER_BREADTH)
    for rank in range(breadth):
        t3, g1 = wide(graph.near[t2, rank]), gain - graph.lengths[t2, rank]
        if g1 <= 0:
            break
        i, before3, after3 = _locate(tour, chain, frame, count, t3)
        if t3 == t1 or (i == 1 and not graph.directed):
            continue
        for is_after in range(int(graph.directed), 2):
            t4 = after3 if is_after else before3
            if t4 < 0:
                continue
            g2 = g1 + distance(space, t3, t4)
            if not is_after and g2 - distance(space, t1, t4) > _LEAST_GAIN * max(longest, g2):
                return _TWO_OPT, i, 0, t4, g2
            for second in range(breadth):
                t5, g3 = wide(graph.near[t4, second]), g2 - graph.lengths[t4, second]
                if g3 <= 0:
                    break
                j, before5, after5 = _locate(tour, chain, frame, count, t5)
                if j >= i if is_after else (t5 == t1 or i - 2 <= j <= i):
                    continue
                for turn in range(1 + int(is_after and not graph.directed)):
                    kind = _SWAP + turn if is_after else _TWO_TWO_OPTS
                    t6 = before5 if turn or j > i else after5
                    if t6 < 0:
                        continue
                    g4 = g3 + distance(space, t5, t6)
                    if g4 - distance(space, t1, t6) > _LEAST_GAIN * max(longest, g4):
                        return kind, i, j, t6, g4
                    if g4 > best[4]:
                        best = kind, i, j, t6, g4
    return best


@helper
def _reversed_range(kind: int, part: int, i: int, j: int) -> tuple[int, int]:
    if kind == _SWAP:
        return (0, j) if part == 0 else (j + 1, i) if part == 1 else (0, i)
    if kind == _REVERSE_BOTH:
        return (j, i) if part else (0, j - 1)
    return 0, i - 1 if part == 0 else j - 1 if j > i else i - 2 - j


@helper
def _node_at(tour: Tour, frame: Frame, offset: int) -> int:
    return wide(tour.order[wrapped(frame[0] + offset * frame[1], len(tour.order))])


@helper
def _locate(tour: Tour, chain: Chain, frame: Frame, count: int, node: int) -> tuple[int, int, int]:
    """Its place on the path and its neighbours there. An edge that the chain added gives -1."""
    offset, place = wrapped((tour.position[node] - frame[0]) * frame[1], len(tour.order)), 0
    first, last = wide(chain.segments[0, 0]), wide(chain.segments[0, 1])
    for segment in range(1, count):
        if (offset - first) * (last - offset) >= 0:
            break
        place += abs(last - first) + 1
        first, last = wide(chain.segments[segment, 0]), wide(chain.segments[segment, 1])
    way = 1 if last >= first else -1
    before = _node_at(tour, frame, offset - way) if offset != first else -1
    after = _node_at(tour, frame, offset + way) if offset != last else -1
    return place + abs(offset - first), before, after


@helper
def _reverse_range(
    tour: Tour, chain: Chain, frame: Frame, count: int, low: int, high: int, made: int
) -> int:
    """Reverse these places of the path, and note that. Return the new number of segments."""
    segments = chain.segments
    start, count = _split(segments, count, low)
    end, count = _split(segments, count, high + 1)
    chain.reversals[made, 0] = _node_at(tour, frame, segments[start, 0])
    chain.reversals[made, 1] = _node_at(tour, frame, segments[end - 1, 1])
    for k in range(end - start):
        a, b = start + k, end - 1 - k
        segments[a, 0], segments[b, 1] = segments[b, 1], segments[a, 0]
    return count


@helper
def _split(segments: Ints, count: int, place: int) -> tuple[int, int]:
    """Make a segment start at this place of the path. Return it, and the new number of segments."""
    segment = 0
    while place and place > abs(segments[segment, 1] - segments[segment, 0]):
        place -= abs(segments[segment, 1] - segments[segment, 0]) + 1
        segment += 1
    if not place:
        return segment, count
    for later in range(count, segment, -1):
        segments[later, 0], segments[later, 1] = segments[later - 1, 0], segments[later - 1, 1]
    way = 1 if segments[segment, 1] > segments[segment, 0] else -1
    segments[segment + 1, 0] = segments[segment, 0] + way * place
    segments[segment, 1] = segments[segment + 1, 0] - way
    return segment + 1, count + 1
