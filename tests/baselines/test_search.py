import tracemalloc
from dataclasses import replace
from itertools import permutations, product
from multiprocessing.connection import wait

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import routebench
from routebench import SDVRP, TSP, InputError, InstanceSet, NoSolution, Skip
from routebench.datasets.generated import tiny_instances
from routebench.formats.instances import read_instances
from routebench.formats.loaded import ReadOptions
from routebench.problems import PROBLEMS
from routebench.problems.generators import Draw
from routebench.running import supervision
from routebench.running.task import Stage
from support import ROOT, answer, bound, expected, objectives, optima, paper_set, require, shared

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


@pytest.mark.parametrize(("name", "best"), [("missing-arcs.vrp", 5421), ("op-forbidden.csv", 1)])
def test_markers_for_missing_arcs_do_not_upset_it(name, best):
    instance = read_instances(ROOT / "tests/cases/search" / name, ReadOptions()).instances
    assert objectives("ruin-recreate:iterations=20000", instance)[0] == best


@pytest.mark.parametrize("problem", ["tsp", "cvrp"])
def test_one_far_outlier_costs_only_the_way_there(problem):
    near = InstanceSet(problem, 60, seed=2).first(1)
    coords = near.coords.copy()
    coords[0, -1] = 1e7
    search, reach = "ruin-recreate:iterations=30000", np.hypot(1e7 - 1, 1e7 - 1)
    # The way there and back starts somewhere in the unit square.
    assert (
        objectives(search, replace(near, coords=coords)) - 2 * reach < objectives(search, near) + 2
    )


@pytest.mark.parametrize("name", ["pr1002.tsp", "fl417.tsp", "rbg323.atsp", "ftv170.atsp"])
def test_tours_come_close_to_tsplibs_optima(name):
    path = shared(f"mirror/rhgrant10/tsplib95/archives/problems/{name.split('.')[1]}/{name}")
    optimum = expected("tsplib_optima").set_index("name")["optimum"][path.stem]
    found = objectives(
        "ruin-recreate:iterations=200000", read_instances(path, ReadOptions()).instances
    )
    assert optimum <= found[0] < optimum * 1.003


@given(st.integers(0, 2**31), st.integers(4, 60), st.booleans(), st.integers(1, 3000))
def test_any_tour_is_whole_and_its_trace_ends_at_its_length(seed, n, directed, iterations):
    rng = np.random.RandomState(seed)
    instance = (
        TSP(matrix=rng.randint(9, size=(1, n, n)))
        if directed
        else TSP(coords=rng.randint(5, size=(1, n, 2)))
    )
    found = answer(f"ruin-recreate:iterations={iterations}", instance)
    assert instance.check(found.routes).objective[0] == pytest.approx(found.trace[0][-1][1])


@pytest.mark.parametrize("capacity", [9, 40, 700, 10**6])
@pytest.mark.parametrize("problem", ["cvrp", "sdvrp"])
def test_with_routes_of_any_length_it_beats_the_constructions(problem, capacity):
    whole, own = (
        InstanceSet(p, 600, seed=2, capacity=capacity).first(1) for p in ("cvrp", problem)
    )
    best = min(objectives(name, whole)[0] for name in ("savings", "sweep"))
    assert objectives("ruin-recreate:iterations=60000", own)[0] < best


def test_savings_stays_good_where_it_takes_near_pairs_only(monkeypatch):
    instance = InstanceSet("cvrp", 3000, seed=2, capacity=1500).first(1)
    sparse = objectives("savings", instance)
    monkeypatch.setattr("routebench.baselines.construction.savings.MOST_FOR_ALL_PAIRS", 5000)
    assert sparse != objectives("savings", instance) > 0.99 * sparse


def test_demands_of_a_billion_loads_are_refused():
    instance = SDVRP(coords=[[[0, 0], [1, 1]]], demand=[[0, 1e9]], capacity=[1])
    with pytest.raises(Skip, match="limited to 1,000,000 vehicle loads"):
        bound("ruin-recreate", instance)


def test_a_time_limit_or_ctrl_c_gives_the_best_so_far(monkeypatch):
    instance, endless = InstanceSet("tsp", 300, seed=2).first(1), "ruin-recreate:time=1000"
    worst = objectives("farthest-insertion", instance)[0]
    assert routebench.solve(instance, endless, timeout=0.3).objective < worst
    assert routebench.solve(instance, timeout=0.3).solver == "ruin-recreate:time=0.27"

    def interrupt_the_solve(channels, seconds):
        if not wait(channels, 1) and worker_is_solving and not interrupts:
            interrupts.append(True)
            raise KeyboardInterrupt

    interrupts, worker_is_solving, enter = [], [], supervision.Worker._enter
    monkeypatch.setattr(supervision, "wait", interrupt_the_solve)
    monkeypatch.setattr(
        supervision.Worker,
        "_enter",
        lambda self, stage: (
            enter(self, stage),
            worker_is_solving.extend([1] * (stage is Stage.SOLVING)),
        ),
    )
    assert routebench.solve(instance, endless).objective < worst
    assert interrupts


@pytest.mark.parametrize("solver", ["pyvrp:iterations=200", "ortools"])
def test_outside_solvers_record_their_incumbents(solver):
    require(solver)
    instance = InstanceSet("cvrp", 30, seed=2).first(1)
    found = answer(solver, instance)
    values = [value for _, value in found.trace[0]]
    assert len(values) > 1 and values == sorted(values, reverse=True)
    assert values[-1] == pytest.approx(instance.check(found.routes).objective[0], rel=2e-3)
