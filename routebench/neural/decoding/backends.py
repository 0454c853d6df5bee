"""From instances to routes, with whichever back end suits the model and the device."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.randomness import streams
from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.rules import Rules, rules_for
from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.registry import load_class
from routebench.neural.weights import load_unchanged
from routebench.problems import END, Instances, Routes

_opening = threading.Lock()


class DecodingBackend(Protocol):
    architecture: Architecture

    def decode(
        self, instances: Instances, rules: Rules, config: DecodeConfig, streams: Words
    ) -> tuple[Ints, Floats]:
        """Moves by instance, solution and step; and each solution's cost, up to a constant."""


def open_backend(file: Path, expected: str, device: str, precision: str) -> Any:
    with _opening:
        return _open_backend(file, expected, device, precision)


@lru_cache(maxsize=4)
def _open_backend(file: Path, expected: str, device: str, precision: str) -> Any:
    return backend_for(load_unchanged(file, expected), device, precision)


def backend_for(weights: Weights, device: str, precision: str = "float32") -> Any:
    """A `DecodingBackend`, or for a network of subproblems a `Scorer`."""
    family = weights.architecture.family
    compiled = family.cpu_decoding if device == "cpu" else None
    return load_class(compiled or family.tensor_decoding)(weights, device, precision)


def best_routes(
    backend: DecodingBackend,
    instances: Instances,
    config: DecodeConfig,
    seed: int,
    augmentations: int,
) -> Routes:
    rules, rngs = rules_for(instances, backend.architecture), streams(instances, seed)
    best, lowest = backend.decode(instances, rules, config, rngs)
    for augmentation in range(1, augmentations):
        rules = rules_for(instances, backend.architecture, augmentation)
        moves, costs = backend.decode(instances, rules, config, rngs)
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
