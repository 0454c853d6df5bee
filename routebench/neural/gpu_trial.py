"""A program that decodes a few instances on the GPU and on the CPU, and fails if they differ."""

import sys

import numpy as np

from routebench.common.errors import describe
from routebench.datasets.generated import tiny_instances
from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.rules import rules_for
from routebench.neural.decoding.tensors.backend import TensorBackend
from routebench.neural.weights import bundled_file, load_weights

# Rounding may break a near tie the other way.
_LEAST_AGREEMENT = 0.9


def try_device(device: str) -> None:
    weights = load_weights(bundled_file("attention", "cvrp"))
    instances = tiny_instances("cvrp", 20, count=32)
    rules = rules_for(instances, weights.architecture)
    given = instances, rules, DecodeConfig(), np.zeros((len(instances), 1), np.uint64)
    there, here = (TensorBackend(weights, where).decode(*given)[0] for where in (device, "cpu"))
    if (agreement := (there == here).all(axis=2).mean()) < _LEAST_AGREEMENT:
        raise RuntimeError(f"only {agreement:.0%} of its routes are those of the CPU")


if __name__ == "__main__":
    try:
        try_device("cuda")
    except Exception as error:
        print(describe(error))
        sys.exit(1)
