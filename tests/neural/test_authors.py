"""POMO, LEHD and BQ give what their authors' code gives."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from standins import standin, standin_tensors

import routebench
from routebench import CVRP, InputError, InstanceSet, Skip
from routebench.datasets.dataset import Source
from routebench.datasets.generated import tiny_instances
from routebench.neural import authors
from routebench.references.store import ReferenceStore
from support import bound, expected, objectives, paper_set, shared

each_problem = pytest.mark.parametrize("problem", ["tsp", "cvrp"])
# From the authors' code with the stand-in weights, on n = 20 with seed 5.
BQ_OBJECTIVES = {
    ("tsp", "width=1"): [7.38686, 11.74085, 8.28998, 9.80885],
    ("tsp", "nearest=8"): [5.47456, 8.25432, 6.49979, 6.60852],
    ("tsp", "width=4"): [8.34812, 11.88406, 9.14669, 9.50852],
    ("tsp", "width=3,nearest=10"): [7.32728, 9.52320, 7.01390, 8.60034],
    ("cvrp", "width=1"): [25.39930, 22.95035, 12.11843, 18.39966],
    ("cvrp", "width=3,nearest=10"): [21.82578, 22.95035, 12.11843, 16.40947],
}


@each_problem
@pytest.mark.parametrize(
    ("file", "solver", "count"),
    [
        ("standin_pomo_{}100_x1", "pomo:symmetries=1,weights={}", 16),
        ("standin_pomo_{}100_x8", "pomo:weights={}", 4),
        ("standin_lehd_{}100_greedy", "lehd:weights={}", 4),
        ("bq_perceiver_{}100_greedy", "bq-perceiver", 3),
    ],
)
def test_objectives_are_the_authors(problem, file, solver, count):
    shared("mirror")
    model = solver.partition(":")[0]
    spec = solver.format(standin(model, problem)) if "{}" in solver else solver
    theirs = expected(f"models/{file.format(problem)}")["objective"][:count].to_numpy()
    assert objectives(spec, paper_set(problem, 100)[:count]) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(("problem", "settings"), BQ_OBJECTIVES)
def test_bqs_beam_and_nearest_nodes_are_its_authors(problem, settings):
    spec = f"bq:weights={standin('bq', problem)},{settings}"
    ours = objectives(spec, InstanceSet(problem, 20, 5).first(4))
    assert ours == pytest.approx(BQ_OBJECTIVES[problem, settings], abs=1e-4)


def never_by_the_depot(problem):
    tensors = standin_tensors("lehd", problem)
    tensors["decoder.Linear_final.bias"][0] = 10
    torch.save({"model_state_dict": tensors}, "direct.pt")
    return "lehd:weights=direct.pt"


@each_problem
def test_reconstruction_only_improves(problem):
    instances, spec = InstanceSet(problem, 15, 5).first(6), never_by_the_depot(problem)
    greedy, few, many = (
        objectives(spec + more, instances) for more in ("", ",iterations=3", ",iterations=30")
    )
    assert (many <= few + 1e-9).all() and (few <= greedy + 1e-9).all()
    assert many.mean() < greedy.mean()


def test_a_direct_move_of_lehd_that_overloads_goes_by_the_depot():
    instance = CVRP(coords=tiny_instances("cvrp", 9).coords, demand=[[0, *[3] * 9]], capacity=[9])
    visits = bound(never_by_the_depot("cvrp"), instance).solve(instance).routes.visits[0]
    assert np.flatnonzero(visits == 0).tolist() == [3, 7]


@pytest.mark.parametrize("model", ["pomo", "lehd", "bq"])
def test_a_checkpoint_must_fit_exactly(model):
    tensors, instance = standin_tensors(model, "tsp"), tiny_instances("tsp")
    second = list(tensors)[1]
    faults = {
        "has a tensor that the network does not": tensors | {"more": torch.ones(1)},
        "lacks the tensor": {name: value for name, value in tensors.items() if name != second},
        "does not fit": tensors | {second: torch.ones(5)},
    }
    for cause, state in faults.items():
        torch.save(state, "a.pt")
        with pytest.raises(InputError, match=cause):
            bound(f"{model}:weights=a.pt", instance)
    with pytest.raises(InputError, match="holds weights for cvrp, not tsp"):
        bound(f"{model}:weights={standin(model, 'cvrp')}", instance)
    with pytest.raises(InputError, match="use its authors' trainer"):
        routebench.train("tsp", 10, "model", model=model)


def test_the_trials_references_are_the_shipped_ones():
    for release in authors.releases():
        values = ReferenceStore.default().values(Source(release.problem, "", release.n, 1234))
        mean = values["objective"].to_numpy()[: authors.TRIAL_INSTANCES].mean()
        assert release.reference == pytest.approx(mean, rel=1e-3)


def test_weights_are_downloaded_once_by_their_blob_id(github):
    release = authors.nearest_release("bq-perceiver", "tsp", 100)
    with pytest.raises(Skip, match=r"GitHub answers 404.*ROUTEBENCH_MIRROR"):
        release.locate()
    (served := github / release.repository / release.commit / release.path).parent.mkdir(
        parents=True
    )
    served.write_text("<html>")
    with pytest.raises(Skip, match="was damaged"):
        release.locate()
    shutil.copyfile(shared(f"mirror/{release.repository}/{release.path}"), served)
    first = release.locate()
    served.unlink()
    assert release.locate() == first


def test_published_weights_that_fail_their_trial_stop_the_run(monkeypatch, caplog):
    release = replace(authors.nearest_release("pomo", "tsp", 20), blob="untrained")
    monkeypatch.setattr("routebench.neural.authors_solvers.nearest_release", lambda *_: release)
    monkeypatch.setattr(authors.Release, "locate", lambda _: standin("pomo", "tsp"))
    monkeypatch.setattr(authors, "cache_folder", Path)
    for _ in range(2):
        with pytest.raises(InputError, match="misreads their weights"):
            bound("pomo", tiny_instances("tsp"))
    assert "MIT licence" in caplog.text
