"""The kernels that train on the CPU give the results and gradients of plain torch."""

import numpy as np
import pytest
import torch
from drawn import sampled

from routebench.neural.architecture import Architecture
from routebench.neural.compiled.halves import pack_halves
from routebench.neural.fused.memory import borrow
from routebench.neural.fused.network import FusedNetwork
from routebench.neural.tensors.network import Network
from routebench.neural.training.replay import log_chances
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
        (Architecture("op", 1, 64, **ALL_OPTIONS), 30, 5),
        (Architecture("tsp", 2, 64, "layer", distance=True), 131, 2),
        (Architecture("tsp", 1, 64), 3, 2),
    ],
)
def test_all_log_probabilities_gradients_and_statistics_are_those_of_torch(shape, n, count):
    fused, encoded, batch, drawn = sampled(FusedNetwork, shape, n, count)
    plain, plainly, *_ = sampled(Network, shape, n, count)
    for name, value in plain.named_buffers():
        torch.testing.assert_close(fused.get_buffer(name), value, rtol=1e-4, atol=1e-6)
    ours = log_chances(fused, encoded, batch, drawn.moves)
    truth = log_chances(plain, plainly, batch, drawn.moves)
    torch.testing.assert_close(ours, truth, rtol=1e-4, atol=1e-4)
    weights = torch.randn_like(ours)
    for chances in ours, truth:
        (weights * chances).sum().backward()
    largest = max(tensor.grad.norm() for tensor in plain.parameters())
    for name, tensor in plain.named_parameters():
        error = (fused.get_parameter(name).grad - tensor.grad).norm()
        assert error <= 1e-3 * tensor.grad.norm() + 1e-6 * largest, name


@pytest.mark.parametrize("shape", [Architecture("tsp", 2), Architecture("cvrp", 2, 64, "instance")])
def test_the_gradient_in_bfloat16_is_near_that_of_torch_in_float32(shape):
    plain, plainly, batch, drawn = sampled(Network, shape, 20, 14)
    half, encoded, *_ = sampled(lambda shape: FusedNetwork(shape, pack_halves), shape, 20, 14)
    weights, gradients = torch.randn(14, 1), []
    for network, given in (half, encoded), (plain, plainly):
        (weights * log_chances(network, given, batch, drawn.moves)).sum().backward()
        gradients.append(torch.cat([tensor.grad.flatten() for tensor in network.parameters()]))
    assert 1e-3 < (gradients[0] - gradients[1]).norm() / gradients[1].norm() < 0.05


def test_memory_is_lent_again_only_when_its_last_view_is_gone():
    view = torch.from_numpy(borrow(3, 1000)[1:])[1]
    view[:], place = 1, view.data_ptr() - 8000
    others = [borrow(3, 1000) for _ in range(3)]
    for other in others:
        other[:] = 0
    assert np.all(view.numpy() == 1)
    del view
    assert borrow(3, 1000).ctypes.data == place
