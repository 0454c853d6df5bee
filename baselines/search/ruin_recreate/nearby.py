"""The routes that an insertion considers. With many customers, only those that pass nearby."""

from routebench.common.arrays import wide_unsigned
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.randomness import below

from .data import ProblemData
from .params import SearchParams
from .solution import Nodes, Solution


@helper
def nearby_count(data: ProblemData, solution: Solution) -> int:
    """How many of `solution.nearby` count. The last route is considered besides."""
    score = solution.scores[0]
    return int(score.nearby if data.is_large else score.routes_end - 1 - solution.depots)


@helper
def add_nearby(solution: Solution, route: int) -> None:
    score, index = solution.scores[0], wide_unsigned(max(route - solution.depots + 1, 0))
    solution.nearby[wide_unsigned(score.nearby)] = route
    score.nearby += (solution.stamps[index] != solution.stamps[-1]) & (route != 0)
    solution.stamps[index] = solution.stamps[-1]


@subroutine
def gather_nearby(
    data: ProblemData, solution: Solution, params: SearchParams, absent: Nodes, reach: int
) -> None:
    """The routes of these customers and their first `reach` neighbours, and a few others.

    Those are an empty one, and some that have room: any route may pick a customer up on its way.
    """
    score, stops = solution.scores[0], solution.stops
    score.nearby = 0
    solution.stamps[-1] += 1
    least = data.max_load
    for node in absent:
        least = min(least, data.amount[node])
        add_nearby(solution, solution.kept[node].route)
        for rank in range(1, min(reach, data.neighbors.shape[1])):
            add_nearby(solution, stops[data.neighbors[node, rank]].route)
    routes = score.routes_end - solution.depots
    start = below(solution.rng, routes)
    for step in range(min(int(params.strangers), routes)):
        route = solution.depots + start + step - (routes if start + step >= routes else 0)
        if stops[route].load + least <= data.max_load:
            add_nearby(solution, route)
