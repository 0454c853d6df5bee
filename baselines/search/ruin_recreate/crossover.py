"""Edge assembly crossover (EAX; Nagata and Kobayashi 1997), for any number of routes.

Every stop has two ports, and a solution pairs all ports off: a leg joins two, and a stop that is
not in use joins its own. Two such pairings differ in disjoint cycles, any of which can be taken
over whole. That may leave subtours without a depot, which are then merged into their neighbours.
Port 2s is the way into stop s, and 2s + 1 the way out; on symmetric distances they are alike.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Ints, Records, wide
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.randomness import shuffle, uniform

from ...schedule import duration, may_follow, serve
from .data import ProblemData, distance
from .solution import Solution, clear, copy_all, insert, load_violation, remove, route_cost
from .timetable import Timetable

_MOST_CYCLES = 48
_SPLICE_NEIGHBORS = 10
_UNSET = -1


class Assembly(NamedTuple):
    """Arrays over ports, but for `subtours`, which says of each stop what it is on."""

    ours: Ints
    theirs: Ints
    trial: Ints
    fallback: Ints
    names: Ints  # Our port for each of theirs.
    order: Ints
    spare: Ints
    subtours: Ints


@allocating
def new_assembly(stops: int) -> Assembly:
    rows = np.zeros((8, 2 * stops), np.int32)
    return Assembly(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7])


@subroutine
def crossover(
    data: ProblemData,
    solution: Solution,
    timetable: Timetable | None,
    donor: Records,
    work: Assembly,
    temperature: float,
) -> None:
    """Take over cycles from `donor` as annealing would; if it would take none, the best one."""
    ours, theirs, trial = work.ours, work.theirs, work.trial
    _pair_ports(solution.stops, ours)
    _pair_ports(donor, trial)
    _name_ports(data, solution, work)
    count = 0
    for port in range(len(ours)):
        theirs[work.names[port]] = work.names[trial[port]]
    for port in range(len(ours)):
        work.order[count], work.spare[port] = port, ours[port]
        count += ours[port] != theirs[port]
    shuffle(solution.rng, work.order, count)
    cost, least, tried = _cost(data, solution, timetable, ours), np.inf, 0
    for port in work.order[:count]:
        if work.spare[port] == _UNSET or not _try_cycle(work, port):
            continue
        is_whole = _merge_subtours(data, solution, work)
        new = _cost(data, solution, timetable, trial) if is_whole else np.inf
        if new < cost - temperature * np.log(1 - uniform(solution.rng)):
            cost, least = new, -np.inf
            copy_all(trial, ours)
        elif new < least:
            least = new
            copy_all(trial, work.fallback)
        if (tried := tried + 1) == _MOST_CYCLES:
            break
    _rebuild(data, solution, work.fallback if np.isfinite(least) else ours)


@helper
def _pair_ports(stops: Records, mates: Ints) -> None:
    for slot in range(len(stops)):
        following = stops[slot].next if stops[slot].route else slot
        mates[2 * slot + 1], mates[2 * following] = 2 * following, 2 * slot + 1


@helper
def _name_ports(data: ProblemData, solution: Solution, work: Assembly) -> None:
    """Match their ports with ours so that the legs that both have are no difference."""
    ours, theirs, names, depots = work.ours, work.trial, work.names, 2 * solution.depots
    for port in range(0, depots, 2):
        a, b = min(ours[port], depots) >> 1, min(ours[port + 1], depots) >> 1
        c, d = min(theirs[port], depots) >> 1, min(theirs[port + 1], depots) >> 1
        straight, turned = (a == c) + (b == d), (a == d) + (b == c)
        turn = not data.directed and turned + uniform(solution.rng) - 0.5 > straight
        names[port], names[port + 1] = port + turn, port + 1 - turn
    taken, waiting = work.theirs, work.order
    taken[depots:] = _UNSET
    for port in range(depots, len(ours)):
        mate = ours[names[theirs[port]]] if theirs[port] < depots else _UNSET
        names[port] = mate if mate >= depots else _UNSET
        taken[max(mate, 0)] = 1
        waiting[port - depots] = port
    shuffle(solution.rng, waiting, len(ours) - depots)
    # Depots are all alike, so their other ports go together in any way: empty routes last.
    ports = waiting[: len(ours) - depots]
    for side in range(1 + data.directed):
        _line_up(theirs, names, ports, int(data.directed), side, work.spare)
        count = _line_up(ours, taken, ports, int(data.directed), side, work.fallback)
        for place in range(count):
            names[work.spare[place]] = work.fallback[place]


@subroutine
def _line_up(mates: Ints, marks: Ints, ports: Ints, sides: int, side: int, line: Ints) -> int:
    """List the depots' ports that are not marked, of one side if `sides` is 1."""
    count = 0
    for port in ports:
        line[count] = port
        count += marks[port] == _UNSET and port & sides == side and mates[port] != port ^ 1
    for port in range(len(mates) - len(ports), len(mates)):
        line[count] = port
        count += port & sides == side and mates[port] == port ^ 1
    return count


@helper
def _try_cycle(work: Assembly, start: int) -> bool:
    """Make the trial ours with one cycle of theirs, unless a splice has broken into that."""
    original, intact, port = work.spare, True, start
    copy_all(work.ours, work.trial)
    while original[port] != _UNSET:
        mate = original[port]
        intact &= work.ours[port] == mate
        original[port] = original[mate] = _UNSET
        port = work.theirs[mate]
        work.trial[mate], work.trial[port] = port, mate
    return bool(intact)


@helper
def _leg(data: ProblemData, solution: Solution, port: int, mate: int) -> float:
    a, b = solution.stops[port >> 1].node, solution.stops[mate >> 1].node
    return distance(data, a, b) if port & 1 else distance(data, b, a)


@helper
def _mark(mates: Ints, subtours: Ints, start: int, label: int) -> None:
    port = start
    while subtours[port >> 1] != label:
        subtours[port >> 1], port = label, mates[port ^ 1]


@subroutine
def _merge_subtours(data: ProblemData, solution: Solution, work: Assembly) -> bool:
    """Join each subtour to another. Return whether all had one nearby."""
    mates, subtours, stops = work.trial, work.subtours, len(solution.stops)
    subtours[:stops] = _UNSET
    for slot in range(solution.depots, stops):
        _mark(mates, subtours, 2 * slot, 0)
    for slot in range(1, solution.depots):
        while subtours[slot] and mates[2 * slot] != 2 * slot + 1:
            _mark(mates, subtours, 2 * slot, slot)
            port, other = _cheapest_splice(data, solution, mates, subtours, slot)
            if port == _UNSET:
                return False
            _mark(mates, subtours, 2 * slot, 0 if subtours[other >> 1] == 0 else _UNSET)
            a, b = mates[port], mates[other]
            mates[port], mates[other], mates[a], mates[b] = other, port, b, a
    return True


@helper
def _cheapest_splice(
    data: ProblemData, solution: Solution, mates: Ints, subtours: Ints, subtour: int
) -> tuple[int, int]:
    """A port on the subtour and one off it, to be joined to each other, as their mates are."""
    least, best, entry = np.inf, (_UNSET, _UNSET), 2 * subtour
    while True:
        near = data.neighbors[solution.stops[entry >> 1].node]
        for rank in range(1, len(near)):
            slot = np.int64(near[rank] if near[rank] else solution.depots)
            in_use = mates[2 * slot] != 2 * slot + 1 or slot == solution.depots
            if subtours[slot] != subtour and in_use:
                for sides in range(4):
                    port, other = entry ^ (sides & 1), int(2 * slot + (sides >> 1))
                    a, b = mates[port], mates[other]
                    new = _leg(data, solution, port, other) + _leg(data, solution, a, b)
                    change = new - _leg(data, solution, port, a) - _leg(data, solution, other, b)
                    if change < least and not (data.directed and port & 1 == other & 1):
                        least, best = change, (port, other)
            if rank >= _SPLICE_NEIGHBORS and least < np.inf:
                break
        entry = mates[entry ^ 1]
        if entry >> 1 == subtour:
            return best


@subroutine
def _cost(data: ProblemData, solution: Solution, timetable: Timetable | None, mates: Ints) -> float:
    """The penalised cost, up to a constant. Split deliveries keep their present quantities."""
    cost, depots = 0.0, 2 * solution.depots
    for start in range(depots, len(mates)):
        length, load, skip, size, port = 0.0, 0.0, 0.0, 0, start
        while True:
            mate = mates[port]
            length += _leg(data, solution, port, mate)
            if mate >= depots:
                break
            stop = solution.stops[mate >> 1]
            load += stop.load if data.visits > 1 else data.amount[stop.node]
            skip, size, port = skip + data.skip[stop.node], size + 1, mate ^ 1
        if start < mate:  # Each route is met from both of its ends.
            cost += route_cost(data, solution.scores[0], length, load, size) - skip
        if timetable is not None and start & 1 and size:
            cost += _violation_cost(data, solution, timetable, mates, start)
    return cost


@helper
def _violation_cost(
    data: ProblemData, solution: Solution, timetable: Timetable, mates: Ints, port: int
) -> float:
    """Of the time warp and the pickups on the route that leaves a depot by this port."""
    schedule, score = timetable.schedule, solution.scores[0]
    tail, time, warp, picked = 0, 0.0, 0.0, 0.0
    while True:
        head = wide(solution.stops[mates[port] >> 1].node)
        travel = duration(schedule, tail, head, distance(data, tail, head))
        time, late = serve(schedule.nodes[head], time + travel)
        warp += late + (0.0 if may_follow(schedule, tail, head) else timetable.disorder)
        tail, port, picked = head, mates[port] ^ 1, picked + schedule.nodes[head].pickup
        if not head:
            return float(
                score.length_penalty * warp + score.load_penalty * load_violation(data, picked)
            )


@subroutine
def _rebuild(data: ProblemData, solution: Solution, mates: Ints) -> None:
    """A customer whose visits no longer fit together is left out, to be placed again."""
    stops, nodes, depots = solution.stops, len(data.amount), 2 * solution.depots
    clear(data, solution)
    route = solution.depots
    for start in range(depots, len(mates)):
        port = start
        while mates[port] < depots:
            port = mates[port] ^ 1
        if port == start or (not start & 1 if data.directed else mates[port] < start):
            continue
        port = start
        while mates[port] < depots:
            slot, port = mates[port] >> 1, mates[port] ^ 1
            node = slot % nodes
            if data.visits == 1:
                insert(data, solution, slot, stops[route].previous, data.amount[node])
            elif _same_visits(data, solution.kept, mates, node):
                insert(data, solution, slot, stops[route].previous, solution.kept[slot].load)
        route += stops[route].size > 0
    for node in range(1, nodes):
        if _twice_on_a_route(data, stops, node):
            remove(data, solution, node)


@helper
def _same_visits(data: ProblemData, stops: Records, mates: Ints, node: int) -> bool:
    same = True
    for slot in range(node, data.visits * len(data.amount), len(data.amount)):
        same &= (stops[slot].route == 0) == (mates[2 * slot] == 2 * slot + 1)
    return same


@helper
def _twice_on_a_route(data: ProblemData, stops: Records, node: int) -> bool:
    nodes, twice = len(data.amount), False
    for slot in range(node + nodes, data.visits * nodes, nodes):
        for earlier in range(node, slot if stops[slot].route else 0, nodes):
            twice |= stops[earlier].route == stops[slot].route
    return twice
