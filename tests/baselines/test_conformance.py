"""Every registered solver, on every routing problem that it claims, against the known pitfalls."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from standins import standin

from routebench import CVRP, OP, TSP, InstanceSet, NoSolution, Skip, Trait
from routebench.baselines.external.adapter import find_program
from routebench.datasets.generated import tiny_instances
from routebench.kernels import randomness
from routebench.problems import ROUTING, VARIANTS, Metric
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
STANDINS = {"pomo": "symmetries=2", "lehd": "iterations=3", "bq": "width=2,nearest=6"}
# On a handful of nodes, anything but the optimum from these is a fault of scale or of reading.
OPTIMISERS = {"concorde", "gurobi", "lkh", "hgs", "pyvrp", "ruin-recreate", "ils"}
HINDSIGHT = {("am-sampling", "spctsp"), ("am-beam", "spctsp"), ("am-multistart", "spctsp")}
NEED_AN_EXECUTABLE = set() if find_program("ROUTEBENCH_LKH", "LKH") else {("lkh", "vrpl")}
PAIRS = [
    (name, problem)
    for name in solver_names()
    for problem in find_solver(name).problems
    if problem in ROUTING and (name, problem) not in HINDSIGHT | NEED_AN_EXECUTABLE
]


def with_fullest_variants(pairs):
    """Of a solver's variants, the first open and closed ones that have the most constraints."""
    fullest = {}
    for name, problem in sorted(pairs, key=lambda pair: -len(pair[1])):
        fullest.setdefault((name, problem[0] if problem in VARIANTS else problem), (name, problem))
    return [pair for pair in pairs if pair in fullest.values()]


def on(*problems):
    usual = with_fullest_variants(PAIRS)
    chosen = [pair for pair in PAIRS if pair[1] in problems] if problems else usual
    return pytest.mark.parametrize(("name", "problem"), chosen)


def spec_of(name, problem, tight=False):
    """Where limits are tight HGS gets its usual budget, as it raises its penalties slowly."""
    if name in STANDINS:
        return f"{name}:weights={standin(name, problem)},{STANDINS[name]}"
    usual = name not in SETTINGS or (tight and name == "hgs")
    text = name if usual else f"{name}:{SETTINGS[name]}"
    require(text)
    return text


def hold(name, instances, tight=False):
    """The answers are feasible, never beat the optimum, and reach it where they should."""
    answered = answer(spec_of(name, instances.name, tight or instances.name == "vrpl"), instances)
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


def within_reach(instance):
    """A variant's limit and windows, widened until each stop can be served alone."""
    if instance.name not in VARIANTS:
        return instance
    out, home = instance.distance_matrix()[:, 0], instance.distance_matrix()[..., 0]
    if instance.max_length is not None:
        least = 1.01 * (out + home).max(axis=1)
        instance = replace(instance, max_length=np.maximum(instance.max_length, least))
    if instance.time_windows is not None:
        nodes = np.arange(instance.nodes)
        out, home = instance.duration(0, nodes), instance.duration(nodes, 0)
        windows = instance.time_windows.copy()
        windows[..., 1] = np.maximum(windows[..., 1], 1.01 * out)
        windows[:, 0, 1] = (windows[..., 1] + instance.services() + home)[:, 1:].max(axis=1)
        instance = replace(instance, time_windows=windows)
    return instance


def in_units(instances, length, amount):
    factors = dict.fromkeys(("coords", "max_length", "penalty"), length)
    factors |= {"time_windows": length, "service_duration": length, "open_routes": 1}
    return replace(
        instances, **{k: v * factors.get(k, amount) for k, v in instances.arrays().items()}
    )


@on(*ROUTING)
def test_answers_are_feasible_repeatable_and_leave_no_trace(name, problem):
    instances = InstanceSet(problem, 12, seed=3).first(4)
    before = instances.digests()
    together = objectives(spec_of(name, problem), instances)
    assert objectives(spec_of(name, problem), instances[[2]]) == together[2]
    assert np.array_equal(instances.digests(), before)
    assert not any(Path().iterdir())


@on()
@pytest.mark.parametrize("n", range(1, 10))
def test_tiny_instances(name, problem, n):
    hold(name, tiny_instances(problem, n, count=2 if n < 7 else 1))


@on(*VARIANTS)
def test_every_variant_against_brute_force(name, problem):
    hold(name, InstanceSet(problem, 7, seed=5, capacity=18).first(3))


@on()
@pytest.mark.parametrize("shape", ["one point", "duplicates", "a line"])
def test_degenerate_points(name, problem, shape):
    instance = tiny_instances(problem, 6)
    coords = instance.coords.copy()
    if shape == "a line":
        coords[..., 1] = 0.5
    else:
        coords[0] = coords[0, np.arange(instance.nodes) % (3 if shape == "duplicates" else 1)]
    hold(name, within_reach(replace(instance, coords=coords)))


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
        assert objectives(spec_of(name, problem), square)[0] == pytest.approx(1.2)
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
    """None if the problem cannot have it."""
    matrix = instance.distance_matrix()
    uneven = matrix * np.random.RandomState(1).uniform(1, 2, matrix.shape)
    given = instance.arrays()
    match trait:
        case Trait.NO_COORDINATES:
            return replace(instance, coords=None, matrix=matrix)
        case Trait.ASYMMETRIC:
            return within_reach(replace(instance, matrix=uneven))
        case Trait.LENGTH_LIMIT if instance.name in ("cvrp", "sdvrp"):
            return replace(
                instance, max_length=[2.2 * matrix[0, 0].max() + 0.1], service_time=[0.1]
            )
        case Trait.FLEET_LIMIT if instance.name in ("cvrp", "sdvrp"):
            return replace(
                instance, vehicles=np.ceil(instance.demand.sum(axis=1) / instance.capacity)
            )
        case Trait.FLEET_LIMIT if instance.name in VARIANTS:
            fleets = (replace(instance, vehicles=[size]) for size in range(1, instance.nodes))
            return next(fleet for fleet in fleets if optima(fleet) < np.inf)
        case Trait.TRAVEL_TIMES if "time_windows" in given:
            return within_reach(replace(instance, duration_matrix=uneven))
        case Trait.LINEHAUL_REQUIRED if "backhaul" in given:
            always = {"time_windows": None, "service_duration": None, "max_length": None}
            return replace(instance, linehaul_required=[1], **always)
    return None


@pytest.mark.parametrize(
    ("name", "problem", "trait"),
    [
        (name, problem, trait)
        for name, problem in with_fullest_variants(PAIRS)
        for trait in sorted(Trait)
        if with_trait(tiny_instances(problem, 7), trait) is not None
    ],
)
def test_each_constraint_is_honoured_or_refused_by_name(name, problem, trait):
    instance = with_trait(tiny_instances(problem, 7), trait)
    try:
        hold(name, instance)
    except Skip as skip:
        assert any(trait in str(skip) for trait in instance.traits())
        assert instance.traits() - find_solver(name)().honoured(instance) or "lkhpy" in str(skip)
    except NoSolution:
        assert trait == Trait.FLEET_LIMIT  # Constructions cannot aim at a number of routes.
        assert name == "insertion" or name.startswith("am-")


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
    due = optima(twins) if name in OPTIMISERS else objectives(spec_of(name, problem), twins)
    assert objectives(spec_of(name, problem), instances) == pytest.approx(due, rel=2e-5)


def processor_seconds():
    """With those of finished children. Unlike the wall clock, they hold on a busy machine."""
    return sum(os.times()[:4])


@pytest.mark.parametrize(
    ("name", "problem"),
    [pair for pair in with_fullest_variants(PAIRS) if hasattr(find_solver(pair[0]), "time")],
)
def test_time_is_that_of_the_whole_solve(name, problem):
    """The instances are large enough that preparing takes a good part of it."""
    require(name)
    sizes = {"gurobi": 200 if problem == "tsp" else 50, "reopt": 100}
    sizes["lkh"] = 2000 if problem == "tsp" else 1000
    if problem in VARIANTS:  # They take a matrix for each constraint.
        sizes = {"gurobi": 22, "lkh": 200, "ortools": 300}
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
    routes = answer(spec_of(name, problem), instances).routes.to_lists()
    prizes = np.random.RandomState(0).uniform(0, 5, instances.prize.shape)
    for row, route in enumerate(routes):
        prizes[row, [0, *route]] = instances.sealed_prize[row, [0, *route]]
    assert (prizes != instances.sealed_prize).any()
    assert (
        answer(spec_of(name, problem), replace(instances, sealed_prize=prizes)).routes.to_lists()
        == routes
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
    assert objectives(spec_of(name, problem, tight=True), instance)[0] == pytest.approx(each_alone)
