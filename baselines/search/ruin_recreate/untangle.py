"""2-opt around a few customers. Reinsertion alone cannot turn a long stretch round."""

from routebench.common.arrays import unsigned
from routebench.kernels.compiling import helper, subroutine

from .model import Model, gap
from .plan import Plan, amend, join, touch
from .ruin import Nodes
from .style import Style

_LEAST_GAIN = 1e-10


@helper
def untangle(model: Model, plan: Plan, style: Style, queue: Nodes, count: int) -> None:
    """Work through `queue`, to which each move adds the ends of its new legs."""
    stops, size = plan.stops, count
    while size:
        size -= 1
        a = queue[size]
        stop, old = stops[a], plan.kept[a]
        same = stop.next == old.next and stop.previous == old.previous
        if not stop.route or same or (stop.next == old.previous and stop.previous == old.next):
            continue
        for forwards in (True, False):
            b = _step(plan, a, forwards)
            c, d = _best_exchange(model, plan, style, a, b, forwards)
            if c:
                _exchange(model, plan, a if forwards else b, c if forwards else d)
                if size + 4 <= len(queue):
                    queue[size], queue[size + 1], queue[size + 2], queue[size + 3] = a, b, c, d
                    size += 4
                break


@helper
def _step(plan: Plan, slot: int, forwards: bool) -> int:
    return plan.stops[slot].next if forwards else plan.stops[slot].previous  # type: ignore[no-any-return]


@helper
def _best_exchange(
    model: Model, plan: Plan, style: Style, a: int, b: int, forwards: bool
) -> tuple[int, int]:
    """A leg c-d in the direction of a-b, such that a-c and b-d are shorter than those two."""
    stops, none = plan.stops, unsigned(0)
    here, route = stops[a].node, stops[a].route
    leg = stops[a if forwards else b].leg
    for rank in range(1, model.neighbors.shape[1]):
        near = model.neighbors[here, rank]
        gain = leg - gap(model, here, near)
        if gain <= 0:
            break
        c = near if near else route
        if stops[c].route == route:
            d = _step(plan, c, forwards)
            gain += stops[c if forwards else d].leg - gap(model, stops[b].node, stops[d].node)
            if gain > _LEAST_GAIN * leg and d != a and c != b:
                return c, d
    return none, none


@subroutine
def _exchange(model: Model, plan: Plan, a: int, c: int) -> None:
    """Join a to c, and their successors to each other, by turning the shorter stretch round."""
    stops = plan.stops
    one, other = stops[a].next, stops[c].next
    while one != c and other != a:
        one, other = stops[one].next, stops[other].next
    if one != c:
        a, c = c, a
    b, d = stops[a].next, stops[c].next
    touch(plan, a)
    touch(plan, d)
    old, slot, leg = stops[a].leg + stops[c].leg, b, 0.0
    while slot != d:
        stop = stops[slot]
        touch(plan, slot)
        stop.next, stop.previous, slot = stop.previous, stop.next, stop.next
        stop.leg, leg = leg, stop.leg
    amend(
        model, plan, stops[a].route, join(model, plan, a, c) + join(model, plan, b, d) - old, 0.0, 0
    )
