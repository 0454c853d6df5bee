"""A seeded network, and solutions that it has drawn."""

from collections import namedtuple

import torch

from routebench.datasets.generated import tiny_instances
from routebench.neural.policy import SAMPLE, Policy
from routebench.neural.rules import rules_for
from routebench.neural.training.sampling import Minibatch, sample

Sampled = namedtuple("Sampled", "network encoded batch drawn")


def sampled(build, shape, n=9, count=4):
    torch.manual_seed(0)
    network, instances = build(shape), tiny_instances(shape.problem, n, count=count)
    for name, tensor in network.named_parameters():
        if "norm" in name:  # Or they would all be 0 or 1, and hide a mistake.
            tensor.data += 0.1 * torch.randn_like(tensor)
    rules = rules_for(instances, shape)
    batch = Minibatch(instances, rules, torch.device("cpu"))
    encoded = network.encode(batch.features)
    drawn = sample(network, encoded, batch, Policy(SAMPLE, 3, keep_all=True))
    return Sampled(network, encoded, batch, drawn)
