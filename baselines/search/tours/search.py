"""The whole search: a first tour, and then populations or chained Lin-Kernighan."""

import numpy as np

from routebench.common.arrays import Ints, Words
from routebench.kernels.compiling import allocating, helper, kernel, subroutine
from routebench.kernels.randomness import shuffle
from routebench.problems import Instances

from ..budget import Budget, progress, record_incumbent
from .eax import count_edges, cross, new_child, new_population
from .graph import Graph, graph_of, tour_length
from .lin_kernighan import Chain, descend, kick, new_chain
from .starts import nearest_neighbor, patched_assignment
from .tour import Tour, enqueue, new_tour, undo

# What a member costs until its population has converged, in first tours.
_MEMBER_COST = 2.4
_FEWEST_MEMBERS, _MOST_MEMBERS, _MOST_PLACES = 5, 300, 20_000_000
_IDLE_GENERATIONS = 8
# Over this last share of the budget the worst members go, so that the others can converge.
_SHRINKING_SHARE = 0.3
_MOST_ASSIGNED = 3000
_SECONDS_TO_ASSIGN_A_PAIR = 3e-7


def search_tour(instance: Instances, is_sorted: bool, budget: Budget, rng: Words) -> Ints:
    graph, nodes = graph_of(instance, is_sorted, budget.seconds), instance.nodes
    start = np.zeros(0, np.int32)
    if graph.directed and nodes**2 < min(
        _MOST_ASSIGNED**2, budget.seconds / _SECONDS_TO_ASSIGN_A_PAIR
    ):
        start = patched_assignment(graph.space.data)
    return _search(graph, start, budget, rng)


@kernel
def _search(graph: Graph, start: Ints, budget: Budget, rng: Words) -> Ints:
    nodes = len(graph.near)
    tour, chain, room = new_tour(nodes), new_chain(), np.zeros((max(nodes, 4), 2), np.int32)
    before, best = progress(budget), np.zeros(nodes, np.int32)
    least = _new_member(graph, tour, chain, start[:0], room, best, budget, rng)
    share = (progress(budget) - before) * _MEMBER_COST
    if len(start):
        length = _new_member(graph, tour, chain, start, room, start, budget, rng)
        best, least = (start, length) if length < least else (best, least)
    if nodes < 4:
        return best
    while progress(budget) < 1:
        before = progress(budget)
        members = int(min((1 - before) / share, _MOST_MEMBERS, _MOST_PLACES / nodes, 3 * nodes))
        if members < _FEWEST_MEMBERS:
            break
        least = _evolve(graph, tour, chain, room, best, least, members, budget, rng)
        share = (progress(budget) - before) / members
    _load(tour, best)
    cuts = room.reshape(-1)
    while progress(budget) < 1:
        tour.state[0].reversals = 0
        change = kick(graph, tour, rng, cuts) - descend(graph, tour, chain, budget, True)
        if change > 0:
            undo(tour)
        elif change < 0:
            least += change
            record_incumbent(budget, least)
    _store(tour, best)
    return best


@helper
def _load(tour: Tour, order: Ints) -> None:
    tour.state[0].direction = 1
    for place in range(len(order)):
        tour.order[place], tour.position[order[place]] = order[place], place


@helper
def _store(tour: Tour, order: Ints) -> None:
    for place in range(len(order)):
        order[place] = tour.order[place if tour.state[0].direction > 0 else len(order) - 1 - place]


@subroutine
def _new_member(
    graph: Graph,
    tour: Tour,
    chain: Chain,
    start: Ints,
    room: Ints,
    order: Ints,
    budget: Budget,
    rng: Words,
) -> float:
    """Write a local optimum into `order`, from `start` if that is not empty. Return its length."""
    if not len(start):
        nearest_neighbor(graph, order, room, rng)
    _load(tour, start if len(start) else order)
    for node in range(len(order)):
        enqueue(tour, node)
    descend(graph, tour, chain, budget, False)
    _store(tour, order)
    length = tour_length(graph, order)
    record_incumbent(budget, length)
    return length


@allocating
def _evolve(
    graph: Graph,
    tour: Tour,
    chain: Chain,
    room: Ints,
    best: Ints,
    least: float,
    members: int,
    budget: Budget,
    rng: Words,
) -> float:
    """Run a population until it has converged. Update `best`, and return its length."""
    population, child = new_population(members, len(best)), new_child(len(best))
    began, alive, count = progress(budget), np.arange(members), 0
    while count < members and progress(budget) < 1:
        order = population.orders[count]
        population.lengths[count] = _new_member(
            graph, tour, chain, best[:0], room, order, budget, rng
        )
        for place in range(len(order)):
            population.positions[count, order[place]] = place
        count_edges(graph, population, count, 1)
        count += 1
    idle, champion = 0, 0
    while count > 1 and idle < _IDLE_GENERATIONS and progress(budget) < 1:
        moment = progress(budget)
        while count > max(members * (1 - moment) / (1 - began) / _SHRINKING_SHARE, 3):
            worst = 0
            for k in range(count):
                worst = (
                    k if population.lengths[alive[k]] > population.lengths[alive[worst]] else worst
                )
            count_edges(graph, population, alive[worst], -1)
            count -= 1
            alive[worst] = alive[count]
        shuffle(rng, alive, count)
        idle += 1
        for k in range(count):
            if cross(graph, population, child, alive[k], alive[(k + 1) % count], budget, rng):
                idle = 0
                record_incumbent(budget, population.lengths[alive[k]])
    for member in alive[:count]:
        if population.lengths[member] < least:
            least, champion = population.lengths[member], member + 1
    for place in range(len(best) if champion else 0):
        best[place] = population.orders[champion - 1, place]
    return least
