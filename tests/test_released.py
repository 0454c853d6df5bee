"""What earlier versions stored still opens whole. Nothing under tests/released may ever change.

Each folder was written in the format that it is named after, with the figures found at the time.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import routebench
from routebench import Files, InstanceSet, Selection
from routebench.neural import weights
from routebench.store import Store, schema
from routebench.store.solutions import solutions_in
from support import cells, objectives, require

FOLDERS = sorted((Path(__file__).parent / "released").iterdir())
HISTORY = Selection(history=True)


def each_with(part):
    folders = [folder for folder in FOLDERS if (folder / part).exists()]
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


def test_todays_formats_have_their_folder():
    assert FOLDERS[-1].name == f"format{max(schema.FORMAT_VERSION, weights.FORMAT_VERSION)}"


@each_with("store")
def test_a_store_opens_whole(folder):
    then = pd.read_csv(folder / "export.csv")
    now = routebench.export(folder / "store", solutions=True)
    for column in ("solver", "status", "objective", "seconds"):
        assert list(now[column]) == pytest.approx(list(then[column]), nan_ok=True)
    for results in Store(folder / "store").read():
        source = results.header.source
        instances = InstanceSet(source.problem, source.n, source.seed).first(len(results))
        assert set(instances.digests()) == set(results["digest"])
        found = instances[results["position"]].check(solutions_in(results.rows, instances.form))
        assert found.objective == pytest.approx(results["objective"])


def test_a_run_goes_on_in_an_old_store():
    shutil.copytree(FOLDERS[0] / "store", "store")
    old = routebench.export("store").query("solver == 'farthest-insertion'")
    run = routebench.run(InstanceSet("tsp", 8), "farthest-insertion", limit=6, results="store")
    assert list(run.frame(solutions=True)["seconds"][:3]) == list(old["seconds"])
    assert cells("store").loc["farthest-insertion", "instances"] == 6


@each_with("project")
def test_every_row_of_a_project_is_reachable(folder):
    """Its store has folders of one name, an edited file, revisions, seeds and imported routes."""
    shutil.copytree(folder / "project", ".", dirs_exist_ok=True)
    then, now = pd.read_csv("export.csv"), routebench.export(only=HISTORY)
    for column in ("objective", "seconds"):
        assert sorted(now[column]) == pytest.approx(sorted(then[column]))
    for label, rows in now.groupby("solver"):
        chosen = routebench.export(only=Selection(solvers=[label], history=True))
        assert set(rows["seconds"]) <= set(chosen["seconds"])
    shown = cells().reset_index().set_index(["set", "solver"])
    assert shown.loc[("mixed", "am-greedy:weights=paper"), "instances"].item() == 3
    assert shown.loc[("edited", "farthest-insertion"), "objective"].item() == 68
    assert shown.loc[("edited", "farthest-insertion"), "gap_percent"].item() == 0
    assert shown.loc[("", "mine.py:solve"), "instances"].item() == 2


@each_with("project")
def test_a_project_goes_on_from_what_it_has_stored(folder):
    require("am-greedy")
    shutil.copytree(folder / "project", ".", dirs_exist_ok=True)
    before = len(routebench.export(only=HISTORY))
    solvers = "am-greedy", "savings"
    # The attention model's version has changed since format 1.
    routebench.run(Files("mixed"), "savings" if folder.name == "format1" else solvers)
    routebench.run(Files("small/test", "large/test"), "savings")
    routebench.run(Files("edited"), "farthest-insertion")
    assert len(routebench.export(only=HISTORY)) == before
    means = cells().loc["savings:samples=1"].set_index("set")["objective"]
    assert list(means[["small/test", "large/test"]]) == pytest.approx([5.124, 22.138], abs=5e-4)
    routebench.run(Files("mixed"), "ruin-recreate:iterations=50,seed=0/1")  # A later revision.
    assert len(routebench.export(only=HISTORY)) == before + 6


@each_with("project")
def test_an_own_solver_keeps_its_one_row(folder):
    shutil.copytree(folder / "project", ".", dirs_exist_ok=True)
    (source,) = {r.header.source for r in Store("results/runs").read() if r.header.file}
    routebench.run(InstanceSet(source.problem, source.n), "mine.py:solve", limit=1)
    assert [label for label in cells().index if "mine.py" in label] == ["mine.py:solve"]
    assert len(cells(only=Selection(solvers=["mine.py:solve"], history=True))) > 1


@each_with("model")
def test_a_model_solves_as_it_did_and_its_training_goes_on(folder):
    shutil.copytree(folder / "model", "model")
    about = json.loads((folder / "model.json").read_text())
    problem, n = about["recipe"]["problem"], about["recipe"]["n"]
    then = pd.read_csv("model/metrics.csv")[f"objective_{n}"].item()
    instances = InstanceSet(problem, n, 4321).first(about["recipe"]["validation"])
    assert objectives(about["solver"], instances).mean() == pytest.approx(then)
    metrics = routebench.train(output="model", workers=1, **about["recipe"] | {"epochs": 2})
    assert list(metrics["epoch"]) == [1, 2]
    assert metrics[f"objective_{n}"][0] == pytest.approx(then)
