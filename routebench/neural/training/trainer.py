"""What the training loop needs of an algorithm."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from routebench.common.errors import InputError
from routebench.neural.models.base import new_network
from routebench.neural.training.distributed import ProcessGroup
from routebench.neural.training.optimising import ModuleOptimiser, part_of, within
from routebench.neural.training.recipe import Schedule
from routebench.neural.training.starting import network_options
from routebench.neural.weights import load_weights, save_weights, weights_file


class Trainer(ABC):
    def __init__(self, recipe: Schedule, group: ProcessGroup) -> None:
        self.network, self.group = new_network(recipe.architecture), group
        self._optimiser = ModuleOptimiser(self.network, recipe.optimiser, group)

    @abstractmethod
    def step(self, step: int) -> int:
        """Return the number of instances that all processes have learned from."""

    @abstractmethod
    def validate(self) -> dict[str, float]: ...

    def end_epoch(self) -> None:
        return

    def start_from(self, path: Path) -> None:
        """Take over a network of this shape, which may be for a related problem."""
        (arch, theirs), ours = load_weights(weights_file(path)), self.network.state_dict()
        wanted = asdict(self.network.architecture)
        for name, value in network_options(asdict(arch)).items():
            harmless = name == "exact_loads" or (name == "centred" and not arch.has_depot)
            if wanted[name] != value and not harmless:
                raise InputError(f"{path} holds a network with {name}={value}, not {wanted[name]}")
        if arch.problem == "cvrp" and self.network.architecture.has_resources:
            more = ours["embed.weight"].shape[1] - theirs["embed.weight"].shape[1]
            theirs["embed.weight"] = np.pad(theirs["embed.weight"], ((0, 0), (0, more)))
        for name in sorted((ours.keys() | theirs.keys()) - {"remaining"}):
            if name not in theirs or name not in ours or theirs[name].shape != ours[name].shape:
                problems = f"{arch.problem}, which does not fit {wanted['problem']}"
                raise InputError(f"{path} holds a network for {problems}")
        blank = {name: np.zeros(value.shape, np.float32) for name, value in ours.items()}
        self.network.load_state_dict({k: torch.tensor((blank | theirs)[k]) for k in ours})

    def save_model(self, path: Path, **about: Any) -> None:
        save_weights(path, self.network.weights(), **about)

    def state(self) -> dict[str, Tensor]:
        return within("policy", self._optimiser.state())

    def load(self, state: dict[str, Tensor]) -> None:
        self._optimiser.load(part_of("policy", state))
