import tracemalloc
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebench import SDVRP, InputError, InstanceSet, NoSolution
from routebench.datasets.generated import tiny_instances
from routebench.problems import PROBLEMS
from routebench.problems.generators import Draw
from support import answer, bound, expected, objectives, optima, paper_set, require

SEARCHED = "tsp", "cvrp", "sdvrp", "op", "pctsp"


@pytest.mark.parametrize("problem", ["tsp", "cvrp", "op", "pctsp"])
@given(st.integers(0, 2**31), st.integers(2, 7), st.booleans())
def test_tiny_instances_agree_with_brute_force(problem, seed, n, directed):
    rng = np.random.RandomState(seed)
    instance = PROBLEMS[problem].generate(Draw(rng, 1, n, capacity=14))
    if directed:
        matrix = instance.distance_matrix()
        instance = replace(instance, matrix=matrix * rng.uniform(1, 1.5, matrix.shape))
    found = objectives("ruin-recreate:iterations=5000", instance)
    assert found == pytest.approx(optima(instance), abs=1e-9)


def split_optimum(instance):
    """Every way to load three vehicles with whole amounts."""
    lengths, demand = instance.distance_matrix()[0], instance.demand[0, 1:].astype(int)

    def length(load):
        orders = permutations(np.flatnonzero(load) + 1)
        return min(lengths[(0, *order), (*order, 0)].sum() for order in orders)

    amounts = product(*(range(amount + 1) for amount in demand))
    loads = {load: length(load) for load in amounts if sum(load) <= instance.capacity[0]}
    thirds = ((a, b, tuple(demand - a - b)) for a in loads for b in loads)
    return min(loads[a] + loads[b] + loads[c] for a, b, c in thirds if c in loads)


@pytest.mark.parametrize("seed", range(6))
def test_split_deliveries_agree_with_brute_force(seed):
    rng = np.random.RandomState(seed)
    coords = np.vstack([[-2, 0], rng.uniform(size=(4, 2))])
    instance = SDVRP(coords=[coords], demand=[[0, 4, 4, 4, rng.randint(1, 4)]], capacity=[5])
    found = [objectives(f"ruin-recreate:iterations=5000,seed={k}", instance)[0] for k in range(5)]
    assert found == pytest.approx([split_optimum(instance)] * 5)


def test_demands_of_many_vehicle_loads_are_split():
    instance = SDVRP(coords=[[[0, 0], [1, 0], [1, 0]]], demand=[[0, 47, 3]], capacity=[5])
    assert objectives("ruin-recreate:iterations=500", instance)[0] == 20


def test_a_vehicle_more_than_the_fewest_is_used_where_it_pays():
    instances = InstanceSet("cvrp", 20).first(4175)[[1100, 4174]]
    found = answer("ruin-recreate:iterations=8000", instances).routes
    vehicles = [visits.count(0) + 1 for visits in found.to_lists()]
    assert (vehicles > np.ceil(instances.demand.sum(axis=1) / instances.capacity)).all()
    assert (instances.check(found).objective <= objectives("savings", instances)).all()


def test_splitting_pays():
    whole, split = (InstanceSet(problem, 50, seed=2).first(12) for problem in ("cvrp", "sdvrp"))
    search = "ruin-recreate:iterations=20000"
    assert objectives(search, split).mean() < objectives(search, whole).mean()


@pytest.mark.parametrize(
    ("peer", "problem", "iterations", "within"),
    [
        ("concorde", "tsp", 20_000, 1e-3),
        ("compass", "op", 30_000, 2e-3),
        ("hgs", "cvrp", 100_000, 5e-3),
    ],
)
def test_it_is_close_to_the_strong_solvers(peer, problem, iterations, within):
    theirs = expected("strong_solvers").query("solver.str.startswith(@peer) and n == 100")[:8]
    ours = objectives(f"ruin-recreate:iterations={iterations}", paper_set(problem, 100)[:8])
    excess = ours.mean() / theirs["objective"].mean() - 1
    assert (-excess if problem == "op" else excess) < within


@pytest.mark.parametrize("problem", SEARCHED)
def test_the_trace_improves_and_ends_at_the_checked_objective(problem):
    instance = InstanceSet(problem, 500 if problem == "tsp" else 60, seed=2).first(1)
    found = answer("ruin-recreate:iterations=40000", instance)
    seconds, values = np.array(found.trace[0]).T
    assert len(values) > 2
    assert (np.diff(seconds) >= 0).all()
    assert (np.diff(-values if instance.maximise else values) < 0).all()
    assert values[-1] == pytest.approx(instance.check(found.routes).objective[0], rel=1e-9)


def test_seeds_differ():
    instance = InstanceSet("cvrp", 60, seed=2).first(1)
    found = {objectives(f"ruin-recreate:iterations=200,seed={k}", instance)[0] for k in range(3)}
    assert len(found) == 3


@pytest.mark.parametrize("problem", SEARCHED)
def test_large_instances_go_without_a_matrix(problem):
    instance = InstanceSet(problem, 2000, seed=2).first(1)
    short = objectives("ruin-recreate:iterations=64", instance)[0]
    tracemalloc.start()  # It sees the arrays of NumPy and of numba.
    try:
        long = objectives("ruin-recreate:iterations=20000", instance)[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * instance.nodes**2  # Half of a matrix in float32.
    assert long > short if instance.maximise else long < short


def test_an_impossible_packing_is_no_solution():
    instance = replace(
        tiny_instances("cvrp", 3), demand=[[0, 6, 6, 6]], capacity=[10], vehicles=[2]
    )
    with pytest.raises(NoSolution):
        answer("ruin-recreate:iterations=500", instance)


def test_ils_and_ga_come_close_to_the_search():
    for name, problem, within in (("ils", "pctsp", 0.003), ("ga", "op", 0.02)):
        instances = InstanceSet(problem, 20, seed=2).first(40)
        best = objectives("ruin-recreate:iterations=5000", instances).mean()
        assert objectives(name, instances).mean() == pytest.approx(best, rel=within)


@pytest.mark.parametrize("execute", ["all", "half", "first"])
def test_with_no_surprises_reopt_follows_the_optimum(execute):
    instances = tiny_instances("spctsp", 7, count=8)
    instances = replace(instances, sealed_prize=instances.prize)
    assert objectives(f"reopt:execute={execute}", instances) == pytest.approx(optima(instances))


@pytest.mark.parametrize("planner", ["ils", "ortools"])
def test_reopt_plans_with_any_solver(planner):
    require(planner)
    instances = InstanceSet("spctsp", 12, seed=2).first(10)
    ours = objectives(f"reopt:planner={planner},iterations=50", instances)
    assert ours.mean() == pytest.approx(objectives("reopt", instances).mean(), rel=0.03)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("planner=savings", "solver of pctsp"), ("planner=ils,time=1", "takes no time")],
)
def test_a_planner_that_does_not_fit_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        bound(f"reopt:{text}", tiny_instances("spctsp"))
