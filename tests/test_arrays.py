"""The API for a training loop or a notebook."""

import gc
from pathlib import Path

import numpy as np
import pytest

import routebench
from routebench import CVRP, TSP, InputError, InstanceSet, NamedSet
from support import expected, optima, shared

BOX = np.array([[0, 0], [3, 0], [3, 4], [0, 4]])


def test_references_come_as_arrays_with_their_routes():
    data = routebench.load(InstanceSet("tsp", 50), 200)
    concorde = expected("strong_solvers").query("solver == 'concorde' and n == 50")["objective"]
    assert data.objective == pytest.approx(concorde.to_numpy(), rel=1e-6)
    assert routebench.evaluate(data, data.routes).gap_percent == pytest.approx(0, abs=1e-9)
    assert np.isnan(routebench.load(InstanceSet("tsp", 7), 2).objective).all()


def test_a_named_sets_routes_are_those_of_its_references():
    shared("mirror")
    for name in ("fu-tsp200", "lehd-tsp200", "lehd-cvrp200"):
        data = routebench.load(NamedSet(name), 3)
        assert routebench.evaluate(data, data.routes).objective == pytest.approx(data.objective)
    assert [each.objective[0] for each in routebench.load_each(NamedSet("cvrplib-f"))] == [
        724,
        237,
        1162,
    ]


def test_evaluate_takes_tensors_and_padded_rows():
    import torch

    coords = torch.tensor(np.stack([BOX] * 3), dtype=torch.float32, requires_grad=True)
    found = routebench.evaluate(coords, torch.tensor([[0, 1, 2, 3], [0, 2, 1, 3], [0, 1, 1, 3]]))
    assert found.objective == pytest.approx([14, 18, np.nan], nan_ok=True)
    assert (list(found.feasible), found.faults) == (
        [True, True, False],
        {2: "node 1 is visited 2 times"},
    )
    deliveries = CVRP(coords=coords, demand=[[0, 1, 1, 1]] * 3, capacity=[2] * 3)
    for routes in (
        np.array([[1, 2, 0, 3, 0, 0], [1, 0, 2, 0, 3, -1], [1, 2, 3, 0, 0, 0]]),
        [[[1, 2], [3]], [1, 0, 2, 0, 3], [1, 2, 3]],
    ):
        assert routebench.evaluate(deliveries, routes).objective == pytest.approx(
            [20, 24, np.nan], nan_ok=True
        )
    with pytest.raises(InputError, match="2 solutions for 3 instances"):
        routebench.evaluate(coords, np.zeros((2, 4)))


def test_labels_are_optimal_on_tiny_instances():
    instances = InstanceSet("cvrp", 6, seed=3).first(4)
    labelled = routebench.label(instances, "ruin-recreate:iterations=2000")
    assert routebench.evaluate(instances, labelled.routes).objective == pytest.approx(
        optima(instances)
    )


def test_solve_run_and_import_need_no_file():
    assert routebench.solve(TSP(coords=BOX), "farthest-insertion").objective == 14
    finished = routebench.run(TSP(coords=[BOX]), {"<b>": "nearest-neighbor"}, results=None)
    assert "&lt;b&gt;" in finished.table()._repr_html_()
    imported = routebench.import_routes(
        np.array([[0, 2, 1, 3]]), TSP(coords=[BOX]), "a", results=None
    )
    assert list(imported.frame()["objective"]) == [18]
    folder = imported.store.folder
    del imported
    gc.collect()
    assert not folder.exists() and not list(Path().iterdir())


@pytest.mark.parametrize(("problem", "count"), [("cvrp", 10_001), ("ovrp", 1001)])
def test_routes_are_imported_beyond_the_end_of_a_test_set(problem, count):
    chosen = InstanceSet(problem, 2)
    imported = routebench.import_routes([[1, 0, 2]] * count, chosen, "a", results=None)
    assert list(imported.frame()["status"]) == ["ok"] * count
    assert len(routebench.load(chosen).instances) == count - 1


def test_a_solver_may_use_a_process_pool_and_name_its_group(write):
    write(
        "my.py",
        "from concurrent.futures import ProcessPoolExecutor\n"
        "def same(node):\n    return node\n"
        "def solve(instance):\n    with ProcessPoolExecutor(1) as pool:\n"
        "        return list(pool.map(same, range(instance.n)))\n"
        "solve.group = 'construction'\n",
    )
    frame = routebench.run(TSP(coords=[BOX]), "my.py:solve", workers=1).table().frame()
    assert frame[["objective", "group"]].to_numpy().tolist() == [[14, "construction"]]
