"""Removing strings of customers from the routes around one of them."""

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import unsigned
from routebench.kernels.compiling import helper
from routebench.kernels.randomness import below, uniform

from .model import Model
from .plan import Plan, remove
from .style import LONG_ROUTE, Style

Nodes = NDArray[np.uint32]


@helper
def ruin(model: Model, plan: Plan, style: Style, centre: int, longest: float, absent: Nodes) -> int:
    """Fill `absent` with the customers to be placed, and return their number."""
    strings = int(1 + uniform(plan.rng) * (4 * style.removed / (1 + longest) - 1))
    count = _unserved_near(model, plan, style, centre, absent) if model.optional else 0
    for node in model.neighbors[centre]:
        route = plan.stops[node].route
        if not route:
            continue
        size = plan.stops[route].size
        if size != plan.kept[route].size and plan.kept[route].size <= LONG_ROUTE:
            continue
        count = _remove_string(model, plan, style, node, size, longest, absent, count)
        strings -= 1
        if not strings:
            break
    return count


@helper
def _unserved_near(model: Model, plan: Plan, style: Style, centre: int, absent: Nodes) -> int:
    wanted, count = 1 + int(2 * style.candidates * uniform(plan.rng)), 0
    for node in model.neighbors[centre]:
        absent[count] = node
        count += int((node != 0) & (plan.stops[node].route == 0))
        if count == wanted:
            break
    return count


@helper
def _remove_string(
    model: Model,
    plan: Plan,
    style: Style,
    node: int,
    size: int,
    longest: float,
    absent: Nodes,
    count: int,
) -> int:
    """The string passes through `node` and over the depot. A stretch within it may be spared."""
    stops, length, spared = (
        plan.stops,
        min(size, int(1 + uniform(plan.rng) * min(size, longest))),
        0,
    )
    if 1 < length < size and uniform(plan.rng) < style.split_rate:
        spared = 1 + below(plan.rng, min(size - length, LONG_ROUTE))
    spare_from, slot = 1 + below(plan.rng, length - 1), unsigned(node)
    for _ in range(below(plan.rng, length + spared)):
        slot = stops[slot].previous
        slot = stops[slot].previous if slot >= plan.depots else slot
    for place in range(length + spared):
        following = stops[slot].next
        if not spare_from <= place < spare_from + spared:
            absent[count] = stops[slot].node
            remove(model, plan, stops[slot].node)
            count += 1
        slot = stops[following].next if following >= plan.depots else following
    return count
