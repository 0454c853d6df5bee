"""The search's settings, tuned on generated instances of seeds other than the test sets'."""

from typing import NamedTuple

from routebench.problems import VARIANTS

# A route with more stops than this is searched by neighbour lists, and may lose several strings.
LONG_ROUTE = 30
# With more nodes than this, the search starts from a construction and looks at nearby routes only.
LARGE = 150


class SearchParams(NamedTuple):
    """Temperatures are multiples of a typical leg. Epochs are iterations for each customer."""

    # Ruin: about how many customers go, in how long strings, and how often a string has a hole.
    removed: float = 8.0
    longest_string: float = 6.0
    split_rate: float = 0.35
    # Recreate: how often the best place is passed over, and a delivery may be shared.
    blink_rate: float = 0.005
    share_rate: float = 0.3
    near: float = 8.0  # On a long route, the neighbours beside which insertion is tried.
    near_on_any: float = 16.0  # The same, for all long routes together.
    # On a large instance: the neighbours whose routes count as nearby, and the other routes tried.
    reach: float = 3.0
    strangers: float = 4.0
    # 2-opt and 2-opt* before a ruin: how often, with how many neighbours, and at what cost in legs
    # and excess in customers.
    tail_rate: float = 0.0
    tail_neighbors: float = 10.0
    tail_slack: float = 1.0
    tail_excess: float = 2.0
    # In how many of n attempts the first customer gets a route of its own.
    openings: float = 2.0
    # How many legs too costly an attempt may be, and still get 2-opt.
    two_opt_margin: float = 3.0
    # The start temperatures of initial members and of children, and the end temperature.
    hot: float = 1.0
    warm: float = 0.3
    cold: float = 0.12
    # With fewer iterations for each customer, the start temperature falls by this power of them.
    budget_for_heat: float = 40.0
    heat_growth: float = 1.0
    # On a large instance, the temperature follows the customers' spacing by this power, and falls
    # to zero over this last share of a run.
    locality: float = 0.3
    quench: float = 0.2
    feasible_share: float = 0.5
    # The population: its cost, the temperature of crossover, and the share of legs by which two
    # members must differ at first.
    first_epoch: float = 20.0
    epoch: float = 3.0
    growth: float = 3.0  # Epochs are longer by this power of n / 100.
    initial_share: float = 0.4
    crossover_temperature: float = 0.2
    diversity: float = 0.2
    # How often a child is ruined where crossover has changed it.
    focus: float = 0.5
    # With optional customers: the unserved ones tried, and how readily one is taken at a loss.
    candidates: float = 8.0
    optimism: float = 1.0
    length_weight: float = 0.7  # OP: the weight of length in the cost.


_ONE_ROUTE = SearchParams(near=3, hot=0.7, warm=0.1, cold=0.1, focus=0.55, growth=0)
_OP = _ONE_ROUTE._replace(removed=7, warm=0.17, cold=0.17, feasible_share=0.3, optimism=0.5)
_PCTSP = _ONE_ROUTE._replace(removed=6, longest_string=9, candidates=4.5, optimism=0.25)
_ORDERED = SearchParams(
    hot=2,
    warm=0.55,
    cold=0.22,
    crossover_temperature=0.45,
    first_epoch=9,
    tail_rate=0.2,
    tail_slack=2,
)
_MANY_ROUTES = {"cold": 0.15, "budget_for_heat": 600.0, "heat_growth": 0.4, "tail_rate": 0.15}
_MANY_ORDERED_ROUTES = {"budget_for_heat": 600.0, "heat_growth": 0.4, "hot": 8.0, "cold": 0.27}
_MANY_ORDERED_ROUTES |= {"near_on_any": 64.0, "feasible_share": 0.65}
PARAMS = {
    "cvrp": SearchParams(),
    "sdvrp": SearchParams(),
    "ovrp": _ORDERED._replace(hot=1.6, warm=0.5, cold=0.2, longest_string=8, feasible_share=0.6),
    "vrptw": _ORDERED._replace(removed=9, first_epoch=6, epoch=1.8, feasible_share=0.8),
    "op": _OP._replace(first_epoch=3.7, epoch=1.2),
    "pctsp": _PCTSP._replace(first_epoch=1.5, epoch=0.3),
}
# One type for all, or each would be compiled anew.
PARAMS = {problem: SearchParams(*map(float, params)) for problem, params in PARAMS.items()}


def params_for(problem: str, n: int, route_size: float) -> SearchParams:
    problem = "cvrp" if problem == "vrpl" else problem
    params = PARAMS.get(problem) or PARAMS["vrptw" if problem.endswith("tw") else "ovrp"]
    if problem == "sdvrp":  # With few customers, few splits pay at once.
        params = params._replace(blink_rate=max(params.blink_rate, 2 / max(n, 4) ** 2))
    if problem in ("cvrp", "sdvrp") and n >= LARGE:
        # The longer the routes, the more has to melt before they can change their shape.
        hot = 2.4 * max(route_size / 20, 1) ** 0.5
        params = params._replace(hot=hot, **_MANY_ROUTES)
    elif problem in VARIANTS and n >= LARGE:
        params = params._replace(**_MANY_ORDERED_ROUTES)
    return params
