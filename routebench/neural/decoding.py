"""From instances to routes, with whichever implementation of the model suits the device."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.randomness import streams
from routebench.neural.architecture import Architecture, Weights
from routebench.neural.compiled.halves import pack_halves
from routebench.neural.compiled.model import CompiledModel
from routebench.neural.compiled.packing import pack
from routebench.neural.policy import Policy
from routebench.neural.rules import Rules, rules_for
from routebench.neural.weights import load_unchanged
from routebench.problems import END, Instances, Routes

_opening = threading.Lock()


class Model(Protocol):
    architecture: Architecture

    def decode(
        self, instances: Instances, rules: Rules, policy: Policy, streams: Words
    ) -> tuple[Ints, Floats]:
        """Moves by instance, solution and step; and each solution's cost, up to a constant."""


def open_model(file: Path, expected: str, device: str, precision: str) -> Model:
    with _opening:
        return _open_model(file, expected, device, precision)


@lru_cache(maxsize=4)
def _open_model(file: Path, expected: str, device: str, precision: str) -> Model:
    return model_for(load_unchanged(file, expected), device, precision)


def is_compiled(shape: Architecture, device: str) -> bool:
    return device == "cpu" and shape.model == "attention"


def model_for(weights: Weights, device: str, precision: str = "float32") -> Model:
    if is_compiled(weights.architecture, device):
        return CompiledModel(weights, pack_halves if precision == "bf16" else pack)
    from routebench.neural.tensors.model import TensorModel

    return TensorModel(weights, device, half=precision == "bf16")


def best_routes(
    model: Model, instances: Instances, policy: Policy, seed: int, views: int
) -> Routes:
    rules, rngs = rules_for(instances, model.architecture), streams(instances, seed)
    best, lowest = model.decode(instances, rules, policy, rngs)
    for view in range(1, views):
        rules = rules_for(instances, model.architecture, view)
        moves, costs = model.decode(instances, rules, policy, rngs)
        best, lowest = np.where((costs < lowest)[..., None], moves, best), np.minimum(costs, lowest)
    return as_routes(best[:, 0], instances)


def as_routes(moves: Ints, instances: Instances) -> Routes:
    """Leave out the final return to the depot, which a solution implies."""
    lengths = Routes(moves).lengths()
    visits = moves[:, : lengths.max() + 1].copy()
    if instances.has_depot:
        ends = np.arange(len(visits)), lengths - 1
        visits[ends] = np.where(visits[ends] == 0, END, visits[ends])
    return Routes(visits)
