"""A row is a method: what was asked for, in any spelling, under its latest revision."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import routebench
from routebench import InputError, InstanceSet, Selection
from support import cells, cli, copy_cases, objectives

HISTORY = Selection(history=True)
TSP, CVRP = InstanceSet("tsp", 9), InstanceSet("cvrp", 10)
SHIFTED = "def solve(i, by=0, time=1.0, tag='a'):\n    return [by, *set(range(i.n)) - {by}]\n"


def labels(*solvers):
    return sorted(cells(only=Selection(solvers=solvers)).index)


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    (folder / "my.py").write_text(SHIFTED)
    solvers = ["savings", "savings:samples=3", "savings:depth=2", "savings:polish=2opt"]
    solvers += ["sweep:samples=2/3", "ruin-recreate:iterations=50,seed=0/1"]
    routebench.run(CVRP, solvers, limit=2, results=folder / "results/runs")
    own = [f"{folder}/my.py:solve{rest}" for rest in ("", ":by=1", ":time=2", ":tag=b")]
    routebench.run(TSP, own, limit=2, results=folder / "results/runs")
    (folder / "my.py").write_text("raise SystemExit('selecting results runs no code')")
    return folder


@pytest.mark.parametrize(
    ("spec", "due"),
    [
        ("savings", ["savings:samples=1"]),
        ("savings:depth=10", ["savings:samples=1"]),
        (" savings: depth=1e1, samples=1.0", ["savings:samples=1"]),
        ("savings:samples=1,seed=5", ["savings:samples=1"]),
        ("savings:depth=2", ["savings:samples=1,depth=2"]),
        ("savings:polish=2opt", ["savings:samples=1,polish=2opt"]),
        ("savings:samples=1/3", ["savings:samples=1", "savings:samples=3"]),
        ("sweep", ["sweep:samples=2", "sweep:samples=3"]),
        ("ruin-recreate:iterations=50", ["ruin-recreate:iterations=50"]),
        ("ruin-recreate:seed=1,iterations=50", ["ruin-recreate:iterations=50,seed=1"]),
        ("my.py:solve", ["my.py:solve:time=1"]),
        ("./my.py:solve:by=0,time=1.0,tag=a", ["my.py:solve:time=1"]),
        ("my.py:solve:by=0/1", ["my.py:solve:by=1,time=1", "my.py:solve:time=1"]),
        ("my.py:solve:time=2", ["my.py:solve:time=2"]),
        ("my.py:solve:tag=b", ["my.py:solve:time=1,tag=b"]),
    ],
)
def test_any_spelling_selects_the_method_and_no_variant(variants, monkeypatch, spec, due):
    monkeypatch.chdir(variants)
    assert labels(spec) == due


def test_a_path_is_one_method_however_it_is_written(write):
    write("m/w.json", "0")
    write("my.py", "def solve(i, ckpt=''):\n    return range(i.n)\n")
    for path in ("m", "m/", "./m", Path("m").absolute()):
        routebench.run(TSP, f"my.py:solve:ckpt={path}", limit=1, workers=1)
    assert (
        list(cells(only=HISTORY).index) == labels("my.py:solve:ckpt=m/") == ["my.py:solve:ckpt=m"]
    )


def test_compare_takes_every_seed():
    solvers = "ruin-recreate:iterations=32", "savings"
    rows = routebench.run(InstanceSet("cvrp", 30), solvers, limit=12, repeats=3).frame()
    is_search = rows["solver"].str.startswith("ruin")
    assert rows[is_search]["solver"].nunique() == 3
    a, b = (
        part.groupby("instance")["objective"].mean() for part in (rows[is_search], rows[~is_search])
    )
    (found,) = routebench.compare(*solvers)
    assert (found.seeds, found.means) == ((3, 1), pytest.approx((a.mean(), b.mean())))
    assert found.t_test == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert routebench.compare(f"{solvers[0]},seed=2", "savings")[0].seeds == (1, 1)


def test_a_claim_that_was_beaten_is_no_reference():
    copy_cases("tables")
    tours = InstanceSet("tsp", 30)
    table = routebench.run(tours, ["overclaims.py:L", "farthest-insertion"], limit=10).table()
    instances = tours.first(10)
    in_order = np.linalg.norm(instances.coords - np.roll(instances.coords, 1, 1), axis=2).sum()
    due = 100 * (in_order / objectives("farthest-insertion", instances).sum() - 1)
    assert cells()["gap_percent"].to_dict() == {
        "farthest-insertion": 0,
        "overclaims.py:L": pytest.approx(due),
    }
    assert set(cells()["reference"]) == {"best in the store"}
    assert "claims proofs, but is beaten on 10" in table.text()
    assert set(routebench.export()["status"]) == {"ok"}


def test_a_row_that_overran_says_so(write):
    write(
        "slow.py",
        "import time as t\ndef solve(i, time, takes=0.0):\n t.sleep(takes)\n return range(9)",
    )
    specs = "slow.py:solve:time=0.1,takes=0.4", "slow.py:solve:time=5"
    lines = routebench.run(TSP, specs, limit=1).table().text().splitlines()
    marked = [line.split()[0] for line in lines if line.endswith("overran")]
    assert marked == [specs[0]]
    assert cells()["overran"].to_dict() == {specs[0]: 1, specs[1]: 0}


def test_a_second_import_is_a_new_revision_and_the_first_stays(write):
    first, second = [list(range(9))] * 3, [[0, 2, 1, *range(3, 9)]]
    means = []
    for tours in (first, second):
        run = routebench.import_routes(write("r.json", json.dumps(tours)), TSP, "mine")
        means.append(run.frame()["objective"].mean())
    assert cells()[["instances", "objective"]].to_numpy().tolist() == [[1, means[1]]]
    history = cells(only=HISTORY)
    assert list(history["objective"]) == pytest.approx(means[::-1])
    assert labels(history.index[1]) == [history.index[1]]
    assert routebench.compare("mine", history.index[1])[0].means[0] == means[1]
    routebench.import_routes(
        write("r.json", json.dumps([list(range(5))])), InstanceSet("tsp", 5), "mine"
    )
    assert labels() == ["mine", "mine"]


def test_routes_imported_under_a_solvers_name_are_not_that_solver(write):
    routebench.run(TSP, "nearest-neighbor", limit=1)
    routebench.import_routes(write("r.json", json.dumps([list(range(9))])), TSP, "nearest-neighbor")
    assert labels() == ["nearest-neighbor [cpu]", "nearest-neighbor [imported]"]


def test_a_set_that_has_only_an_older_revision_says_so(write):
    for n, order in ((20, "range(i.n)"), (50, "i.coords[:, 0].argsort()")):
        write("my.py", f"def solve(i):\n    return {order}\n")
        routebench.run(InstanceSet("tsp", n), "my.py:solve", limit=2, workers=1)
    by_size = cells().reset_index().set_index("n")["solver"]
    assert (by_size[20][:18], by_size[50]) == ("my.py:solve [older", "my.py:solve")
    assert labels(by_size[20]) == [by_size[20]]


def test_force_solves_again_and_keeps_the_earlier_results():
    first = routebench.run(TSP, "nearest-neighbor", limit=4).frame()["seconds"]
    options = "run", "--problem", "tsp", "--n", 9, "--solver", "nearest-neighbor", "--limit"
    assert "already" not in cli(*options, 2, "--force").stderr
    now = routebench.export()["seconds"]
    assert list(now == first) == [False, False, True, True]
    assert "4 results are in" in cli(*options, 4).stderr
    assert list(routebench.export(only=HISTORY)["seconds"][4:]) == list(first[:2])
    assert routebench.forget("results/runs", Selection(), older=True) == 2
    assert routebench.export()["seconds"].equals(now)


def test_a_forced_run_that_finds_other_routes_shares_no_mean_with_the_old(write):
    unseen = "import os\ndef solve(i):\n k = int(os.popen('readlink $PWD/link').read())\n"
    unseen += " return [k, *{*range(9)} - {k}]"
    write("my.py", unseen)
    for start, options in ((3, {"limit": 4}), (5, {"limit": 2, "force": True})):
        Path("link").unlink(missing_ok=True)
        Path("link").symlink_to(str(start))
        routebench.run(TSP, "my.py:solve", workers=1, **options)
    assert list(cells()["instances"]) == [2]
    rows = routebench.run(TSP, "my.py:solve", limit=4, workers=1).frame(solutions=True)
    assert [visits[0] for visits in rows["visits"]] == [5] * 4


def test_forget_shows_asks_and_removes_just_what_was_named():
    routebench.run([CVRP, InstanceSet("cvrp", 11)], "savings:samples=1/2", limit=3)
    options = "forget", "--solver", "savings", "--n", 10
    for answer, status in (("", 2), ("n\n", 0)):
        shown = cli(*options, input=answer, status=status).stdout
        assert shown.startswith("CVRP n=10  savings:samples=1: 3 results\n")
        assert len(routebench.export()) == 12
    assert cli(*options, input="y\n").stdout.endswith("removed 3 results\n")
    assert "no results that match" in cli(*options, "--yes", status=2).stderr
    cli("forget", "--limit", 1, "--yes")
    assert list(routebench.export()["instance"]) == [1, 2] * 3
    cli("forget", "--yes")
    assert not list(Path("results/runs").iterdir())


def test_forget_takes_files_by_their_set_and_leaves_no_record_of_them():
    copy_cases("tables")
    for folder in ("small/test", "large/test"):
        routebench.run(routebench.Files(folder), "savings")
    cli("forget", "--set", "small/test", "--yes")
    assert list(cells(only=HISTORY)["objective"].round(3)) == [22.138]
    cli("forget", "--yes")
    assert not list(Path("results/runs").iterdir())
    with pytest.raises(InputError, match="no results"):
        routebench.table()


def test_shards_of_two_revisions_are_not_merged_into_one_mean(write):
    write("my.py", "def solve(i):\n k = int(open('k').read())\n return [k, *{*range(9)} - {k}]")
    for place, start in ((1, 3), (2, 3), (3, 5)):
        write("k", str(start))
        routebench.run(TSP, "my.py:solve", limit=6, shard=(place, 3), results=f"s{place}")
        shutil.copytree(f"s{place}", "results/runs", dirs_exist_ok=True)
    assert list(cells(only=HISTORY)["instances"]) == [2, 4]
