import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from drawn import sampled
from safetensors.numpy import load_file

import routebench
from routebench import InputError, InstanceSet
from routebench.datasets.generated import tiny_instances
from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.rules import rules_for
from routebench.neural.decoding.tensors.state import DecodingState
from routebench.neural.models.architecture import Architecture
from routebench.neural.models.base import load_network
from routebench.neural.models.registry import FAMILIES
from routebench.neural.training.backend import Minibatch, training_backend
from routebench.neural.training.baselines import RolloutBaseline
from routebench.neural.training.cpu.backend import CompiledTraining
from routebench.neural.training.distributed import ProcessGroup
from routebench.neural.training.recipe import Recipe
from routebench.neural.training.routing import subsample_moves
from routebench.neural.training.tensors import TensorTraining
from routebench.neural.weights import load_weights
from routebench.problems import END
from support import PROBLEMS, bound, cli, objectives

SMALL = {"layers": 1, "hidden": 64, "batch": 32, "evaluation": 100, "validation": 50, "rate": 1e-3}


def train(problem="tsp", output="model", n=10, **options):
    return routebench.train(problem, n, output, **{"workers": 1} | SMALL | options)


def gradient(network, loss):
    parts = torch.autograd.grad(
        loss, network.parameters(), retain_graph=True, materialize_grads=True
    )
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize(
    "shape",
    [
        *(Architecture(problem, 1) for problem in PROBLEMS),
        Architecture("sdvrp", 1, norm="instance", distance=True, exact_loads=True),
        Architecture("op", 1, shortcut=True, centred=True),
        Architecture("tsp", model="pointer"),
    ],
)
def test_one_pass_gives_the_log_probabilities_and_gradients_of_many_steps(shape):
    usual = sampled(training_backend(shape, "cpu", "float32"), shape)
    plain, drawn, steps = sampled(TensorTraining(), shape), usual.drawn, []
    state = DecodingState(plain.batch.data, 3)
    logits_of = plain.network.stepwise(plain.encoded.encoding)
    for nodes in drawn.moves.long().unbind(2):
        taken = (
            logits_of(state.observation()).log_softmax(-1).gather(2, nodes.clamp(min=0)[..., None])
        )
        steps.append(taken[..., 0] * (nodes != END))
        state.move(nodes.clamp(min=0))
    stepwise = torch.stack(steps, 2).flatten(1)
    weights = torch.randn_like(stepwise)
    theirs = gradient(plain.network, (weights * stepwise).sum())
    for each in plain, usual:
        at_once = each.log_probs(drawn)
        torch.testing.assert_close(at_once, stepwise, atol=2e-5, rtol=1e-4)
        ours = gradient(each.network, (weights * at_once).sum())
        assert 0 < theirs.norm() > 1e4 * (ours - theirs).norm()
    if shape.model == "attention":
        torch.testing.assert_close(drawn.probs.flatten(1), stepwise.exp(), atol=1e-4, rtol=1e-3)


def test_learning_from_a_few_moves_has_the_expectation_of_learning_from_all():
    compiled = sampled(CompiledTraining(), Architecture("cvrp", 1))
    network, drawn, probs = compiled.network, compiled.drawn, compiled.log_probs(compiled.drawn)
    weights, total = torch.randn_like(probs), 0
    for offset in np.linspace(0, 1, 2000, endpoint=False):
        places, few = subsample_moves(weights, drawn.probs.flatten(1), 5, torch.full((4,), offset))
        total += (few * probs.gather(1, places)).sum() / 2000
    for order, known in ((places, False), (places.flip(1), False), (places, True)):
        chosen, truth = (
            compiled.log_probs(drawn, order, known=known),
            probs.gather(1, order),
        )
        torch.testing.assert_close(chosen, truth, atol=2e-5, rtol=1e-4)
        ours, theirs = (gradient(network, (few * each).sum()) for each in (chosen, truth))
        assert 0 < theirs.norm() > 1e4 * (ours - theirs).norm()
    thinned, whole = (gradient(network, loss) for loss in (total, (weights * probs).sum()))
    assert (thinned - whole).norm() < 0.02 * whole.norm()


WAYS = [
    {"baseline": "rollout"},
    {"baseline": "exponential"},
    {"baseline": "critic"},
    {"baseline": "multistart"},
    {"baseline": "shared", "moves": 20, "optimiser": "muon", "smallest_n": 8, "distance": True},
    {"baseline": "mean", "moves": 20, "entropy": 0.02, "smallest_n": 8, "skew": 1, "samples": 8},
    {"algorithm": "imitation"},
    {"model": "pointer", "baseline": "exponential", "rate": 2e-3, "batch": 64},
    {"baseline": "multistart", "precision": "bf16"},
]


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_short_run_improves_the_validation_cost(way):
    untrained = train(output="untrained", epochs=1, steps=1, **way | {"rate": 1e-9})
    trained = train(epochs=2, steps=30, **way)
    assert trained["gap_10"].iloc[-1] < 0.7 * untrained["gap_10"].iloc[-1]


@pytest.mark.parametrize("way", [WAYS[0], WAYS[2], WAYS[4], WAYS[6], WAYS[8]], ids=str)
def test_plain_torch_learns_too_as_it_must_on_a_gpu(way, monkeypatch):
    torch_only = replace(
        FAMILIES["attention"], cpu_decoding=None, cpu_training="training.tensors:TensorTraining"
    )
    monkeypatch.setitem(FAMILIES, "attention", torch_only)
    untrained = train(output="untrained", epochs=1, steps=1, **way | {"rate": 1e-9})
    trained = train(epochs=2, steps=100, **way)
    assert trained["gap_10"].iloc[-1] < 0.7 * untrained["gap_10"].iloc[-1]


@pytest.mark.parametrize("problem", PROBLEMS[1:])
def test_every_problem_learns_and_its_model_solves_at_once(problem):
    way = {"baseline": "shared", "epochs": 1}
    untrained = train(problem, "untrained", steps=1, rate=1e-9, **way)["gap_10"].item()
    assert train(problem, steps=25, **way)["gap_10"].item() < 0.8 * untrained
    instances = routebench.InstanceSet(problem, 10, 4321).first(50)
    logged = pd.read_csv("model/metrics.csv")["objective_10"].item()
    assert objectives("am-greedy:weights=model", instances).mean() == pytest.approx(logged)


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_resumed_run_equals_an_unbroken_one(way):
    train(output="whole", epochs=3, steps=3, **way)
    for _ in range(5):
        train(output="broken", epochs=3, steps=3, time=1e-9, **way)
    assert len(train(output="broken", epochs=3, steps=3, **way)) == 3
    whole, broken = (load_file(f"{run}/checkpoint.safetensors") for run in ("whole", "broken"))
    assert whole.keys() == broken.keys()
    assert all(np.array_equal(whole[name], broken[name], equal_nan=True) for name in whole)


@pytest.mark.parametrize("moves", [None, 20])
def test_entropy_keeps_a_policy_in_doubt(moves):
    instances, spreads = routebench.InstanceSet("tsp", 10, 4321).first(50), []
    for entropy in (0, 3):
        train(
            output=f"at{entropy}", epochs=1, steps=60, baseline="mean", moves=moves, entropy=entropy
        )
        one, other = (
            objectives(f"am-sampling:weights=at{entropy},samples=1,seed={k}", instances)
            for k in (0, 1)
        )
        spreads.append(np.abs(one - other).mean())
    assert spreads[1] > 2 * spreads[0]


@pytest.mark.parametrize(("skew", "median"), [(0, 60), (1, 40), (2, 30)])
def test_skew_moves_the_sizes_down_and_keeps_both_ends(skew, median):
    sizes = list(map(Recipe(problem="tsp", n=100, smallest_n=20, skew=skew).skewed, range(20, 101)))
    assert (sizes[0], sizes[40], sizes[-1]) == (20, median, 100)
    assert skew or sizes == list(range(20, 101))


def test_the_rollout_baseline_is_replaced_only_by_a_better_policy():
    for rate, replaced in ((1e-12, False), (1e-3, True)):
        train(output=f"at{rate}", epochs=1, steps=20, rate=rate, norm="instance")
        assert load_file(f"at{rate}/checkpoint.safetensors")["baseline.replacements"] == replaced


@pytest.mark.parametrize("problem", ["tsp", "cvrp", "op"])
def test_the_rollout_baseline_is_the_greedy_cost_up_to_rare_ties(problem):
    bundled = load_weights(Path(__file__).parents[2] / f"data/attention-{problem}.safetensors")
    recipe, network = Recipe(problem=problem, n=20, steps=1), load_network(bundled)
    instances = InstanceSet(problem, 20, 7).first(300)
    batch = Minibatch(instances, rules_for(instances, bundled.architecture), torch.device("cpu"))
    plain = TensorTraining()
    greedy = plain.sample(plain.encode(network.eval(), batch), batch, DecodeConfig()).costs
    baseline = RolloutBaseline(recipe, network, CompiledTraining(), ProcessGroup())
    advantages = baseline.advantages(batch, greedy, 1)
    assert (advantages.abs() < 1e-4).float().mean() >= 0.98


def test_two_processes_train_together():
    options = "--problem tsp --n 8 --layers 1 --batch 8 --steps 3 --epochs 2 --evaluation 20 -o m"
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
    command = [
        *torchrun,
        "--local-addr=127.0.0.1",
        "-m",
        "--",
        "routebench",
        "train",
        *options.split(),
    ]
    subprocess.run(command, check=True, timeout=200, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    assert pd.read_csv("m/metrics.csv")["instances"].tolist() == [24, 48]


def test_nothing_is_overwritten_or_mixed_up(write):
    train(epochs=1, steps=1)
    with pytest.raises(InputError, match="holds a run with batch=32, not 8"):
        train(epochs=1, steps=1, batch=8)
    with pytest.raises(InputError, match="with hidden=64, not 128"):
        train(output="other", epochs=1, steps=1, init="model", hidden=128)
    with pytest.raises(InputError, match="for attention, not pointer"):
        bound("pointer:weights=model", tiny_instances("tsp"))
    Path("model/checkpoint.safetensors").unlink()
    assert (
        "would be overwritten"
        in cli("train", "--problem", "tsp", "--n", 5, "-o", "model", status=2).stderr
    )


def test_a_finished_run_restores_its_model_from_the_checkpoint():
    train(epochs=1, steps=2)
    files = [Path("model", name) for name in ("model.safetensors", "metrics.csv")]
    before = [file.read_bytes() for file in files]
    for file in files:
        file.unlink()
    train(epochs=1, steps=2)
    assert [file.read_bytes() for file in files] == before


def test_a_run_goes_on_only_with_the_weights_that_it_started_from():
    for seed in (0, 1):
        train(output=f"start{seed}", epochs=1, steps=1, seed=seed)
    for init in ("start0", "start0", None):
        train(epochs=1, steps=1, init=init)
    with pytest.raises(InputError, match="did not start from the weights in start1"):
        train(epochs=1, steps=1, init="start1")
