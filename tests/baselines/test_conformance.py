"""Every registered solver, on every routing problem that it claims, against the known pitfalls."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from routebench import CVRP, OP, TSP, InstanceSet, NoSolution, Skip, Trait
from routebench.datasets.generated import tiny_instances
from routebench.kernels import randomness
from routebench.problems import ROUTING, Metric
from routebench.solver.registry import find_solver, solver_names
from support import answer, bound, objectives, optima, require

SETTINGS = {
    "am-beam": "width=8",
    "am-sampling": "samples=32",
    "hgs": "iterations=100",
    "ils": "iterations=1000",
    "lkh": "iterations=100",
    "ortools": "iterations=60",
    "pyvrp": "iterations=300",
    "reopt": "iterations=200",
    "ruin-recreate": "iterations=2000",
}
# On a handful of nodes, anything but the optimum from these is a fault of scale or of reading.
OPTIMISERS = {"concorde", "gurobi", "lkh", "hgs", "pyvrp", "ruin-recreate", "ils"}
HINDSIGHT = {("am-sampling", "spctsp"), ("am-beam", "spctsp"), ("am-multistart", "spctsp")}
PAIRS = [
    (name, problem)
    for name in solver_names()
    for problem in find_solver(name).problems
    if problem in ROUTING and (name, problem) not in HINDSIGHT
]


def on(*problems):
    chosen = [pair for pair in PAIRS if not problems or pair[1] in problems]
    return pytest.mark.parametrize(("name", "problem"), chosen)


def spec_of(name, tight=False):
    """Where limits are tight HGS gets its usual budget, as it raises its penalties slowly."""
    usual = name not in SETTINGS or (tight and name == "hgs")
    text = name if usual else f"{name}:{SETTINGS[name]}"
    require(text)
    return text


def hold(name, instances, tight=False):
    """The answers are feasible, never beat the optimum, and reach it where they should."""
    answered = answer(spec_of(name, tight), instances)
    verdict = instances.check(answered.routes)
    assert not verdict.faults
    if instances.name in ("sdvrp", "spctsp"):
        return
    best = optima(instances)
    excess = (best - verdict.objective) if instances.maximise else (verdict.objective - best)
    assert (excess >= -1e-9 * best).all()
    optimises = name in (("gurobi", "ruin-recreate") if tight else OPTIMISERS)
    claimed = np.array(answered.optimal or [False] * len(best)) | optimises
    assert (excess <= 2e-5 * best)[claimed].all()


def in_units(instances, length, amount):
    factors = dict.fromkeys(("coords", "max_length", "penalty"), length)
    return replace(
        instances, **{k: v * factors.get(k, amount) for k, v in instances.arrays().items()}
    )


@on()
def test_answers_are_feasible_repeatable_and_leave_no_trace(name, problem):
    instances = InstanceSet(problem, 12, seed=3).first(4)
    before = instances.digests()
    together = objectives(spec_of(name), instances)
    assert objectives(spec_of(name), instances[[2]]) == together[2]
    assert np.array_equal(instances.digests(), before)
    assert not any(Path().iterdir())


@on()
@pytest.mark.parametrize("n", range(1, 10))
def test_tiny_instances(name, problem, n):
    hold(name, tiny_instances(problem, n, count=2 if n < 7 else 1))


@on()
@pytest.mark.parametrize("shape", ["one point", "duplicates", "a line"])
def test_degenerate_points(name, problem, shape):
    instance = tiny_instances(problem, 6)
    coords = instance.coords.copy()
    if shape == "a line":
        coords[..., 1] = 0.5
    else:
        coords[0] = coords[0, np.arange(instance.nodes) % (3 if shape == "duplicates" else 1)]
    hold(name, replace(instance, coords=coords))


@on()
@pytest.mark.parametrize(
    ("length", "amount"), [(1e-7, 1), (1e12, 1), (1, 1e-7), (1, 1e13), (37.7, 0.013)]
)
def test_any_magnitude(name, problem, length, amount):
    hold(name, in_units(tiny_instances(problem, 7), length, amount))


@on()
def test_points_far_from_the_origin(name, problem):
    instance = tiny_instances(problem, 7)
    hold(name, replace(instance, coords=instance.coords + np.array([5e6, -3e5])))


@on("tsp")
def test_small_distances_do_not_round_to_zero(name, problem):
    square = TSP(coords=[[[0, 0], [0.3, 0.3], [0.3, 0], [0, 0.3]]])
    if name in OPTIMISERS | {"ortools"}:
        assert objectives(spec_of(name), square)[0] == pytest.approx(1.2)
    hold(name, square)


@on("cvrp", "sdvrp")
@pytest.mark.parametrize(
    ("demand", "capacity"),
    [
        ([5, 5, 5, 5, 5, 5], 5),
        ([1, 2, 3, 4, 5, 6], 21),
        ([6, 6, 6, 6, 6, 6], 10),
        ([0.1, 0.2, 0.3, 0.1, 0.2, 0.3], 0.6),
        ([0, 0, 3, 0, 4, 0], 5),
        ([0, 0, 0, 0, 0, 0], 5),
    ],
)
def test_routes_filled_exactly_and_odd_demands(name, problem, demand, capacity):
    hold(name, replace(tiny_instances(problem, 6), demand=[[0, *demand]], capacity=[capacity]))


@on("cvrp", "sdvrp")
def test_demands_finer_than_a_solvers_integers(name, problem):
    """Where demands must be rounded up, an exact fit may be missed, but no route is overloaded."""
    demand = [[0, 10**9, 1, 10**9 - 1, 2, 5, 7]]
    instance = replace(tiny_instances(problem, 6), demand=demand, capacity=[10**9])
    hold(name, instance, tight=True)


@on("op")
@pytest.mark.parametrize("limit", [0, 1e-3, 0.5, 0.9, 1e6])
def test_no_one_or_everyone_within_reach(name, problem, limit):
    hold(name, replace(tiny_instances(problem, 8), max_length=[limit]))


@on("pctsp", "spctsp")
@pytest.mark.parametrize(("least", "penalty"), [(0, 0), (1e-3, 0), (0, 1), (99, 1), (1, 1e6)])
def test_no_one_or_everyone_worth_a_visit(name, problem, least, penalty):
    instance = tiny_instances(problem, 6)
    hold(name, replace(instance, min_prize=[least], penalty=instance.penalty * penalty))


def with_trait(instance, trait):
    matrix = instance.distance_matrix()
    if trait == Trait.NO_COORDINATES:
        return replace(instance, coords=None, matrix=matrix)
    if trait == Trait.ASYMMETRIC:
        return replace(
            instance, matrix=matrix * np.random.RandomState(1).uniform(1, 2, matrix.shape)
        )
    if trait == Trait.LENGTH_LIMIT:
        return replace(instance, max_length=[2.2 * matrix[0, 0].max() + 0.1], service_time=[0.1])
    return replace(instance, vehicles=np.ceil(instance.demand.sum(axis=1) / instance.capacity))


@on()
@pytest.mark.parametrize("trait", sorted(set(Trait) - {Trait.BALANCE}))
def test_each_constraint_is_honoured_or_refused_by_name(name, problem, trait):
    limits = trait in (Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT)
    instance = with_trait(
        tiny_instances(problem, 7), Trait.ASYMMETRIC if limits and "vrp" not in problem else trait
    )
    try:
        hold(name, instance)
    except Skip as skip:
        assert any(trait in str(skip) for trait in instance.traits())
        assert instance.traits() - find_solver(name).handles or "lkhpy" in str(skip)


@on("tsp", "cvrp", "op")
@pytest.mark.parametrize("metric", sorted(set(Metric) - {Metric.EXACT, Metric.MATRIX}))
def test_each_metric_is_the_one_optimised(name, problem, metric, monkeypatch):
    """Optimisers find its optimum. The others answer as if its distances were given as a matrix."""
    count, n = (1, 8) if name in OPTIMISERS else (6, 12)
    instances = replace(in_units(tiny_instances(problem, n, count=count), 40, 1), metric=metric)
    matrix = instances.distance_matrix()
    if isinstance(instances, OP):
        instances = replace(instances, max_length=3 * matrix[:, 0].max(axis=1))
    twins = replace(instances, coords=instances.plane(), matrix=matrix)
    # Random numbers follow from the coordinates or the matrix, and must be the same for both.
    monkeypatch.setattr(randomness, "_absorb", lambda words, _: np.ones((len(words), 1), "u8"))
    due = optima(twins) if name in OPTIMISERS else objectives(spec_of(name), twins)
    assert objectives(spec_of(name), instances) == pytest.approx(due, rel=2e-5)


def processor_seconds():
    """With those of finished children. Unlike the wall clock, they hold on a busy machine."""
    return sum(os.times()[:4])


@pytest.mark.parametrize(
    ("name", "problem"), [pair for pair in PAIRS if hasattr(find_solver(pair[0]), "time")]
)
def test_time_is_that_of_the_whole_solve(name, problem):
    """The instances are large enough that preparing takes a good part of it."""
    require(name)
    sizes = {"gurobi": 200 if problem == "tsp" else 50, "reopt": 100}
    sizes["lkh"] = 2000 if problem == "tsp" else 1000
    instance = tiny_instances(problem, sizes.get(name, 600))
    spec = bound(f"{name}:time=0.4", instance)
    with suppress(NoSolution):
        spec.warm_up(instance)
    started = processor_seconds()
    with suppress(NoSolution):  # On a busy machine there may be no time for a first solution.
        assert not instance.check(spec.solve(instance).routes).faults
    assert processor_seconds() - started < 0.4 * 1.25


@on("spctsp")
def test_unvisited_real_prizes_change_no_route(name, problem):
    instances = InstanceSet(problem, 20, seed=3).first(8)
    routes = answer(spec_of(name), instances).routes.to_lists()
    prizes = np.random.RandomState(0).uniform(0, 5, instances.prize.shape)
    for row, route in enumerate(routes):
        prizes[row, [0, *route]] = instances.sealed_prize[row, [0, *route]]
    assert (prizes != instances.sealed_prize).any()
    assert (
        answer(spec_of(name), replace(instances, sealed_prize=prizes)).routes.to_lists() == routes
    )


@pytest.mark.parametrize("text", [*(name for name, _ in sorted(HINDSIGHT)), "reopt:polish=2opt"])
def test_hindsight_is_refused_where_prizes_are_hidden(text):
    with pytest.raises(Skip, match="hindsight"):
        bound(text, tiny_instances("spctsp"))


@on("cvrp")
def test_a_tight_packing_still_gets_an_answer(name, problem):
    coords = tiny_instances(problem, 24).coords
    instance = CVRP(coords=coords, demand=[[0, *[51, 52, 53] * 8]], capacity=[100])
    each_alone = 2 * instance.distance_matrix()[0, 0].sum()
    assert objectives(spec_of(name, tight=True), instance)[0] == pytest.approx(each_alone)
