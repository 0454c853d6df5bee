"""Iterated local search for PCTSP, after the one in the table of Kool et al.

The local search adds, drops and swaps customers and runs 2-opt and Or-opt. Only improvements are
kept, and a search that stalls starts anew. Beside the original's double bridge there are two kicks
that change who is visited: dropping a stretch, and adding a cluster.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.distances import Space, distance
from routebench.kernels.randomness import below, streams
from routebench.problems import PCTSP, Metric, Routes, Trait
from routebench.solver.slack import TOUR_SLACK

from .tour_moves import cheapest_insertion, insert, or_opt, swap_stretches, tour_length, two_opt

_MATRIX = int(Metric.MATRIX)
_IDLE_KICKS = 150
_LARGEST_KICK = 10
_LEAST_GAIN = 1e-12


def search(instances: PCTSP, iterations: int, seed: int) -> Routes:
    prize, directed = instances.prize[0], Trait.ASYMMETRIC in instances.traits()
    due = min(instances.min_prize[0], prize.sum()) * (1 - TOUR_SLACK)
    case = _Case(instances.distance_matrix()[0], prize, instances.penalty[0], due, directed)
    return Routes(_search(case, iterations, streams(instances, seed)[0])[None])


class _Case(NamedTuple):
    lengths: Floats
    prize: Floats
    penalty: Floats
    due: float
    directed: bool


# In all of these, `nodes[:size]` is the route from the depot, and the rest are the skipped.


@kernel
def _search(case: _Case, kicks: int, rng: Words) -> Ints:
    kept, savings = np.arange(len(case.prize)).astype(np.int32), np.empty(len(case.prize))
    best, lowest, kept_size, kept_cost, idle = kept[:0], np.inf, 1, np.inf, 0
    for _ in range(kicks):
        nodes = kept.copy()
        size = _descend(case, nodes, _kick(case, nodes, kept_size, rng), savings)
        cost = (
            tour_length(Space(_MATRIX, case.lengths), nodes, size)
            + case.penalty[nodes[size:]].sum()
        )
        idle += 1
        if cost < kept_cost * (1 - _LEAST_GAIN):
            kept, kept_size, kept_cost, idle = nodes, size, cost, 0
        if cost < lowest:
            best, lowest = nodes[1:size], cost
        if idle == _IDLE_KICKS:
            kept_size, kept_cost = 1, np.inf
    return best


@subroutine
def _kick(case: _Case, nodes: Ints, size: int, rng: Words) -> int:
    kind, extent = below(rng, 3), 1 + below(rng, _LARGEST_KICK)
    if kind == 0 and size > 3:
        first = 1 + below(rng, size - 2)
        second = first + 1 + below(rng, size - 1 - first)
        swap_stretches(nodes, first, second, second + below(rng, size - second))
    elif size > 1 and (kind == 1 or size == len(nodes)):
        first = 1 + below(rng, size - 1)
        for _ in range(min(extent, size - first)):
            size = _drop(nodes, size, first)
    elif size < len(nodes):
        centre = nodes[size + below(rng, len(nodes) - size)]
        for _ in range(min(extent, len(nodes) - size)):
            nearest = size
            for at in range(size, len(nodes)):
                if case.lengths[centre, nodes[at]] < case.lengths[centre, nodes[nearest]]:
                    nearest = at
            size = _add(case, nodes, size, nearest)
    return size


@subroutine
def _descend(case: _Case, nodes: Ints, size: int, savings: Floats) -> int:
    space = Space(_MATRIX, case.lengths)
    improving = True
    while improving:
        two_opt(space, nodes, size, case.directed)
        changed, moves = size, -1
        while changed:
            size, moves = changed, moves + 1
            changed = _change_members(case, nodes, size, savings)
        improving = or_opt(space, nodes, size) or moves > 0
    return size


@helper
def _change_members(case: _Case, nodes: Ints, size: int, savings: Floats) -> int:
    """Make the best add, drop or swap, and return the new size; 0 if none improves the route."""
    space, spare, scale = Space(_MATRIX, case.lengths), -case.due, 0.0
    for at in range(size):
        before, node, after = nodes[at - 1 if at else 0], nodes[at], nodes[(at + 1) % size]
        ties = distance(space, before, node) + distance(space, node, after)
        savings[at] = ties - distance(space, before, after) - case.penalty[node]
        spare, scale = spare + case.prize[node], scale + ties + case.penalty[node]
    gain, leaving, joining, most = _LEAST_GAIN * scale if spare >= 0 else -np.inf, 0, 0, 0.0
    for at in range(1, size):
        most = max(most, savings[at])
        if savings[at] > gain and case.prize[nodes[at]] <= spare:
            gain, leaving = savings[at], at
    for place in range(size, len(nodes)):
        node = nodes[place]
        detour, after = cheapest_insertion(space, nodes, size, node)
        added = case.penalty[node] - detour
        if spare < 0 and added < 0:  # The prize must be made up, at the least loss for each unit.
            added /= max(min(case.prize[node], -spare), 1e-150)
        if added > gain:
            gain, leaving, joining = added, 0, place
        for at in range(1, size if spare >= 0 and added + most > gain else 0):
            apart = at != after and at != after + 1
            fits = case.prize[nodes[at]] <= spare + case.prize[node]
            if apart and fits and added + savings[at] > gain:
                gain, leaving, joining = added + savings[at], at, place
    if leaving:
        size = _drop(nodes, size, leaving)
    if joining:
        size = _add(case, nodes, size, joining)
    return size if leaving or joining else 0


@helper
def _add(case: _Case, nodes: Ints, size: int, place: int) -> int:
    node, nodes[place] = nodes[place], nodes[size]
    insert(
        nodes, size, cheapest_insertion(Space(_MATRIX, case.lengths), nodes, size, node)[1], node
    )
    return size + 1


@helper
def _drop(nodes: Ints, size: int, place: int) -> int:
    swap_stretches(nodes, place, place + 1, size - 1)
    return size - 1
