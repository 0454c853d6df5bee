import os
import subprocess
import sys

import numpy as np
import pytest

import routebench
from routebench import InstanceSet, Selection
from routebench.solver.spec import parse_specs
from support import ROOT, cli, objectives

TSP = InstanceSet("tsp", 9)


def test_the_function_example_is_nearest_neighbour():
    frame = routebench.run(TSP, f"{ROOT}/examples/function_solver.py:nearest", limit=5).frame()
    assert list(frame["objective"]) == pytest.approx(objectives("nearest-neighbor", TSP.first(5)))


def test_the_torch_example_solves_batches():
    solver = f"{ROOT}/examples/torch_solver.py:ElasticNet:iterations=100"
    frame = routebench.run(TSP, solver, limit=40).frame()
    assert frame["objective"].mean() < objectives("nearest-neighbor", TSP.first(40)).mean()


def test_the_rl4co_example_gives_the_policys_own_rewards():
    """rl4co brings forty packages, so `make test` does not install it."""
    models, envs = pytest.importorskip("rl4co.models"), pytest.importorskip("rl4co.envs")
    import torch
    from tensordict import TensorDict

    policy, env = models.AttentionModelPolicy(env_name="tsp").eval(), envs.TSPEnv()
    torch.save(policy.state_dict(), "policy.pt")
    start = env.reset(TensorDict({"locs": torch.tensor(TSP.first(6).coords).float()}, 6))
    solver = f"{ROOT}/examples/rl4co_solver.py:Policy:state=policy.pt"
    ours = routebench.run(TSP, solver, limit=6, workers=1).frame()["objective"]
    assert list(ours) == pytest.approx((-policy(start, env, phase="test")["reward"]).tolist())


def test_the_api_example_prints_a_table():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/python_api.py"], text=True)
    assert "savings" in printed
    assert "each_alone" in printed


def test_editing_a_solvers_file_or_its_helper_invalidates_its_results(write):
    path = write("mine.py", "import order\ndef solve(instance):\n    return order.of(instance)\n")
    options = "run", "--problem", "tsp", "--n", 9, "--limit", 3, "--solver", f"{path}:solve"
    write("order.py", "def of(instance):\n    return range(instance.nodes)\n")
    cli(*options)
    assert "3 results are in" in cli(*options).stderr
    write("order.py", "def of(instance):\n    return instance.coords[:, 0].argsort()\n")
    assert "already" not in cli(*options).stderr
    path.write_text("def solve(instance):\n    return instance.coords[:, 1].argsort()\n")
    assert "already" not in cli(*options).stderr
    assert (
        routebench.export(only=Selection(history=True))
        .groupby("solver")["objective"]
        .mean()
        .nunique()
        == 3
    )


def test_a_functions_keywords_are_its_parameters(write):
    path = write("mine.py", "def by(instance, axis=0):\n return instance.coords[:, axis].argsort()")
    frame = routebench.run(TSP, f"{path}:by:axis=0/1", limit=1).frame(solutions=True)
    visits = dict(zip(frame["solver"], map(list, frame["visits"]), strict=True))
    points = TSP.first(1).coords[0]
    assert visits["mine.py:by"] == list(points[:, 0].argsort())
    assert visits["mine.py:by:axis=1"] == list(points[:, 1].argsort())


def test_an_installed_entry_point_is_a_solver(write, tmp_path):
    write("theirs.py", "def solve(instance):\n    return range(instance.nodes)\n")
    write("theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    write("theirs-1.dist-info/entry_points.txt", "[routebench.solvers]\nin-order = theirs:solve\n")
    options = "run", "--problem", "tsp", "--n", 9, "--solver", "in-order"
    assert "in-order" in cli(*options, env=os.environ | {"PYTHONPATH": str(tmp_path)}).stdout


def test_a_function_learns_real_prizes_only_by_visiting():
    def until_enough(instance):
        assert not any("sealed" in name for name in vars(instance))
        due = instance.min_prize
        for node in range(1, instance.nodes):
            if due > 0:
                due -= instance.visit(node)

    def with_regrets(instance):
        instance.visit(2)
        return np.arange(1, instance.nodes)

    frame = routebench.run(InstanceSet("spctsp", 9), [until_enough, with_regrets], limit=4).frame()
    statuses = frame.groupby("solver")["status"].agg(set)
    assert statuses.to_dict() == {"until_enough": {"ok"}, "with_regrets": {"error"}}


def test_budgets_and_optional_numbers_arrive_as_numbers(write):
    keywords = "iterations=None, seed=None, time=1, rate: Optional[float] = None, tag=None"
    write("keys.py", f"from typing import Optional\ndef solve(i, {keywords}): pass\n")
    (spec,) = parse_specs("keys.py:solve:iterations=5,seed=2,time=0.5,rate=0.1,tag=7")
    given = {"iterations": 5, "seed": 2, "time": 0.5, "rate": 0.1, "tag": "7"}
    assert spec.solver.parameters() == given
