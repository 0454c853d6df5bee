import os
from pathlib import Path

import pandas as pd
import pytest

import routebench
from routebench import InputError
from routebench.problems import PROBLEMS
from routebench.solver.registry import solver_names
from support import ROOT, cli


@pytest.fixture
def gate(write):
    write(
        "mine.py",
        "import numpy\ndef solve(i):\n    return numpy.arctan2(*(i.coords - 0.5).T).argsort()\n",
    )
    path = write(
        "gate.csv", "problem,n,solver,limit\ntsp,20,mine.py:solve,30\nop,9,tsiligirides,5\n"
    )
    assert "NEW" in cli("regress", path, status=1).stdout
    cli("regress", path, "--update")
    return path


def test_the_gate_passes_until_a_solver_is_weakened(gate, write):
    assert cli("regress", gate).stdout == "2 of 2 passed\n"
    write("mine.py", "def solve(i):\n    return i.coords[:, 0].argsort()\n")
    before = gate.read_text()
    moved, count = cli("regress", gate, status=1).stdout.splitlines()
    assert (moved[:30], count) == ("WORSE  tsp n=20 mine.py:solve:", "1 of 2 passed")
    assert gate.read_text() == before
    write("mine.py", "def solve(i):\n    return range(19)\n")
    assert "30 instances have no valid answer" in cli("regress", gate, "--update", status=1).stdout
    assert gate.read_text() == before
    assert not Path("results").exists()


@pytest.mark.parametrize(("factor", "verdict"), [(1.01, "WORSE"), (0.99, "better")])
def test_less_prize_is_worse(gate, factor, verdict):
    lines = pd.read_csv(gate)[1:]
    lines.assign(reference=lines["reference"] * factor).to_csv(gate, index=False)
    assert [outcome.verdict for outcome in routebench.regress(gate)] == [verdict]


def test_a_missing_solver_fails_the_gate(write):
    path = write("gate.csv", "problem,n,solver,gap\nop,9,compass,0\n")
    ended = cli("regress", path, status=1, env=os.environ | {"ROUTEBENCH_COMPASS": "/nowhere"})
    assert ended.stdout.startswith("FAILED op n=9 compass")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("problem,n,solver\ntsp,9,ruin-recreate:time=1", "give it iterations"),
        ("problem,n,solver\ntsp,9.5,concorde", "row 2 needs whole n, seed and limit"),
        ("problem,n,solver,tolerence\ntsp,9,concorde,1", "'tolerence' is none of the columns"),
    ],
)
def test_a_list_that_cannot_be_held_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        routebench.regress(write("gate.csv", text))


def test_the_committed_list_covers_every_problem_and_every_solver_that_needs_no_download():
    lines = pd.read_csv(ROOT / "results/gate.csv")
    assert set(lines["problem"]) == set(PROBLEMS)
    downloaded = {"compass", "pomo", "lehd", "bq", "bq-perceiver"}
    assert set(lines["solver"].str.split(":").str[0]) == set(solver_names()) - downloaded


def test_a_line_beyond_the_shipped_references_can_fail(write):
    path = write("gate.csv", "problem,n,solver,limit\ncvrp,20,savings,10001\n")
    routebench.regress(path, update=True)
    assert [outcome.verdict for outcome in routebench.regress(path)] == ["same"]
    path.write_text(path.read_text().replace("savings", "sweep"))
    assert [outcome.verdict for outcome in routebench.regress(path)] == ["WORSE"]


def test_a_list_may_have_a_separator_at_the_end_of_each_line(write):
    path = write("gate.csv", "problem;n;solver;\ntsp;9;nearest-neighbor;\n")
    assert [outcome.verdict for outcome in routebench.regress(path)] == ["NEW"]


def test_a_gap_that_is_held_against_nothing_does_not_pass(write):
    path = write("gate.csv", "problem,n,solver,gap\ntsp,9,nearest-neighbor,0\n")
    assert [outcome.verdict for outcome in routebench.regress(path)] == ["NEW"]


@pytest.mark.parametrize(("column", "value"), [("n", 5), ("seed", 3), ("limit", 2)])
def test_figures_do_not_outlast_their_instances(gate, column, value):
    pd.read_csv(gate)[:1].assign(**{column: value}).to_csv(gate, index=False)
    old = pd.read_csv(gate)["reference"].item()
    assert [outcome.verdict for outcome in routebench.regress(gate, update=True)] == ["NEW"]
    assert pd.read_csv(gate)["reference"].item() != old
    assert [outcome.verdict for outcome in routebench.regress(gate)] == ["same"]
