"""Decoding and training on a GPU if there is one (`make cuda`), and always on a simulated one."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from drawn import NETWORK_OPTIONS, decode, random_weights
from safetensors.numpy import load_file
from simulated_gpu import SimulatedGPU
from standins import standin

import routebench
from routebench import InstanceSet
from routebench.datasets.generated import tiny_instances
from routebench.neural.decoding.config import (
    GREEDY,
    MULTISTART_GREEDY,
    MULTISTART_SAMPLE,
    SAMPLE,
    DecodeConfig,
)
from routebench.neural.decoding.tensors.backend import TensorBackend
from routebench.neural.weights import bundled_file, load_weights
from routebench.running.gpus import Card
from routebench.solver.spec import parse_specs
from support import PROBLEMS

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
STRATEGIES = (GREEDY, 1), (SAMPLE, 70), (MULTISTART_GREEDY, 9), (MULTISTART_SAMPLE, 25)
SMALL = {"n": 10, "layers": 1, "hidden": 64, "batch": 32, "evaluation": 100, "validation": 50}
RECIPES = [
    {"problem": "tsp", "baseline": "rollout"},
    {"problem": "cvrp", "baseline": "critic"},
    {"problem": "sdvrp", "baseline": "shared", "optimiser": "muon", "distance": True},
    {"problem": "op", "baseline": "multistart", "precision": "bf16"},
    {"problem": "pctsp", "algorithm": "imitation"},
    {"problem": "tsp", "model": "pointer", "baseline": "exponential", "batch": 64},
]


@pytest.fixture
def simulated(monkeypatch):
    stand_ins = {"set_device": None, "memory_reserved": 0, "memory_allocated": 0}
    for name, value in (stand_ins | {"mem_get_info": (1 << 29,)}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    monkeypatch.setattr(torch.backends.cudnn, "enabled", False)
    card = Card(0, "0", "", "simulated", 0)
    monkeypatch.setattr("routebench.api.training.usable_cards", lambda _: [card])
    with SimulatedGPU():
        yield


@pytest.fixture(params=["simulated", pytest.param("real", marks=needs_gpu)])
def gpu(request):
    if request.param == "simulated":
        request.getfixturevalue("simulated")
    return request.param


def assert_agree(weights, instances, device="cuda", strategies=STRATEGIES, least=0.95):
    for decode_type, size in strategies:
        config = DecodeConfig(decode_type, size, 0.7, keep_all=True)
        (moves, costs), (due, due_costs) = (
            decode(TensorBackend(weights, where), instances, config) for where in (device, "cpu")
        )
        same = (moves == due).all(axis=2)
        assert same.mean() >= least
        assert costs[same] == pytest.approx(due_costs[same], abs=1e-5)


@pytest.mark.usefixtures("simulated")
def test_the_simulation_refuses_what_cuda_does():
    there, here = torch.ones(3, device="cuda"), torch.ones(3)
    assert (there + here.to("cuda") * torch.tensor(2.0)).cpu().numpy().tolist() == [3, 3, 3]
    for mistake in (there.numpy, lambda: there + here, lambda: torch.nn.Linear(3, 1)(there)):
        with pytest.raises((RuntimeError, TypeError), match=r"same device|to numpy"):
            mistake()


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("options", NETWORK_OPTIONS[:2], ids=["paper", "all options"])
@pytest.mark.parametrize("problem", [*PROBLEMS, "ovrpbltw"])
def test_it_makes_the_moves_of_the_cpu(problem, options):
    assert_agree(random_weights(problem, **options), tiny_instances(problem, 21, count=20))


@pytest.mark.usefixtures("gpu")
def test_the_pointer_network_does_too():
    weights = load_weights(bundled_file("pointer", "tsp"))
    assert_agree(weights, tiny_instances("tsp", 20, count=40), strategies=STRATEGIES[:2])


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("problem", ["tsp", "cvrp"])
@pytest.mark.parametrize("model", ["pomo", "lehd", "bq", "bq-perceiver"])
def test_the_authors_networks_do_too(model, problem):
    instances = tiny_instances(problem, 12, count=4)
    weights = f":weights={standin(model, problem)}" if model != "bq-perceiver" else ""
    (spec,) = parse_specs(model + weights)
    there, here = (
        instances.check(spec.bind(instances, device).solve(instances).routes).objective
        for device in ("cuda", "cpu")
    )
    assert there == pytest.approx(here)


@needs_gpu
@pytest.mark.parametrize("n", [1, 15, 16, 100, 127, 128, 300, 600])
def test_it_does_at_any_size(n):
    weights, instances = load_weights(bundled_file("attention", "cvrp")), InstanceSet("cvrp", n, 3)
    assert_agree(weights, instances.first(10), strategies=[(GREEDY, 1), (SAMPLE, 3)], least=0.7)


@needs_gpu
def test_it_does_on_a_matrix_and_in_chunks(monkeypatch):
    instances = tiny_instances("op", 12, count=5)
    noise = np.random.RandomState(0).uniform(1, 2, (5, 13, 13))
    instances = replace(instances, matrix=instances.distance_matrix() * noise)
    monkeypatch.setattr(TensorBackend, "_chunk", lambda *_: (2, 7))
    assert_agree(random_weights("op", distance=True), instances)


@pytest.mark.parametrize("recipe", RECIPES, ids=str)
def test_it_trains_and_resumes(gpu, recipe):
    def train(output, **options):
        return routebench.train(output=output, device="cuda", workers=1, **SMALL | recipe | options)

    steps = 100 if gpu == "real" else 2
    untrained = train("untrained", epochs=1, steps=1, rate=1e-9)["gap_10"].item()
    train("model", epochs=1, steps=steps, rate=1e-3)
    first = load_file("model/model.safetensors")["embed.weight"]
    trained = train("model", epochs=2, steps=steps, rate=1e-3)["gap_10"].iloc[-1]
    assert (load_file("model/model.safetensors")["embed.weight"] != first).any()
    assert trained < 0.7 * untrained or gpu == "simulated"


@pytest.mark.usefixtures("gpu")
def test_self_play_trains():
    given = {"epochs": 1, "steps": 2, "batch": 4, "validation": 4, "simulations": 4, "workers": 1}
    assert (
        routebench.train("pack2d", 6, "model", device="cuda", **given)["objective_6"].item() > 0.5
    )


@needs_gpu
@pytest.mark.parametrize(
    "solver", ["am-greedy", "am-greedy:precision=bf16", "am-sampling:samples=64", "am-multistart"]
)
def test_a_run_gives_the_objectives_of_the_cpu(solver):
    spec = f"{solver}{',' if ':' in solver else ':'}weights=bundled"
    there, here = (
        routebench.run(InstanceSet("cvrp", 50), spec, limit=200, device=device).frame()["objective"]
        for device in ("cuda:0", "cpu")
    )
    assert there.mean() == pytest.approx(here.mean(), rel=5e-3 if "bf16" in solver else 2e-4)
