"""The real outside solvers against published values. Stand-ins serve only for what none ships."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import routebench
from routebench import InstanceSet, Skip
from routebench.baselines.external import adapter
from routebench.datasets.generated import tiny_instances
from support import (
    SIZES,
    answer,
    bound,
    cli,
    expected,
    objectives,
    optima,
    paper_set,
    require,
    shared,
)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("name", ["concorde", "gurobi"])
def test_exact_solvers_prove_the_known_optima(name, n):
    require(name)
    theirs = expected("strong_solvers").query("solver == 'concorde' and n == @n")["objective"][:12]
    instances = paper_set("tsp", n)[: len(theirs)]
    found = answer(name, instances)
    assert instances.check(found.routes).objective == pytest.approx(theirs.to_numpy(), abs=1e-5)
    assert all(found.optimal)


@pytest.mark.parametrize("warm", ["true", "false"])
@pytest.mark.parametrize(
    ("problem", "changes"),
    [
        ("op", {}),
        ("op", {"max_length": 0.4}),
        ("pctsp", {}),
        ("pctsp", {"min_prize": 0.01}),
        ("pctsp", {"min_prize": 0.0}),
        ("cvrp", {"capacity": 10}),
    ],
)
def test_gurobi_agrees_with_brute_force(problem, changes, warm):
    require("gurobi")
    instances = tiny_instances(problem, 6, count=12)
    instances = replace(instances, **{key: np.full(12, value) for key, value in changes.items()})
    if "min_prize" in changes:
        instances = replace(instances, penalty=instances.penalty / 4)
    found = answer(f"gurobi:warm_start={warm}", instances)
    assert instances.check(found.routes).objective == pytest.approx(optima(instances), abs=1e-7)
    assert all(found.optimal)
    if "max_length" in changes or changes.get("min_prize") == 0:
        assert 0 in found.routes.lengths()
    if "max_length" in changes or changes.get("min_prize") == 0.01:
        assert 1 in found.routes.lengths()


def test_gurobi_out_of_time_stores_its_bound_and_claims_no_proof():
    require("gurobi")
    row = routebench.run(InstanceSet("cvrp", 40), "gurobi:time=0.3", limit=1).frame().iloc[0]
    assert row["status"] == "ok"
    assert 0.5 * row["objective"] < row["bound"] < row["objective"]


def test_a_model_beyond_the_licence_is_skipped(monkeypatch):
    require("gurobi")
    monkeypatch.setattr("routebench.baselines.external.gurobi.solver.most_variables", lambda: 2000)
    with pytest.raises(Skip, match=r"5,151 variables.*allows 2,000"):
        bound("gurobi", tiny_instances("op", 100))


def test_concorde_claims_no_proof_where_rounding_could_hide_a_better_tour():
    require("concorde")
    assert answer("concorde", tiny_instances("tsp", 12)).optimal == [True]
    matrix = tiny_instances("tsp", 12).distance_matrix()
    coarse = routebench.TSP(matrix=matrix + 1e9 * (matrix > 0.8))
    found = answer("concorde", coarse)
    best = objectives("ruin-recreate:iterations=3000", coarse)[0]
    assert coarse.check(found.routes).objective[0] == pytest.approx(best, rel=2e-5)
    assert found.bound[0] <= best


def test_hgs_reaches_its_published_values():
    require("hgs")
    theirs = expected("strong_solvers").query("solver == 'hgs-4s'")["objective"][:3]
    ours = objectives("hgs:iterations=500", paper_set("cvrp", 100)[:3])
    assert ours.mean() == pytest.approx(theirs.mean(), rel=3e-3)


def test_lkh_alternates_between_problems_in_one_process():
    require("lkh")
    tours, routes = paper_set("tsp", 50)[:2], paper_set("cvrp", 20)[:1]
    first = objectives("lkh", tours)
    assert objectives("lkh:iterations=200", routes)[0] < objectives("savings", routes)[0] + 1e-9
    assert (objectives("lkh", tours) == first).all()


@pytest.mark.parametrize("name", ["ortools", "hgs", "pyvrp", "lkh"])
def test_a_time_budget_is_used(name):
    require(name)
    row = routebench.run(InstanceSet("cvrp", 50), f"{name}:time=0.3", limit=1).frame().iloc[0]
    assert row["status"] == "ok"
    assert row["seconds"] > 0.25


def test_lkh_keeps_its_time_on_the_instance_where_preparing_took_most():
    require("lkh")
    path = next(shared("mirror").rglob("pr2392.tsp"))
    solution = routebench.solve(path, "lkh:time=1")
    assert solution.seconds < 2  # It took 6 s, and the margin is for a busy machine.
    assert solution.objective < 1.02 * 378032


def test_lkh_keeps_its_time_where_the_fewest_vehicles_do_not_suffice():
    require("lkh")
    coords = tiny_instances("cvrp", 24).coords
    instance = routebench.CVRP(coords=coords, demand=[[0, *[51, 52, 53] * 8]], capacity=[100])
    started = sum(os.times()[:4])
    assert objectives("lkh:time=0.9", instance) == pytest.approx(
        2 * instance.distance_matrix()[0, 0].sum()
    )
    assert sum(os.times()[:4]) - started < 1.1


def test_guided_search_leaves_the_local_optimum_of_an_orienteering_route():
    instances = InstanceSet("op", 20, seed=2).first(8)
    guided, best = (
        objectives(s, instances).mean()
        for s in ("ortools:iterations=1000", "ruin-recreate:iterations=5000")
    )
    assert guided > 0.95 * best


@pytest.fixture
def stand_in(write, monkeypatch):
    def install(variable, body):
        program = write("program", f"#!{sys.executable}\nimport re, sys\n{body}")
        program.chmod(0o700)
        monkeypatch.setenv(variable, str(program))

    return install


LKH = """
settings = open(sys.argv[1]).read()
open({log!r}, "w").write(settings)
problem = open(re.search(r"PROBLEM_FILE = (.*)", settings)[1]).read()
n = int(re.search(r"DIMENSION *: (.*)", problem)[1])
tour = [1, 2, 3, n + 1, *range(4, n + 1)] if "CVRP" in problem else range(1, n + 1)
lines = ["NAME : t", "TYPE : TOUR", f"DIMENSION : {{len(tour)}}", "TOUR_SECTION", *tour, -1, "EOF"]
open(re.search(r"TOUR_FILE = (.*)", settings)[1], "w").write("\\n".join(map(str, [*lines, ""])))
"""


@pytest.mark.parametrize(
    ("problem", "visits"), [("tsp", [0, 1, 2, 3, 4]), ("cvrp", [1, 2, 0, 3, 4, 5])]
)
def test_the_users_own_lkh_is_preferred(stand_in, problem, visits, tmp_path):
    require("lkh")
    stand_in("ROUTEBENCH_LKH", LKH.format(log=str(tmp_path / "seen")))
    instance = tiny_instances(problem, 5)
    assert answer("lkh:iterations=10000", instance).routes.to_lists() == [visits]
    assert bound("lkh", instance).version().startswith("executable")
    settings = set(Path("seen").read_text().splitlines())
    assert {"MAX_TRIALS = 10000", "RUNS = 1", "SEED = 1234"} <= settings
    assert ("SPECIAL" in settings) == (problem == "cvrp")


def test_compass_gets_whole_numbers_and_its_answer_is_read(stand_in):
    stand_in(
        "ROUTEBENCH_COMPASS",
        """
scores = open(sys.argv[-3]).read().split("NODE_SCORE_SECTION")[1].split("DEPOT")[0]
assert "." not in scores and sys.argv[1:3] == ["--op", "--op-ea4op"]
open(sys.argv[-1], "w").write("NAME : x\\nNODE_SEQUENCE_SECTION\\n4\\n1\\n7\\n-1\\nEOF")
""",
    )
    assert answer("compass", tiny_instances("op", 30)).routes.to_lists() == [[6, 3]]


@pytest.mark.parametrize(
    ("name", "problem"), [("concorde", "tsp"), ("lkh", "tsp"), ("compass", "op")]
)
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("print('edge too long'); sys.exit(255)", "error", "edge too long"),
        ("import os; os.kill(os.getpid(), 11)", "error", "exit status -11"),
        ("import time; time.sleep(600)", "timeout", "stopped after 1 s"),
    ],
)
def test_a_program_that_fails_costs_its_instance(stand_in, name, problem, body, status, cause):
    # The warm-up instance is smaller, and is left to fail at once.
    guard = "import glob, os\nif sum(map(os.path.getsize, glob.glob('*'))) < 900: sys.exit(1)\n"
    stand_in(f"ROUTEBENCH_{name.upper()}", guard + body)
    row = routebench.run(InstanceSet(problem, 100), name, limit=1, timeout=1).frame().iloc[0]
    assert row["status"] == status
    assert cause in row["message"]


def test_a_missing_solver_takes_one_line_and_the_others_run(tmp_path):
    bare = os.environ | {"ROUTEBENCH_COMPASS": "", "PATH": ""}
    options = "--problem", "op", "--n", 10, "--solver", "compass", "--solver", "tsiligirides"
    ended = cli("run", *options, env=bare)
    (line,) = (line for line in ended.stderr.splitlines() if "compass" in line)
    assert "set ROUTEBENCH_COMPASS" in line
    assert "Tsiligirides" in ended.stdout


def test_a_missing_package_names_its_extra():
    with pytest.raises(Skip, match=r'pip install ".\[hgs\]"'):
        adapter.installed("no-such-package", "hgs")


def test_the_list_of_solvers_says_what_works():
    require("hgs")
    listed = cli("solvers", "hgs", "compass", env=os.environ | {"ROUTEBENCH_COMPASS": "/nowhere"})
    assert "hgs: works" in listed.stdout
    assert "hygese 0." in listed.stdout
    assert "compass: not available: ROUTEBENCH_COMPASS names /nowhere" in listed.stdout
