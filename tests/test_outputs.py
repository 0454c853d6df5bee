"""No command destroys what cannot be had again, or drops what it was asked for."""

import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import routebench
from routebench import InputError
from support import cells, cli, command, copy_cases, rectangle

SQUARE = "TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
SQUARE += "1 0 0\n2 10 0\n3 10 10\n4 0 10\n"
ROUND, CROSSED = (f"TYPE: TOUR\nTOUR_SECTION\n{tour} -1\n" for tour in ("1 2 3 4", "1 3 2 4"))
BAD = "def solve(instance):\n    return [0, 2, 1, 3]\n"
TSP = "--problem", "tsp", "--n", 8, "--limit", 2


@pytest.mark.parametrize("name", ["a.sol", "a.opt.tour", "a.tour"])
def test_a_better_known_solution_is_kept_and_a_worse_one_replaced(write, name):
    write("a.tsp", SQUARE), write("bad.py", BAD), write(name, ROUND)
    assert "is kept" in cli("solve", "a.tsp", "--solver", "bad.py:solve", "-o", name).stderr
    assert Path(name).read_text() == ROUND
    write(name, CROSSED)
    routebench.solve("a.tsp", "farthest-insertion").save(name)
    assert routebench.check("a.tsp", name).objective == 40


def test_a_known_solution_under_other_options_is_not_replaced():
    cli("generate", "--problem", "cvrp", "--n", 8, "-o", "a.vrp")
    routebench.solve("a.vrp", "savings").save("a.sol")
    before = Path("a.sol").read_text()
    assert (
        "other options" in cli("solve", "a.vrp", "--capacity", 99, "-o", "a.sol", status=2).stderr
    )
    assert Path("a.sol").read_text() == before


def test_nothing_writes_over_its_input(write):
    inputs = {"set/a.csv": rectangle(3, 4), "bad.py": BAD, "set/optima.csv": "name,optimum\na,14\n"}
    for name, text in inputs.items():
        write(name, text)
    os.link("set/a.csv", "same.csv")
    routebench.run(routebench.Files("set"), "bad.py:solve")
    piece = next(Path("results").rglob("*.parquet"))
    attempts = [
        ("solve", "set/a.csv", "--solver", "bad.py:solve", "-o", n) for n in (*inputs, "same.csv")
    ]
    attempts += [("export", "-o", "set/a.csv"), ("table", "-o", "bad.py"), ("report", "-o", piece)]
    for arguments in attempts:
        assert "overwrite the input" in cli(*arguments, status=2).stderr
    with pytest.raises(InputError, match="overwrite the input"):
        routebench.solve("set/a.csv", "nearest-neighbor").save("set/a.csv")
    assert {name: Path(name).read_text() for name in inputs} == inputs


@pytest.mark.parametrize("problem", ["tsp", "cvrp", "sdvrp", "op"])
def test_a_csv_of_routes_has_the_stops_names_and_checks(write, problem):
    rows = ["7,depot,0,0,0,0", '8,"=Baker, St",0,3,6,1', "9,Mill,4,3,6,1"]
    write("set/a.csv", "\n".join(["id,name,x,y,demand,prize", *rows]))
    limits = {"tsp": {}, "op": {"max_length": 12}}.get(problem, {"capacity": 10})
    solution = routebench.solve(
        "set/a.csv", "ruin-recreate:iterations=99", problem=problem, **limits
    )
    solution.save("set/out.csv")
    names = pd.read_csv("set/out.csv").set_index("id")["name"].to_dict()
    assert names == {7: "depot", 8: "'=Baker, St", 9: "Mill"}
    finding = routebench.check("set/a.csv", "set/out.csv", problem=problem, **limits)
    assert finding.valid and finding.objective == {"tsp": 12, "op": 2}.get(problem, 16)
    files = routebench.Files("set", problem=problem, **limits)
    assert len(files.datasets()) == 1 and not files.refused


def test_a_closed_pipe_loses_no_file_and_no_status():
    copy_cases("tables")
    reader, writer = os.pipe()
    os.close(reader)
    closed = {"stdout": writer, "stderr": writer}
    solving = command(
        "solve", "stops.csv", "--solver", "savings", "-o", "out.csv", "--plot", "a.png"
    )
    assert subprocess.run(solving, **closed).returncode == 0
    assert routebench.check("stops.csv", "out.csv").valid and Path("a.png").exists()
    faulty = command("check", "stops.csv", "out.csv", "--capacity", 1200)
    assert subprocess.run(faulty, **closed).returncode == 1
    subprocess.run(command("run", "--files", "mixed", "--solver", "savings"), check=True, **closed)
    assert len(routebench.export()) == 2


def test_the_options_of_sets_repeat():
    layouts, seeds = ("--layout", "clustered", "--layout", "mixed"), ("--seed", 1, "--seed", 2)
    cli("run", *TSP, *layouts, *seeds, "--solver", "nearest-neighbor")
    due = [[f"layout={layout}", seed] for layout in ("clustered", "mixed") for seed in (1, 2)]
    assert cells()[["set", "seed"]].to_numpy().tolist() == due


@pytest.mark.parametrize(
    ("options", "note"),
    [
        (("--repeats", 3), "--repeats does not apply to nearest-neighbor"),
        (("--limit", 1), "--limit is given 2 times"),
        (("--prizes", "unif"), "--prizes does not apply to tsp"),
    ],
)
def test_what_has_no_effect_is_named(options, note):
    assert note in cli("run", *TSP, "--solver", "nearest-neighbor", *options).stderr


def test_repeats_give_seeds_to_a_solver_whose_seed_is_unset():
    cli("run", *TSP, "--solver", "random-insertion", "--repeats", 3)
    assert cells()["solver_seeds"].to_dict() == {"random-insertion": 3}
