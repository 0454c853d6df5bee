"""A tour as an array. Its reversals can be undone, and they queue the nodes that they touch."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Flags, Ints, Records, wide, wide_unsigned
from routebench.kernels.compiling import allocating, helper, subroutine

from .graph import wrapped

JOURNAL_SIZE = 4096

_STATE = np.dtype([(name, np.int64) for name in ("direction", "reversals", "head", "waiting")])


class Tour(NamedTuple):
    """It runs through `order` in the state's `direction`, which is 1 or -1."""

    order: Ints
    position: Ints
    state: Records
    # Each reversal's first place, its length, and the direction before it.
    journal: Ints
    queue: Ints
    is_queued: Flags


@allocating
def new_tour(nodes: int) -> Tour:
    rows, journal = np.zeros((3, nodes), np.int32), np.zeros((JOURNAL_SIZE, 3), np.int32)
    return Tour(rows[0], rows[1], np.zeros(1, _STATE), journal, rows[2], np.zeros(nodes, np.bool_))


@helper
def beside(tour: Tour, node: int, side: int) -> int:
    """The next node if `side` is 1, and the one before if it is -1."""
    place = tour.position[node] + side * tour.state[0].direction
    return wide(tour.order[wrapped(place, len(tour.order))])


@helper
def enqueue(tour: Tour, node: int) -> None:
    state = tour.state[0]
    if not tour.is_queued[node]:
        tour.queue[wrapped(state.head + state.waiting, len(tour.queue))] = node
        tour.is_queued[node] = True
        state.waiting += 1


@helper
def dequeue(tour: Tour) -> int:
    state = tour.state[0]
    node = tour.queue[state.head]
    state.head, state.waiting = wrapped(state.head + 1, len(tour.queue)), state.waiting - 1
    tour.is_queued[node] = False
    return wide(node)


@subroutine
def reverse(tour: Tour, first: int, last: int) -> None:
    """Reverse the stretch between two nodes, or if that is shorter, the rest and the direction."""
    state, nodes = tour.state[0], len(tour.order)
    for node in (beside(tour, first, -1), wide(first), wide(last), beside(tour, last, 1)):
        enqueue(tour, node)
    start, end = wide(tour.position[first]), wide(tour.position[last])
    if state.direction < 0:
        start, end = end, start
    length, entry = wrapped(end - start, nodes) + 1, tour.journal[state.reversals % JOURNAL_SIZE]
    entry[2] = state.direction
    if 2 * length > nodes:
        start, length, state.direction = wrapped(end + 1, nodes), nodes - length, -state.direction
    entry[0], entry[1] = start, length
    state.reversals += 1
    _reverse_places(tour, start, length)


@helper
def undo(tour: Tour) -> None:
    """Take back the reversals since their count was last set to zero."""
    state = tour.state[0]
    while state.reversals:
        state.reversals -= 1
        entry = tour.journal[state.reversals]
        state.direction = entry[2]
        _reverse_places(tour, wide(entry[0]), wide(entry[1]))


@subroutine
def _reverse_places(tour: Tour, start: int, length: int) -> None:
    order, position, nodes = tour.order, tour.position, len(tour.order)
    low, high, swaps = start, wrapped(start + length - 1, nodes), length // 2
    while swaps:
        run = min(swaps, nodes - low, high + 1)
        for step in range(run):
            left, right = wide_unsigned(low + step), wide_unsigned(high - step)
            a, b = order[left], order[right]
            order[left], order[right] = b, a
            position[wide_unsigned(a)], position[wide_unsigned(b)] = right, left
        low, high, swaps = wrapped(low + run, nodes), wrapped(high - run, nodes), swaps - run
