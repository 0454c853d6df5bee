"""The contract of the command line: streams, exit statuses and one-line errors."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from support import cli, require

TSP = "--problem", "tsp", "--n", "10"
NO_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("run",), "--problem and --n"),
        (("run", "--problem", "tsp", "--n", "0"), "n must be from 1"),
        (("run", "--problem", "tps", "--n", "5"), "did you mean 'tsp'"),
        (("run", *TSP, "--solver", "concord"), "did you mean 'concorde'"),
        (("run", *TSP, "--solver", "lkh:iteration=3"), "did you mean 'iterations'"),
        (("run", *TSP, "--solver", "lkh:time=-1"), "time must be above zero"),
        (("run", *TSP, "--solver", "lkh:time=soon"), "time must be a number"),
        (("run", *TSP, "--solver", "savings"), "savings solves cvrp, vrpl, not tsp"),
        (("run", *TSP, "--solver", "am-greedy:weights=nowhere"), "there is no file"),
        (("run", *TSP, "--solver", "absent.py:solve"), "absent.py: No such file"),
        (("run", *TSP, "--shard", "3/2"), "I from 1 to N"),
        (("run", *TSP, "--limt", "3"), "--limit"),
        pytest.param(("run", *TSP, "--device", "cuda"), "no CUDA GPU", marks=NO_GPU),
        (("table",), "there are no results"),
        (("solve", "absent.tsp"), "absent.tsp: No such file"),
        (("generate", *TSP, "-o", "a.xls"), "must end in"),
    ],
)
def test_bad_usage_gets_one_line(arguments, cause):
    ended = cli(*arguments, status=2)
    assert (ended.stdout, ended.stderr.count("\n")) == ("", 1)
    assert cause in ended.stderr
    assert not any(Path().iterdir())


def test_help_imports_nothing_heavy():
    code = "import sys, routebench.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "torch", "numba", "pyarrow"} & set(loaded)


def test_planning_a_run_imports_neither_numba_nor_torch():
    code = "import sys; from routebench.solver.registry import *; import routebench.api.running; "
    code += "list(map(find_solver, solver_names())); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "torch"} & set(loaded)


def test_the_quick_preset_shows_learned_and_classical_rows():
    require("am-greedy")
    table = cli("run", "--problem", "cvrp", "--n", 20, "--limit", 3).stdout
    for name in (
        "Clarke-Wright",
        "Sweep",
        "OR-Tools",
        "AM (greedy",
        "AM (sampling",
        "Ruin-recreate",
    ):
        assert f"\n{name}" in table
    exported = pd.read_csv(io.StringIO(cli("export").stdout))
    assert list(exported.columns[:9]) == (
        [
            "problem",
            "n",
            "instance",
            "solver",
            "status",
            "objective",
            "reference",
            "gap_percent",
            "seconds",
        ]
    )
    assert set(exported["status"]) == {"ok"}


def test_without_weights_the_run_completes_and_says_what_it_skipped(tmp_path):
    bare = os.environ | {"ROUTEBENCH_AM_WEIGHTS": str(tmp_path)}
    ended = cli("run", "--problem", "cvrp", "--n", 20, "--limit", 2, env=bare)
    assert "skipped am-greedy" in ended.stderr
    assert "Clarke-Wright" in ended.stdout
    assert "AM (greedy)" not in ended.stdout


def test_solve_check_and_plot():
    cli("generate", "--problem", "cvrp", "--n", 8, "-o", "a.vrp")
    solved = json.loads(cli("solve", "a.vrp", "--json", "-o", "a.sol", "--plot", "a.png").stdout)
    assert solved["status"] == "ok"
    assert sorted(node for route in solved["routes"] for node in route) == list(range(2, 10))
    assert f"ok: objective {solved['objective']:.12g}" in cli("check", "a.vrp", "a.sol").stdout
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    Path("a.sol").write_text("Route #1: 1 2")
    assert "never visited" in cli("check", "a.vrp", "a.sol", status=1).stdout
    assert "overwrite the input" in cli("solve", "a.vrp", "-o", "a.vrp", status=2).stderr
    Path("m.csv").write_text("name,demand\nd,0\na,4\n")
    Path("m.matrix.csv").write_text("0,1\n1,0\n")
    assert "overwrite the input" in cli("solve", "m.csv", "-o", "m.matrix.csv", status=2).stderr
