"""The rules of comparison, on routes whose lengths are known by construction."""

import io
import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import routebench
from routebench import Files, InstanceSet, Selection
from routebench.reporting.frames import as_csv
from support import cells, cli, lacking, rectangle

ROUND, CROSSED, BROKEN = [0, 1, 2, 3], [0, 2, 1, 3], [0, 1]
NAMES = "a_b & <i>50%", "=1+1", r"\input{x} $^~#|", "東京"


@pytest.fixture
def enter(write):
    """Two rectangles: 14 and 140 long going round, 18 and 180 crossing."""
    for name, k in (("small", 1), ("large", 10)):
        write(f"boxes/{name}.csv", rectangle(3 * k, 4 * k))

    def enter(solver, known=None, **routes):
        records = [{"instance": key, "route": route, "seconds": 1} for key, route in routes.items()]
        path = write("routes.json", json.dumps(records))
        routebench.import_routes(path, Files("boxes", known=known), solver)

    return enter


def test_on_files_the_gap_is_the_mean_of_ratios_and_the_ratio_of_means_is_beside_it(enter):
    enter("best", small=ROUND, large=ROUND)
    enter("other", small=CROSSED, large=ROUND)
    other = cells().loc["other"]
    assert other["objective"] == 79
    assert other["ratio_of_means_gap_percent"] == pytest.approx(100 * 4 / 154)
    assert other["gap_percent"] == pytest.approx(100 * 2 / 14)
    assert other["reference"] == "best in the store"
    assert "2.60%" in routebench.table(instance_gaps=False).text()
    assert "**0.00%**" in routebench.table().markdown()


def test_rows_on_fewer_instances_say_so_and_no_gap_is_on_fewer_than_its_objective(enter):
    enter("whole", small=CROSSED, large=ROUND)
    enter("part", small=ROUND)
    assert cells()["gap_percent"].dropna().to_dict() == {"part": 0}
    assert cells().loc["whole", "partial_gap_percent"] == pytest.approx(100 * 4 / 14)
    assert "(on 1)" in routebench.table().text()
    assert "~" not in routebench.table().text()


def test_a_failure_is_counted_and_ranks_last(enter):
    enter("lucky", small=ROUND, large=BROKEN)
    enter("steady", small=CROSSED, large=CROSSED)
    text = routebench.table().text()
    assert text.index("steady") < text.index("lucky") < text.index("(1 failed)")


def test_a_beaten_reference_shows_as_a_negative_gap(enter, write):
    enter(
        "a",
        known=write("k.csv", "name,best_known\nsmall,20\nlarge,200\n"),
        small=ROUND,
        large=ROUND,
    )
    text = routebench.table().text()
    assert "-30.00%" in text
    assert "a beats the reference on 2" in text


def test_the_gap_of_prizes_is_the_shortfall():
    solvers = "tsiligirides", "tsiligirides:samples=100"
    frame = routebench.run(InstanceSet("op", 15), solvers, limit=50).frame()
    means = frame.groupby("solver")[["objective", "reference"]].mean()
    shortfall = 100 * (1 - means["objective"] / means["reference"])
    assert cells()["gap_percent"].to_dict() == pytest.approx(shortfall.to_dict())
    assert shortfall.max() > 5
    assert list(cells(only=Selection(solvers=solvers[1:], limit=7))["instances"]) == [7]


def test_hidden_prizes_are_held_against_one_policy():
    routebench.run(InstanceSet("spctsp", 15), "reopt:execute=all/first,iterations=200", limit=40)
    assert cells()["gap_percent"].min() == 0
    assert routebench.export()["gap_percent"].min() < 0


def test_times_from_different_worker_counts_are_not_merged_silently():
    for limit, workers in ((5, 1), (10, 2)):
        routebench.run(InstanceSet("tsp", 9), "nearest-neighbor", limit=limit, workers=workers)
    assert "partly with 1 worker" in routebench.table().text()


def test_names_stay_text_in_csv_and_markdown(enter):
    for name in NAMES:
        enter(name, small=ROUND, large=ROUND)
    for text in (cli("export").stdout, cli("table", "--csv").stdout):
        assert set(pd.read_csv(io.StringIO(text))["solver"]) == {*NAMES, "'=1+1"} - {"=1+1"}
    assert r"| a\_b \& \<i\>50% |" in cli("table", "--markdown").stdout


@pytest.mark.parametrize("included", [False, True])
def test_the_latex_compiles_and_names_stay_text(enter, write, included):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        lacking("pdflatex or pdftotext is not installed")
    for name in NAMES:
        enter(name, small=ROUND, large=CROSSED)
    cli("table", "--latex", "-o", "table.tex")
    document = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    path = write("paper.tex", document) if included else Path("table.tex")
    subprocess.run(["pdflatex", "-halt-on-error", path], check=True, capture_output=True)
    page = subprocess.check_output(["pdftotext", path.with_suffix(".pdf"), "-"], text=True)
    for text in ("& <i>50%", "=1+1", r"\input{x}", "97.000"):
        assert text in page


def test_csv_keeps_every_digit_and_any_text():
    frame = pd.DataFrame(
        {
            "text": ['a,"b"', "two\nlines", None, "plain"],
            "real": [0.1 + 0.2, float("nan"), -1e-300, 2.0],
            "whole": pd.array([1, None, 3, 2**53 + 1], "Int64"),
            "flag": [True, False, True, False],
        }
    )
    text = as_csv(frame)
    assert text.endswith("\nplain,2,9007199254740993,False\n")
    back = pd.read_csv(io.StringIO(text), dtype={"whole": "Int64"})
    pd.testing.assert_frame_equal(back, frame)
    assert ",0.30000000000000004," in text


def test_rows_with_no_instance_in_common_have_no_gap(enter):
    enter("one", small=CROSSED)
    enter("other", large=ROUND)
    assert cells()["gap_percent"].isna().all()
    assert "no known value, and no other method" in routebench.table().text()


def test_failures_are_not_blamed_on_the_references(write):
    routes = [list(range(20)), [0]]
    routebench.import_routes(write("r.json", json.dumps(routes)), InstanceSet("tsp", 20), "half")
    text = routebench.table().text()
    assert "(1 failed)" in text
    assert "that have one" not in text


def test_the_interval_is_students(enter):
    enter("best", small=ROUND, large=ROUND)
    enter("other", small=CROSSED, large=ROUND)
    residual = 18 - 14 * 158 / 154
    for instance_gaps, error in ((False, residual / 77), (True, 2 / 14)):
        margin = cells(instance_gaps=instance_gaps).loc["other", "gap_ci95"]
        assert margin == pytest.approx(100 * 12.7062 * error, 1e-5)


def test_a_short_run_with_another_seed_takes_nothing_from_a_long_one(write):
    write("my.py", "def solve(i, seed=0):\n    return range(i.n)\n")
    for solver, limit in (("my.py:solve", 6), ("my.py:solve:seed=1", 1)):
        routebench.run(InstanceSet("tsp", 20), solver, limit=limit, workers=1)
    assert cells()["instances"].to_dict() == {"my.py:solve": 6, "my.py:solve:seed=1": 1}
    assert cells(only=Selection(limit=1))["solver_seeds"].to_dict() == {"my.py:solve": 2}
