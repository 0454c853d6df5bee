"""Each checker scores a sound solution as plain Python does, and rejects each way to break it."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from routebench import CVRP, OP, SDVRP, Routes
from routebench.problems import ROUTING
from routebench.problems.generators import Draw
from support import PROBLEMS

every_problem = pytest.mark.parametrize("problem", PROBLEMS)


def length(instance, visits):
    path = [0, *visits, 0] if instance.has_depot else [*visits, visits[0]]
    return sum(math.dist(*instance.coords[0, leg]) for leg in map(list, pairwise(path)))


def real_prizes(instance):
    return getattr(instance, "sealed_prize", instance.prize)[0]


@st.composite
def solved(draw, problem):
    """An instance and a feasible solution. Limits on length and prize are met exactly."""
    n, rng = draw(st.integers(3, 14)), np.random.RandomState(draw(st.integers(0, 2**31)))
    instance = ROUTING[problem].generate(Draw(rng, 1, n, capacity=12))
    order = draw(st.permutations(range(instance.has_depot, instance.nodes)))
    if problem == "tsp":
        return instance, order
    if problem in ("cvrp", "sdvrp"):
        visits, load = [], 0
        for node in order:
            if (load := load + instance.demand[0, node]) > 12:
                visits, load = [*visits, 0], instance.demand[0, node]
            visits.append(node)
        return instance, visits
    visits = order[: draw(st.integers(2, n - 1))]
    if problem == "op":
        return replace(instance, max_length=[length(instance, visits)]), visits
    return replace(instance, min_prize=[real_prizes(instance)[visits].sum()]), visits


def as_routes(instance, visits):
    amounts = None
    if instance.name == "sdvrp":
        amounts = [instance.demand[0].take(visits, mode="clip")]
    return Routes.from_lists([visits], amounts)


def fault(instance, routes):
    verdict = instance.check(routes if isinstance(routes, Routes) else as_routes(instance, routes))
    assert np.isnan(verdict.objective[0]) == bool(verdict.faults)
    return verdict.faults.get(0, "")


@every_problem
@given(data=st.data())
def test_a_sound_solution_gets_its_objective(problem, data):
    instance, visits = data.draw(solved(problem))
    value = length(instance, visits)
    if problem == "op":
        value = instance.prize[0, visits].sum()
    elif problem.endswith("pctsp"):
        value += np.delete(instance.penalty[0], visits).sum()
    assert instance.check(as_routes(instance, visits)).objective[0] == pytest.approx(value, 1e-12)


@every_problem
@given(data=st.data())
def test_a_second_visit_is_rejected(problem, data):
    instance, visits = data.draw(solved(problem))
    node = data.draw(st.sampled_from([node for node in visits if node]))
    visits.insert(data.draw(st.integers(0, len(visits))), node)
    assert f"node {node} " in fault(instance, visits)


@every_problem
@given(data=st.data())
def test_a_node_that_does_not_exist_is_rejected(problem, data):
    instance, visits = data.draw(solved(problem))
    stranger = data.draw(st.sampled_from([-7, -1, instance.nodes, 10**6]))
    visits.insert(data.draw(st.integers(0, len(visits) - 1)), stranger)
    assert "does not exist" in fault(instance, visits)


@pytest.mark.parametrize("problem", ["tsp", "cvrp", "sdvrp"])
@given(data=st.data())
def test_an_omission_is_rejected(problem, data):
    instance, visits = data.draw(solved(problem))
    visits.remove(node := data.draw(st.sampled_from([node for node in visits if node])))
    assert f"node {node} " in fault(instance, visits)


@pytest.mark.parametrize("problem", ["cvrp", "sdvrp"])
@given(data=st.data())
def test_routes_are_held_to_each_limit(problem, data):
    instance, visits = data.draw(solved(problem))
    assume(0 in visits)
    place = data.draw(st.sampled_from([k for k, node in enumerate(visits) if not node]))
    assert "has load" in fault(instance, visits[:place] + visits[place + 1 :])
    assert "is empty" in fault(instance, [*visits[:place], 0, *visits[place:]])
    assert "fleet" in fault(replace(instance, vehicles=[visits.count(0)]), visits)
    assert not fault(replace(instance, vehicles=[visits.count(0) + 1]), visits)
    routes = [[int(n) for n in r.split()] for r in " ".join(map(str, visits)).split(" 0 ")]
    longest = max(length(instance, route) + 0.1 * len(route) for route in routes)
    timed = replace(instance, service_time=[0.1])
    assert not fault(replace(timed, max_length=[longest]), visits)
    assert "has length" in fault(replace(timed, max_length=[longest * 0.9999]), visits)


@given(solved("sdvrp"), st.sampled_from([-1, -0.001, 0.001, 1, math.nan, -20]))
def test_a_wrong_quantity_is_rejected(case, change):
    instance, visits = case
    routes = as_routes(instance, visits)
    routes.quantities[0, 0] += change
    assert fault(instance, routes)


@given(solved("op"))
def test_a_route_above_the_length_limit_is_rejected(case):
    instance, visits = case
    assert not fault(replace(instance, max_length=instance.max_length * (1 - 5e-6)), visits)
    assert "length" in fault(replace(instance, max_length=instance.max_length * (1 - 2e-5)), visits)


@pytest.mark.parametrize("problem", ["pctsp", "spctsp"])
@given(data=st.data())
def test_too_little_prize_is_rejected_unless_everyone_is_visited(problem, data):
    instance, visits = data.draw(solved(problem))
    assert "prize" in fault(replace(instance, min_prize=instance.min_prize * (1 + 2e-5)), visits)
    assert not fault(replace(instance, min_prize=[99]), list(range(1, instance.nodes)))


@pytest.mark.parametrize("problem", ["op", "pctsp", "spctsp"])
@given(data=st.data())
def test_a_second_route_is_rejected(problem, data):
    instance, visits = data.draw(solved(problem))
    visits.insert(data.draw(st.integers(1, len(visits) - 1)), 0)
    assert "only one route" in fault(instance, visits)


LINE = [[[0, 0], [1, 0], [2, 0]]]


def test_whole_loads_are_exact_and_fractions_get_a_tolerance():
    assert not fault(CVRP(coords=LINE, demand=[[0, 10**9, 1]], capacity=[10**9 + 1]), [1, 2])
    assert fault(CVRP(coords=LINE, demand=[[0, 10**9, 2]], capacity=[10**9 + 1]), [1, 2])
    assert not fault(CVRP(coords=LINE, demand=[[0, 0.1, 0.2]], capacity=[0.3]), [1, 2])


def test_split_and_empty_deliveries_are_allowed():
    instance = SDVRP(coords=LINE, demand=[[0, 3, 7]], capacity=[5])
    routes = instance.complete(Routes.from_lists([[1, 2, 0, 1, 2]]))
    assert routes.quantities.tolist() == [[3, 2, 0, 0, 5]]
    assert instance.check(routes).objective[0] == 8


def test_an_empty_route_collects_the_depots_prize():
    instance = OP(coords=LINE, prize=[[4, 1, 1]], max_length=[0.5])
    assert instance.check(Routes.from_lists([[]])).objective[0] == 4


def test_a_fault_stays_in_its_own_row():
    instances = ROUTING["tsp"].generate(Draw(np.random.RandomState(0), 3, 3))
    verdict = instances.check(Routes.from_lists([[0, 1, 2], [0, 1], [2, 1, 0]]))
    assert verdict.faults == {1: "node 2 is never visited"}
    assert np.isnan(verdict.objective).tolist() == [False, True, False]
