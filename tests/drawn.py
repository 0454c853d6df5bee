"""Seeded networks, and solutions that they have drawn."""

from typing import Any, NamedTuple

import torch

from routebench.datasets.generated import tiny_instances
from routebench.kernels.randomness import streams
from routebench.neural.decoding.config import SAMPLE, DecodeConfig
from routebench.neural.decoding.rules import rules_for
from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.attention import AttentionModel
from routebench.neural.models.base import new_network
from routebench.neural.training.backend import Minibatch

NETWORK_OPTIONS = [
    {},
    {"norm": "instance", "distance": True, "exact_loads": True, "shortcut": True, "centred": True},
    {"norm": "layer", "distance": True, "layers": 2, "hidden": 128},
]


def random_weights(problem, sharpness=1.0, **options):
    torch.manual_seed(0)
    shape = Architecture(problem, **options)
    tensors = {
        k: v + 0.02 * torch.rand_like(v) for k, v in AttentionModel(shape).state_dict().items()
    }
    tensors = {k: v - 0.01 if v.ndim > 1 else v for k, v in tensors.items()}
    tensors["project.weight"] *= sharpness
    assert {name: tuple(v.shape) for name, v in tensors.items()} == shape.shapes()
    return Weights(shape, {name: v.numpy() for name, v in tensors.items()})


def decode(model, instances, config):
    rules = rules_for(instances, model.architecture)
    return model.decode(instances, rules, config, streams(instances, 1))


class Sampled(NamedTuple):
    backend: Any
    network: Any
    encoded: Any
    batch: Any
    drawn: Any

    def log_probs(self, drawn, chosen=None, *, known=False):
        """Computed anew, unless those that the sampler reported are taken as `known`."""
        drawn = drawn if known else drawn._replace(probs=None)
        return self.backend.log_probs(self.encoded, self.batch, drawn, chosen)


def sampled(backend, shape, n=9, count=4):
    torch.manual_seed(0)
    network, instances = new_network(shape), tiny_instances(shape.problem, n, count=count)
    for name, tensor in network.named_parameters():
        if "norm" in name:  # Or they would all be 0 or 1, and hide a mistake.
            tensor.data += 0.1 * torch.randn_like(tensor)
    batch = Minibatch(instances, rules_for(instances, shape), torch.device("cpu"))
    encoded = backend.encode(network, batch)
    drawn = backend.sample(encoded, batch, DecodeConfig(SAMPLE, 3, keep_all=True))
    return Sampled(backend, network, encoded, batch, drawn)
