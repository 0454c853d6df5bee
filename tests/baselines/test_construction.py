from dataclasses import replace

import numpy as np
import pytest

from routebench import CVRP, TSP, InstanceSet, Routes
from routebench.baselines.search.polish import two_opt_routes
from routebench.datasets.generated import tiny_instances
from support import SIZES, answer, expected, objectives, optima, paper_set

IN_THE_PAPER = {
    "nearest-neighbor": "Nearest Neighbor",
    "nearest-insertion": "Nearest Insertion",
    "random-insertion": "Random Insertion",
    "farthest-insertion": "Farthest Insertion",
}


def printed(problem, method, n):
    table = expected("paper_table").set_index(["problem", "method", "n"])
    return table.loc[(problem, method, n), "objective"]


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("name", IN_THE_PAPER)
def test_tours_are_those_of_the_authors_code(name, n):
    found, theirs = (
        objectives(name, paper_set("tsp", n)),
        expected("construction")[f"{name}_tsp{n}"],
    )
    assert found[: len(theirs)] == pytest.approx(theirs, abs=1e-5)
    assert round(found.mean(), 2) == printed("TSP", IN_THE_PAPER[name], n)


@pytest.mark.parametrize("n", SIZES)
def test_tsiligirides_gives_the_papers_means(n):
    instances = paper_set("op", n)
    greedy = objectives("tsiligirides", instances)
    assert round(greedy.mean(), 2) == printed("OP", "Tsili (greedy)", n)
    gain = objectives("tsiligirides:samples=1280", instances[:300]) - greedy[:300]
    theirs = printed("OP", "Tsili (sampling)", n) - greedy.mean()
    assert gain.mean() == pytest.approx(theirs, abs=4 * gain.std() / 300**0.5)


def plain_savings(instance):
    lengths, demand = instance.distance_matrix()[0], instance.demand[0]
    routes = {node: [node] for node in range(1, instance.nodes)}
    pairs = [(a, b) for a in routes for b in routes if a < b]
    for a, b in sorted(pairs, key=lambda p: lengths[p] - lengths[0, p[0]] - lengths[0, p[1]]):
        one, other = routes[a], routes[b]
        ends = a in (one[0], one[-1]) and b in (other[0], other[-1])
        if one is not other and ends and demand[one + other].sum() <= instance.capacity[0]:
            joined = one[:: 1 if one[-1] == a else -1] + other[:: 1 if other[0] == b else -1]
            routes |= dict.fromkeys(joined, joined)
    return sum(lengths[(0, *r), (*r, 0)].sum() for r in set(map(tuple, routes.values())))


def test_savings_is_the_textbook_heuristic():
    instances = InstanceSet("cvrp", 30, seed=2).first(20)
    theirs = [plain_savings(instances[[row]]) for row in range(20)]
    assert objectives("savings", instances) == pytest.approx(theirs)


def test_sweep_fills_vehicles_by_angle():
    angles = np.radians([-170, 10, -80, 100, -100, 80])
    coords = np.vstack([[0, 0], np.c_[np.cos(angles), np.sin(angles)]])
    instance = CVRP(coords=[coords], demand=[[0, 1, 1, 1, 1, 1, 1]], capacity=[3])
    visits = answer("sweep", instance).routes.to_lists()[0]
    assert (set(visits[:3]), visits[3], set(visits[4:])) == ({1, 3, 5}, 0, {2, 4, 6})


@pytest.mark.parametrize("name", ["savings", "sweep"])
def test_best_of_many_includes_the_plain_heuristic(name):
    instances = InstanceSet("cvrp", 50, seed=2).first(30)
    plain, best = objectives(name, instances), objectives(f"{name}:samples=30", instances)
    assert (best <= plain + 1e-9).all()
    assert best.mean() < plain.mean()


def test_christofides_keeps_its_guarantee():
    instances = tiny_instances("tsp", 8, count=20)
    ratios = objectives("christofides", instances) / optima(instances)
    assert ratios.max() <= 1.5
    assert ratios.mean() < 1.08


@pytest.mark.parametrize("directed", [False, True])
def test_polish_leaves_no_reversal_that_helps(directed):
    instance = tiny_instances("tsp", 15)
    if directed:
        instance = replace(instance, matrix=np.random.RandomState(0).uniform(size=(1, 15, 15)))
    routes = two_opt_routes(instance, Routes.from_lists([range(15)]))
    tour = routes.to_lists()[0]
    others = [tour[:a] + tour[a:b][::-1] + tour[b:] for a in range(1, 15) for b in range(a, 16)]
    lengths = instance[[0] * len(others)].check(Routes.from_lists(others)).objective
    assert lengths.min() == pytest.approx(instance.check(routes).objective[0])


def test_polish_moves_quantities_with_their_visits_and_hides_no_fault():
    instances = tiny_instances("sdvrp", 10, count=2)
    whole = replace(instances, capacity=[99, 99])
    visits = [[*range(1, 11), 3], [1, 2, 77]]
    rough = whole.complete(Routes.from_lists(visits))
    polished = two_opt_routes(whole, rough)
    assert whole.check(polished).objective[0] < whole.check(rough).objective[0]
    assert polished.to_lists()[1] == visits[1]


def test_a_seed_makes_insertion_random_on_a_sorted_file():
    coords = InstanceSet("tsp", 400, seed=2).first(1).coords
    ordered = TSP(coords=coords[:, coords[0, :, 0].argsort()])
    listed, *drawn = (
        objectives(f"random-insertion{s}", ordered)[0] for s in ("", ":seed=1", ":seed=2")
    )
    assert drawn[0] != drawn[1]
    assert max(drawn) < 0.97 * listed
