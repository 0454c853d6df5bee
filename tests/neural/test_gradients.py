"""The kernels that train on the CPU give the results and gradients of plain torch."""

import pytest
import torch
from drawn import sampled

from routebench.neural.models.architecture import Architecture
from routebench.neural.training.cpu.backend import CompiledTraining
from routebench.neural.training.tensors import TensorTraining
from support import PROBLEMS

ALL_OPTIONS = dict.fromkeys(("distance", "exact_loads", "shortcut", "centred"), True)


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    ("shape", "n", "count"),
    [
        *((Architecture(problem, 2, 128), 20, 14) for problem in PROBLEMS),
        *((Architecture(p, 2, 64, "instance", **ALL_OPTIONS), 8, 17) for p in ("tsp", "sdvrp")),
        (Architecture("ovrpbtw", 1, 64, "instance", **ALL_OPTIONS), 20, 9),
        (Architecture("vrpltw", 1, 64), 17, 4),
        (Architecture("op", 1, 64, **ALL_OPTIONS), 30, 5),
        (Architecture("tsp", 2, 64, "layer", distance=True), 131, 2),
        (Architecture("tsp", 1, 64), 3, 2),
    ],
)
def test_all_log_probabilities_gradients_and_statistics_are_those_of_torch(shape, n, count):
    compiled, plain = (sampled(b(), shape, n, count) for b in (CompiledTraining, TensorTraining))
    for name, value in plain.network.named_buffers():
        torch.testing.assert_close(compiled.network.get_buffer(name), value, rtol=1e-4, atol=1e-6)
    ours, truth = (each.log_probs(compiled.drawn) for each in (compiled, plain))
    torch.testing.assert_close(ours, truth, rtol=1e-4, atol=1e-4)
    weights = torch.randn_like(ours)
    for probs in ours, truth:
        (weights * probs).sum().backward()
    largest = max(tensor.grad.norm() for tensor in plain.network.parameters())
    for name, tensor in plain.network.named_parameters():
        error = (compiled.network.get_parameter(name).grad - tensor.grad).norm()
        assert error <= 1e-3 * tensor.grad.norm() + 1e-6 * largest, name


@pytest.mark.parametrize("shape", [Architecture("tsp", 2), Architecture("cvrp", 2, 64, "instance")])
def test_the_gradient_in_bfloat16_is_near_that_of_torch_in_float32(shape):
    plain, half = (sampled(b, shape, 20, 14) for b in (TensorTraining(), CompiledTraining("bf16")))
    weights, gradients = torch.randn(14, 1), []
    for each in half, plain:
        (weights * each.log_probs(plain.drawn)).sum().backward()
        gradients.append(torch.cat([tensor.grad.flatten() for tensor in each.network.parameters()]))
    assert 1e-3 < (gradients[0] - gradients[1]).norm() / gradients[1].norm() < 0.05
