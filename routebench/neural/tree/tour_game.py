"""TSP as a game: from node 0, to one of the nearest unvisited nodes at a time.

The return is a minimum spanning tree's length divided by the tour's, so that instances compare.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.randomness import below
from routebench.problems import TSP, Routes

_NEAREST = 8


class Game(NamedTuple):
    length: int
    width: int
    slots_each: int
    legs: Floats  # By instance, in units of its spanning tree's length.
    # By slot: the nodes in the order of their visits, then the unvisited ones.
    tours: Ints
    visited: Ints
    travelled: Floats
    # The last spanning tree: each place's parent, its distance to it, and a list of places.
    parents: Ints
    links: Floats
    outside: Ints


def new_game(instances: TSP, slots_each: int) -> Game:
    count, n = len(instances) * slots_each, instances.n
    tours = np.tile(np.arange(n, dtype=np.int32), (count, 1))
    states = tours, np.ones(count, np.int32), np.zeros(count)
    tree = np.empty(n, np.int32), np.empty(n), np.empty(n, np.int32)
    game = Game(n - 1, _NEAREST, slots_each, instances.distance_matrix(), *states, *tree)
    _normalise(game)
    return game


def solutions(game: Game, slots: slice) -> Routes:
    return Routes(game.tours[slots])


@helper
def copy_state(game: Game, source: int, target: int) -> None:
    for at in range(game.length + 1):
        game.tours[target, at] = game.tours[source, at]
    game.visited[target], game.travelled[target] = game.visited[source], game.travelled[source]


@helper
def play(game: Game, slot: int, move: int) -> None:
    """A move is a place among the unvisited nodes."""
    tour, here = game.tours[slot], game.visited[slot]
    game.travelled[slot] += _leg(game, slot, here - 1, move)
    tour[here], tour[move], game.visited[slot] = tour[move], tour[here], here + 1


@subroutine
def upper_bound(game: Game, slot: int) -> float:
    """What is left of a tour is a path through the unvisited nodes, and so a spanning tree."""
    return float(1 / max(game.travelled[slot] + _mst_bound(game, slot), 1))


@subroutine
def list_moves(game: Game, slot: int, moves: Ints) -> int:
    here, count = game.visited[slot] - 1, 0
    for place in range(here + 1, game.length + 1):
        at, leg = count, _leg(game, slot, here, place)
        while at and leg < _leg(game, slot, here, moves[at - 1]):
            if at < len(moves):
                moves[at] = moves[at - 1]
            at -= 1
        if at < len(moves):
            moves[at], count = place, min(count + 1, len(moves))
    return count


@helper
def random_move(game: Game, slot: int, rng: Words) -> int:
    """The nearest of a few draws. Without that bias a rollout says next to nothing."""
    count = list_moves(game, slot, game.outside[:_NEAREST])
    return int(game.outside[min(below(rng, count), below(rng, count), below(rng, count))])


@subroutine
def describe(game: Game, slot: int, moves: Ints, rows: Singles) -> None:
    here, n = game.visited[slot] - 1, game.length + 1
    bound, unit = game.travelled[slot] + _mst_bound(game, slot), n / 3
    for k in range(len(moves)):
        place, row = moves[k], rows[k]
        leg, (near, second, far, mean) = _leg(game, slot, here, place), _spread(game, slot, place)
        row[0], row[1] = unit * leg, unit * (leg - _leg(game, slot, here, moves[0]))
        row[2], row[3], row[4], row[5] = unit * near, unit * second, 3 * far, 5 * mean
        row[6] = 4 * _leg(game, slot, place, 0)
        row[7] = 4 * (_leg(game, slot, place, 0) - _leg(game, slot, here, 0))
        row[8], row[9] = 1 / (1 + k), unit * game.links[place]
        row[10], row[11] = game.parents[place] == 0, game.parents[here] == place
        degree = depth = 0
        for other in range(here + 1, n):
            degree += game.parents[other] == place
        while place:
            place, depth = game.parents[place], depth + 1
        row[12], row[13], row[14] = degree == 0, degree / 2, 2 * depth / (n - here)
        row[15], row[16], row[17] = here / n, 1 / (n - here), min(5 * (bound - 1), 3)
        row[18], row[19] = 5 * (game.travelled[slot] - here / n), 4 * _leg(game, slot, here, 0)
        row[20] = unit * _detour(game, slot, moves[k])
    for k in range(len(moves)):  # Last, since it overwrites the tree.
        rest = _leg(game, slot, here, moves[k]) + _tree_without(game, slot, moves[k])
        rows[k, 21] = unit * (game.travelled[slot] + rest - bound)


@helper
def _leg(game: Game, slot: int, a: int, b: int) -> float:
    """Between two places of a slot's tour."""
    return float(game.legs[slot // game.slots_each, game.tours[slot, a], game.tours[slot, b]])


@helper
def _spread(game: Game, slot: int, place: int) -> tuple[float, float, float, float]:
    """The least, second least, greatest and mean distance to where a tour could go from there."""
    near = far = total = _leg(game, slot, place, 0)
    second, here = np.inf, game.visited[slot] - 1
    for other in range(here + 1, game.length + 1):
        if other != place:
            leg = _leg(game, slot, place, other)
            near, second = min(near, leg), min(second, max(near, leg))
            far, total = max(far, leg), total + leg
    return near, min(second, far), far, total / (game.length - here)


@helper
def _detour(game: Game, slot: int, place: int) -> float:
    """What it would cost to pick a node up later, between two others that are near each other."""
    least = 2 * _leg(game, slot, place, game.parents[place])
    for other in range(game.visited[slot], game.length + 1):
        parent = game.parents[other]
        if other != place and parent != place:
            around = _leg(game, slot, other, place) + _leg(game, slot, place, parent)
            least = min(least, around - game.links[other])
    return least


@helper
def _tree_without(game: Game, slot: int, place: int) -> float:
    tour, here = game.tours[slot], game.visited[slot]
    tour[here], tour[place], game.visited[slot] = tour[place], tour[here], here + 1
    length = _mst_bound(game, slot)
    tour[here], tour[place], game.visited[slot] = tour[place], tour[here], here
    return length


@subroutine
def _mst_bound(game: Game, slot: int) -> float:
    """Prim's tree over the start and the unvisited nodes, and the shortest leg that leads to it."""
    here, newest = game.visited[slot] - 1, 0
    count, entry = game.length - here, np.inf
    for k in range(count):
        game.outside[k], game.links[here + 1 + k] = here + 1 + k, np.inf
        leg = _leg(game, slot, here, here + 1 + k)
        if leg < entry:
            entry, game.parents[here] = leg, here + 1 + k
    total = entry if count else _leg(game, slot, here, 0)
    while count:
        best = 0
        for k in range(count):
            place = game.outside[k]
            leg = _leg(game, slot, newest, place)
            if leg < game.links[place]:
                game.links[place], game.parents[place] = leg, newest
            if game.links[place] < game.links[game.outside[best]]:
                best = k
        newest, count = game.outside[best], count - 1
        game.outside[best], total = game.outside[count], total + game.links[newest]
    return total


@kernel
def _normalise(game: Game) -> None:
    for row in range(len(game.legs)):
        game.legs[row] /= _mst_bound(game, row * game.slots_each) or 1.0
