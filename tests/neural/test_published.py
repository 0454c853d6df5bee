"""The published weights give what the authors' own code gives."""

import numpy as np
import pytest

from routebench.kernels.randomness import streams
from routebench.neural.decoding.backends import as_routes, open_backend
from routebench.neural.decoding.config import SAMPLE, DecodeConfig
from routebench.neural.decoding.rules import rules_for
from support import PROBLEMS, SIZES, bound, expected, objectives, paper_set, require


@pytest.fixture(autouse=True)
def weights():
    require("am-greedy")


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_greedy_objectives(problem, n):
    theirs = expected("am_greedy")[f"{problem}{n}"]
    ours = objectives("am-greedy", paper_set(problem, n)[: len(theirs)])
    assert (abs(ours - theirs) <= 1e-4).mean() >= 0.99


@pytest.mark.parametrize("problem", ["cvrp", "spctsp"])
def test_greedy_means(problem):
    theirs = expected("am_greedy_means").set_index(["problem", "n"]).loc[problem, 20].item()
    assert objectives("am-greedy", paper_set(problem, 20)).mean() == pytest.approx(theirs, rel=2e-4)


@pytest.mark.parametrize("problem", PROBLEMS[:-1])
def test_samples_have_the_authors_mean_and_spread(problem):
    theirs = expected("am_sampling").query("problem == @problem and n == 20")
    instances = paper_set(problem, 20)[: len(theirs)]
    solver = bound("am-sampling", instances).solver
    model = open_backend(solver.file, solver.checksum, "cpu", "float32")
    config = DecodeConfig(SAMPLE, 1280, 1.0, keep_all=True)
    moves, _ = model.decode(
        instances, rules_for(instances, model.architecture), config, streams(instances, 0)
    )
    copies = instances[np.repeat(np.arange(len(instances)), 1280)]
    routes = copies.complete(as_routes(moves.reshape(len(copies), -1), copies))
    ours = copies.check(routes).objective.reshape(-1, 1280)
    errors = np.sqrt((ours.var(axis=1) + theirs["std"] ** 2) / 1280 + 1e-5**2)
    scores = (ours.mean(axis=1) - theirs["mean"]) / errors
    assert abs(scores.mean()) < 0.4  # Four standard errors.
    assert (scores**2).mean() < 1.6
    # Rare long tours make the spread a noisy figure, so its own noise is measured over seeds.
    rules = rules_for(instances, model.architecture)
    again = (model.decode(instances, rules, config, streams(instances, k))[1] for k in range(16))
    spreads = np.array([costs.std(axis=1).mean() for costs in again])
    assert spreads[0] == pytest.approx(ours.std(axis=1).mean(), rel=1e-4)
    assert abs(theirs["std"].mean() - spreads.mean()) < 3.5 * spreads.std(ddof=1)
    best = ours.max(axis=1) if instances.maximise else ours.min(axis=1)
    assert best.mean() == pytest.approx(theirs["best"].mean(), rel=2e-3)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_beam_of_one_is_greedy(problem):
    instances = paper_set(problem, 20)[:200]
    assert (objectives("am-beam:width=1", instances) == objectives("am-greedy", instances)).all()


@pytest.mark.parametrize("text", ["am-beam:width=64", "am-multistart", "am-sampling:samples=256"])
@pytest.mark.parametrize("problem", PROBLEMS[:-1])
def test_searching_beats_greedy(problem, text):
    instances = paper_set(problem, 50)[:20]
    ratio = objectives(text, instances).mean() / objectives("am-greedy", instances).mean()
    assert ratio > 1.003 if instances.maximise else ratio < 0.997


def test_a_low_temperature_approaches_greedy():
    instances = paper_set("cvrp", 20)[:100]
    cold = objectives("am-sampling:samples=1,temperature=1e-6", instances)
    assert (cold == objectives("am-greedy", instances)).mean() >= 0.98


@pytest.mark.parametrize("problem", ["tsp", "sdvrp"])
def test_bfloat16_changes_the_mean_little(problem):
    instances = paper_set(problem, 20)[:200]
    half, full = (
        objectives("am-greedy:precision=bf16", instances),
        objectives("am-greedy", instances),
    )
    assert (half != full).any()
    assert half.mean() == pytest.approx(full.mean(), rel=5e-3)
