"""Moves on one closed route, held as `tour[:size]`. Its first node stays in place."""

import numpy as np

from routebench.common.arrays import Ints
from routebench.kernels.compiling import helper
from routebench.kernels.distances import Space, distance

# A move must gain this share of the edges that it removes, so that rounding cannot make it cycle.
_LEAST_GAIN = 1e-12


@helper
def tour_length(space: Space, tour: Ints, size: int) -> float:
    length = distance(space, tour[size - 1], tour[0])
    for at in range(size - 1):
        length += distance(space, tour[at], tour[at + 1])
    return length


@helper
def reverse(tour: Ints, first: int, last: int) -> None:
    while first < last:
        tour[first], tour[last] = tour[last], tour[first]
        first, last = first + 1, last - 1


@helper
def two_opt(space: Space, tour: Ints, size: int, directed: bool) -> bool:
    """Reverse stretches until none shortens the route. Return whether any did."""
    changed, improving = False, True
    while improving:
        improving = False
        for first in range(1, size - 1):
            before = tour[first - 1]
            entry, forwards, backwards = distance(space, before, tour[first]), 0.0, 0.0
            for last in range(first + 1, size):
                end, after = tour[last], tour[last + 1 if last + 1 < size else 0]
                if directed:
                    forwards += distance(space, tour[last - 1], end)
                    backwards += distance(space, end, tour[last - 1])
                old = entry + forwards + distance(space, end, after)
                new = distance(space, before, end) + backwards + distance(space, tour[first], after)
                if new < old * (1 - _LEAST_GAIN):
                    reverse(tour, first, last)
                    entry, forwards, backwards = distance(space, before, end), backwards, forwards
                    changed = improving = True
    return changed


@helper
def or_opt(space: Space, tour: Ints, size: int) -> bool:
    """Try once to move each stretch of up to three nodes elsewhere. Return whether any moved."""
    changed = False
    for first in range(1, size):
        for last in range(first, min(first + 3, size)):
            head, tail = tour[first], tour[last]
            before, after = tour[first - 1], tour[(last + 1) % size]
            ties = distance(space, before, head) + distance(space, tail, after)
            bridge = distance(space, before, after)
            for at in range(size):
                if first - 1 <= at <= last:
                    continue
                a, b = tour[at], tour[at + 1 if at + 1 < size else 0]
                new = bridge + distance(space, a, head) + distance(space, tail, b)
                if new < (ties + distance(space, a, b)) * (1 - _LEAST_GAIN):
                    if at < first:
                        swap_stretches(tour, at + 1, first, last)
                    else:
                        swap_stretches(tour, first, last + 1, at)
                    changed = True
                    break
    return changed


@helper
def swap_stretches(tour: Ints, first: int, second: int, last: int) -> None:
    reverse(tour, first, second - 1)
    reverse(tour, second, last)
    reverse(tour, first, last)


@helper
def cheapest_insertion(space: Space, tour: Ints, size: int, node: int) -> tuple[float, int]:
    """The least detour by way of `node`, and the place that it goes after."""
    least, after = np.inf, 0
    for at in range(size):
        a, b = tour[at], tour[at + 1 if at + 1 < size else 0]
        detour = distance(space, a, node) + distance(space, node, b) - distance(space, a, b)
        if detour < least:
            least, after = detour, at
    return least, after


@helper
def insert(tour: Ints, size: int, after: int, node: int) -> None:
    for at in range(size, after + 1, -1):
        tour[at] = tour[at - 1]
    tour[after + 1] = node
