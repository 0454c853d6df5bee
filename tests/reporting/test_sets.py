"""A set of files is that place, with those options, as its files are now."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import routebench
from routebench import Files, InputError, Selection
from support import cells, cli, copy_cases, rectangle, require, shared

HISTORY = Selection(history=True)
INSERTION = "farthest-insertion"


def objectives(**options):
    return cells(**options).set_index("set")["objective"].to_dict()


def test_mixed_sizes_make_one_row_each_with_a_gap():
    require("am-greedy")
    copy_cases("tables")
    cli("generate", "--problem", "cvrp", "--n", 30, "-o", "mixed/c.vrp")
    printed = cli("run", "--files", "mixed", "--solver", "savings", "--solver", "am-greedy").stdout
    table, rows = cells(), routebench.export()
    assert table["instances"].to_dict() == {"am-greedy:weights=paper": 3, "savings:samples=1": 3}
    best = rows.groupby("instance")["objective"].transform("min")
    gaps = (100 * (rows["objective"] / best - 1)).groupby(rows["solver"]).mean()
    assert table["gap_percent"].to_dict() == pytest.approx(gaps.to_dict())
    assert "took weights=paper20 for 1" in printed
    assert list(rows.query("settled != ''")["instance"]) == ["c"]


def test_a_row_that_is_skipped_on_large_files_changes_no_other(write):
    copy_cases("tables")
    small_only = """
import routebench
class Small(routebench.Solver):
    problems, max_n = ("cvrp",), 20
    def solve(self, instances):
        return routebench.Routes.from_lists([[v for k in range(1, 21) for v in (k, 0)]])
"""
    before = routebench.run(Files("mixed"), ["savings", "sweep"]).table().frame()
    routebench.run(Files("mixed"), f"{write('small.py', small_only)}:Small")
    after = cells()
    columns = ["instances", "objective", "gap_percent"]
    assert after.loc[before["solver"], columns].equals(before.set_index("solver")[columns])
    assert after.loc["small.py:Small", "instances"] == 1


def test_folders_with_the_same_last_name_are_two_sets():
    copy_cases("tables")
    for folder in ("small/test", "large/test"):
        routebench.run(Files(folder), "savings")
    due = pytest.approx({"small/test": 5.124, "large/test": 22.138}, abs=5e-4)
    assert objectives() == due
    assert list(objectives(only=Selection(sets=["./large/test/"]))) == ["large/test"]
    together = routebench.run(Files("small/test", "large/test"), "savings", results="once")
    assert together.table().frame().set_index("set")["objective"].to_dict() == due


def test_a_file_with_and_without_a_matrix_is_two_sets():
    copy_cases("tables")
    for matrix in (None, "road.csv"):
        routebench.run(Files("stops.csv", matrix=matrix), "savings")
    here = Path.cwd().name
    assert objectives() == pytest.approx({here: 24.628376, f"{here} matrix=road.csv": 11700})


def test_an_edited_file_counts_as_it_is_now(write):
    write("set/b.csv", rectangle(1, 1))
    for width, due in ((3, 14), (30, 68), (3, 14)):
        write("set/a.csv", rectangle(width, 4))
        shown = routebench.run(Files("set"), INSERTION).table()
        assert shown.frame()["objective"].item() == objectives()["set"] == (due + 4) / 2
    assert objectives(only=HISTORY) == {"set": 9, "set [earlier 1]": 68}
    assert "Results on a.csv from before an edit" in routebench.table().text()


def test_no_row_keeps_the_old_file_when_only_another_is_run_again(write):
    write("set/a.csv", rectangle(3, 4))
    routebench.run(Files("set"), [INSERTION, "nearest-neighbor"])
    write("set/a.csv", rectangle(6, 4))
    with pytest.raises(InputError, match=r"a\.csv changed; run again"):
        routebench.table()
    routebench.run(Files("set"), INSERTION)
    assert cells()["objective"].to_dict() == {INSERTION: 20}


def test_saving_a_file_in_another_way_is_no_edit(write):
    write("set/a.csv", rectangle(3, 4))
    routebench.run(Files("set"), INSERTION)
    write("set/a.csv", rectangle(3, 4).replace(",", ";").replace("\n", "\r\n"))
    assert objectives(only=HISTORY) == {"set": 14}


def test_a_removed_file_leaves_its_set_but_a_store_needs_no_files(write):
    write("set/a.csv", rectangle(3, 4))
    write("set/b.csv", rectangle(1, 1))
    routebench.run(Files("set"), INSERTION)
    shutil.move("set", "elsewhere")
    assert objectives() == {"set": 9}
    shutil.move("elsewhere", "set")
    Path("set/b.csv").unlink()
    assert objectives() == {"set": 14}


def test_files_that_are_run_one_at_a_time_make_one_set(write):
    for name, width in (("a", 3), ("b", 5)):
        routebench.run(Files(write(f"set/{name}.csv", rectangle(width, 4))), INSERTION)
    assert objectives() == {"set": 16}


def test_a_project_that_is_moved_keeps_its_results(write, monkeypatch):
    write("old/set/a.csv", rectangle(3, 4))
    write("old/order.json", "[0, 1, 2, 3]")
    write("old/mine.py", "import json\ndef solve(i):\n    return json.load(open('order.json'))\n")
    options = "run", "--files", "set", "--solver", "mine.py:solve"
    cli(*options, cwd="old")
    shutil.move("old", "new")
    assert "1 results are in" in cli(*options, cwd="new").stderr
    monkeypatch.chdir("new")
    assert cells(only=HISTORY)["objective"].to_dict() == {"mine.py:solve": 14}


def test_run_and_table_hold_a_row_against_the_whole_store(write):
    write("set/a.csv", rectangle(3, 4))
    write("crossed.py", "def solve(i):\n    return [0, 2, 1, 3]\n")
    options = "run", "--files", "set", "--solver"
    assert "has no gap" in cli(*options, "crossed.py:solve").stdout
    assert cells()["gap_percent"].isna().all()
    cli(*options, INSERTION)
    for arguments in ((*options, "crossed.py:solve"), ("table", "--solver", "crossed.py:solve")):
        assert " 28.57% " in cli(*arguments).stdout
    cli("report", "--solver", "crossed.py:solve")
    assert ">28.57%<" in Path("report.html").read_text()


def test_known_values_for_some_files_give_no_gap_that_zeros_pull_down(write, monkeypatch):
    monkeypatch.setattr("routebench.datasets.catalogue.sizes", set)  # As if they were not TSPLIB's.
    folder = shared("instances/tsplib")
    names = ["berlin52", "eil51", "st70", "eil76", "pr76", "kroA100"]
    Path("set").mkdir()
    for name in names:
        shutil.copy(next(folder.rglob(f"{name}.tsp")), "set")
    known = {"berlin52": 7542, "eil51": 426}
    write("set/optima.csv", pd.Series(known, name="optimum").to_csv(index_label="name"))
    run = routebench.run(Files("set"), INSERTION)
    lengths, row = run.frame().set_index("instance")["objective"], run.table().frame().iloc[0]
    due = sum(100 * (lengths[name] / value - 1) for name, value in known.items()) / 2
    assert (row["instances"], row["compared_instances"]) == (6, 2)
    assert pd.isna(row["gap_percent"]) and row["partial_gap_percent"] == pytest.approx(due)
    assert f"it is {due:.2f}%" in run.table().text()
    both = routebench.run(Files("set"), "nearest-neighbor").table().text()
    assert "best known for 2, best in the store for 4" in both


def test_a_known_value_is_the_instances_whichever_run_stated_it(write):
    write("set/a.csv", rectangle(3, 4))
    routebench.run(Files("set"), "nearest-neighbor")
    routebench.run(Files("set", known=write("k.csv", "name,best_known\na,10\n")), INSERTION)
    later = routebench.run(Files("set"), "nearest-insertion").table().frame()
    assert [*cells()["gap_percent"], *later["gap_percent"]] == pytest.approx([40] * 4)
    write("set/a.csv", rectangle(6, 4))
    assert routebench.run(Files("set"), INSERTION).frame()["reference"].isna().all()


def test_compare_takes_relative_differences_on_files(write):
    routes = {"one": [[0, 2, 1, 3], [0, 1, 2, 3]], "other": [[0, 1, 2, 3], [0, 2, 1, 3]]}
    write("set/a.csv", rectangle(3, 4))
    write("set/b.csv", rectangle(400, 9))
    for name, tours in routes.items():
        routebench.import_routes(write("r.json", json.dumps(tours)), Files("set"), name)
    crossed = 2 * (400**2 + 81) ** 0.5 + 18
    (relative,) = routebench.compare("one", "other")
    assert relative.difference == pytest.approx(50 * (18 / 14 + 818 / crossed - 2))
    (absolute,) = routebench.compare("one", "other", instance_gaps=False)
    assert absolute.difference == pytest.approx((4 + 818 - crossed) / 2)
    assert "(A - B) / B: +14.2" in cli("compare", "one", "other").stdout


def test_the_csv_has_the_gap_that_the_table_shows(write):
    write("set/a.csv", rectangle(3, 4))
    write("set/b.csv", rectangle(30, 40))
    write("set/optima.csv", "name,optimum\na,7\nb,140\n")
    cli("run", "--files", "set", "--solver", INSERTION)
    for options, due in (((), 50), (("--ratio-of-means",), 100 * 7 / 147)):
        shown = pd.read_csv(io.StringIO(cli("table", "--csv", *options).stdout))
        assert shown["gap_percent"].item() == pytest.approx(due)
        assert f" {due:.2f}% " in cli("table", *options).stdout


@pytest.fixture
def known(write):
    """Two files, whose tours are 25% above the values that --known gave them."""
    write("p/t/a.csv", rectangle(2, 3)), write("p/t/b.csv", rectangle(4, 6))
    given = write("values.csv", "name,best_known\na,8\nb,16")
    routebench.run(Files("p/t", known=given), INSERTION)


def test_a_known_value_comes_back_with_its_instance(known, write):
    write("p/t/a.csv", rectangle(2, 9))
    routebench.run(Files("p/t"), INSERTION)
    write("p/t/a.csv", rectangle(2, 3))
    assert cells()["gap_percent"].item() == 25


def test_known_values_follow_a_folder_that_is_moved(known):
    Path("p").rename("q")
    assert routebench.run(Files("q/t"), INSERTION).table().frame()["gap_percent"].item() == 25


def test_a_file_that_is_back_under_its_name_is_in_the_set(known):
    Path("p/t/b.csv").rename("p/t/x.csv")
    routebench.run(Files("p/t"), INSERTION)
    Path("p/t/x.csv").rename("p/t/b.csv")
    assert tuple(cells()[["instances", "gap_percent"]].iloc[0]) == (2, 25)


def test_folders_that_share_a_file_through_a_link_both_have_it(known):
    Path("u").mkdir()
    Path("u/a.csv").symlink_to("../p/t/a.csv")
    for paths in ("u", "p/t"), ("p/t", "u"):
        routebench.run(Files(*paths), INSERTION, results=paths[0] + "-results")
        assert objectives(results=paths[0] + "-results") == {"t": 15, "u": 10}


def test_what_a_table_lacks_is_named(known, write):
    routebench.run(Files(write("u/c.csv", rectangle(1, 1))), INSERTION)
    write("u/c.csv", rectangle(1, 2))
    assert "a whole set is left out: c.csv changed" in cli("table").stderr
    asked = "--solver", INSERTION, "--solver", "ortools", "--set", "t", "--set", "nope"
    assert "no results match nope, ortools" in cli("table", *asked).stderr


def test_the_known_values_of_other_instances_are_not_written_over(known, write):
    for name in ("b.opt.tour", "optima.csv"):
        kept = write(f"p/t/{name}", "precious")
        cli("solve", "p/t/a.csv", "-o", kept, status=2)
        cli("table", "-o", kept, status=2)
        assert kept.read_text() == "precious"


def test_forgetting_a_replaced_attempt_removes_what_it_lists(known):
    routebench.run(Files("p/t"), INSERTION, limit=1, force=True)
    said = cli("forget", "--older", "--yes")
    assert (said.stdout + said.stderr).count("1 result") == 2
    assert list(cells(only=HISTORY)["instances"]) == [2]
