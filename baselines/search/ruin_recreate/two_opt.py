"""2-opt around a few customers. Reinsertion alone cannot reverse a long segment."""

from routebench.common.arrays import unsigned
from routebench.kernels.compiling import helper, subroutine

from .data import ProblemData, distance
from .params import SearchParams
from .solution import Nodes, Solution, join, step, touch, update_route

_LEAST_GAIN = 1e-10
_LONGEST_REVERSAL = 300


@helper
def two_opt(
    data: ProblemData, solution: Solution, params: SearchParams, queue: Nodes, count: int
) -> None:
    """Work through `queue`, to which each move adds the ends of its new legs."""
    stops, size = solution.stops, count
    while size:
        size -= 1
        a = queue[size]
        stop, old = stops[a], solution.kept[a]
        same = stop.next == old.next and stop.previous == old.previous
        if not stop.route or same or (stop.next == old.previous and stop.previous == old.next):
            continue
        for forwards in (True, False):
            b = step(solution, a, forwards)
            c, d = _best_exchange(data, solution, params, a, b, forwards)
            if c and _exchange(data, solution, a if forwards else b, c if forwards else d):
                if size + 4 <= len(queue):
                    queue[size], queue[size + 1], queue[size + 2], queue[size + 3] = a, b, c, d
                    size += 4
                break


@helper
def _best_exchange(
    data: ProblemData, solution: Solution, params: SearchParams, a: int, b: int, forwards: bool
) -> tuple[int, int]:
    """A leg c-d in the direction of a-b, such that a-c and b-d are shorter than those two."""
    stops, none = solution.stops, unsigned(0)
    here, route = stops[a].node, stops[a].route
    leg = stops[a if forwards else b].leg
    for rank in range(1, data.neighbors.shape[1]):
        near = data.neighbors[here, rank]
        gain = leg - distance(data, here, near)
        if gain <= 0:
            break
        c = near if near else route
        if stops[c].route == route:
            d = step(solution, c, forwards)
            gain += stops[c if forwards else d].leg - distance(data, stops[b].node, stops[d].node)
            if gain > _LEAST_GAIN * leg and d != a and c != b:
                return c, d
    return none, none


@subroutine
def _exchange(data: ProblemData, solution: Solution, a: int, c: int) -> bool:
    """Join a to c, and their successors to each other, unless both segments are long."""
    stops = solution.stops
    one, other = stops[a].next, stops[c].next
    for _ in range(_LONGEST_REVERSAL):
        if one == c or other == a:
            break
        one, other = stops[one].next, stops[other].next
    else:
        return False
    if one != c:
        a, c = c, a
    b, d = stops[a].next, stops[c].next
    touch(solution, a)
    touch(solution, d)
    old, slot, leg = stops[a].leg + stops[c].leg, b, 0.0
    while slot != d:
        stop = stops[slot]
        touch(solution, slot)
        stop.next, stop.previous, slot = stop.previous, stop.next, stop.next
        stop.leg, leg = leg, stop.leg
    change = join(data, solution, a, c) + join(data, solution, b, d) - old
    update_route(data, solution, stops[a].route, change, 0.0, 0)
    return True
