"""Solomon's (1987) insertion heuristic I1, which fills one route after another.

A route starts with the farthest customer that is left. Then it takes the one whose distance from
the depot most exceeds the detour to it, for as long as anyone fits.
"""

import numpy as np

from routebench.common.arrays import Floats, Ints
from routebench.common.errors import NoSolution
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.distances import Space, distance
from routebench.problems import CVRP, VRP, Routes
from routebench.solver.interface import require_fleet

from ..fleet import Limits
from ..schedule import Schedule, duration, may_follow, serve, serve_backwards


def construct(given: CVRP) -> Routes:
    instance = VRP.of(given)
    demand, capacity, max_length, stop_time = (limit[0] for limit in Limits.of(instance))
    space = Space(int(instance.metric), instance.geometry[0])
    visits = _construct(space, Schedule.of(instance), demand, capacity, max_length, stop_time)
    if np.count_nonzero(visits) < instance.n:
        left_out = np.setdiff1d(np.arange(1, instance.nodes), visits)[0]
        raise NoSolution(f"node {left_out} fits on none of its routes")
    require_fleet(instance, routes := Routes(visits[None]))
    return routes


@helper
def _leg(space: Space, schedule: Schedule, a: int, b: int) -> float:
    return 0.0 if schedule.is_open and b == 0 else distance(space, a, b)


@kernel
def _construct(
    space: Space,
    schedule: Schedule,
    demand: Floats,
    capacity: float,
    max_length: float,
    stop_time: float,
) -> Ints:
    nodes = schedule.nodes
    waiting = np.arange(1, len(nodes)).astype(np.int32)
    visits, route = np.zeros(2 * len(nodes), np.int32), np.zeros(len(nodes) + 1, np.int32)
    # Of each leg: its length, when it starts, and by when it must end.
    legs, departures, latest = np.zeros((3, len(nodes) + 1))
    written, left = 0, len(waiting)
    while left:
        size, load, picked, route[1] = 0, 0.0, 0.0, 0
        while True:
            length = _summarise(space, schedule, route[: size + 2], legs, departures, latest)
            room = max_length - length - stop_time * (size + 1)
            best, chosen, place = -np.inf, -1, 0
            for k, node in enumerate(waiting[:left]):
                if load + demand[node] > capacity or picked + nodes[node].pickup > capacity:
                    continue
                # On an empty route, a factor above 2 makes the farthest the best.
                worth = distance(space, 0, node) * (1 if size else 3)
                for at in range(size + 1):
                    tail, head = route[at], route[at + 1]
                    if departures[at] > nodes[node].closes:
                        break
                    arriving, leaving = (
                        distance(space, tail, node),
                        _leg(space, schedule, node, head),
                    )
                    detour = arriving + leaving - legs[at]
                    if worth - detour <= best or detour > room:
                        continue
                    arrival = departures[at] + duration(schedule, tail, node, arriving)
                    departure, late = serve(nodes[node], arrival)
                    late += max(departure + duration(schedule, node, head, leaving) - latest[at], 0)
                    is_in_order = may_follow(schedule, tail, node) & may_follow(
                        schedule, node, head
                    )
                    if is_in_order and not late:
                        best, chosen, place = worth - detour, k, at + 1
            if chosen < 0:
                break
            node, left, size = waiting[chosen], left - 1, size + 1
            waiting[chosen] = waiting[left]
            load, picked = load + demand[node], picked + nodes[node].pickup
            for at in range(size + 1, place, -1):
                route[at] = route[at - 1]
            route[place] = node
        if not size:
            break
        for at in range(size):
            visits[written + at] = route[at + 1]
        written += size + 1
    return visits[: max(written - 1, 0)]


@helper
def _summarise(
    space: Space, schedule: Schedule, route: Ints, legs: Floats, departures: Floats, latest: Floats
) -> float:
    """Fill in the legs, and return the route's length."""
    length, time, due = 0.0, 0.0, schedule.nodes[0].closes
    for at in range(len(route) - 1):
        tail, head = route[at], route[at + 1]
        legs[at], departures[at] = _leg(space, schedule, tail, head), time
        time = serve(schedule.nodes[head], time + duration(schedule, tail, head, legs[at]))[0]
        length += legs[at]
    for at in range(len(route) - 2, -1, -1):
        tail, latest[at] = route[at], due
        departure = due - duration(schedule, tail, route[at + 1], legs[at])
        due = serve_backwards(schedule.nodes[tail], departure)[0]
    return length
