"""What the course of a run needs of a way to train."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from routebench.common.errors import InputError
from routebench.neural.tensors.networks import weights_of
from routebench.neural.training.optimising import Descent, part_of, within
from routebench.neural.training.starting import network_options
from routebench.neural.training.team import Team
from routebench.neural.weights import load_weights, save_weights, weights_file


class Trainer(ABC):
    def __init__(self, network: Any, optimiser: str, team: Team) -> None:
        self.network, self.team = network, team
        self._descent = Descent(network, optimiser, team)

    @abstractmethod
    def step(self, step: int) -> int:
        """Return the number of instances that the team has learned from."""

    @abstractmethod
    def validate(self) -> dict[str, float]: ...

    def end_epoch(self) -> None:
        return

    def start_from(self, path: Path) -> None:
        """Take over a network of this shape, which may be for a related problem."""
        (shape, theirs), ours = load_weights(weights_file(path)), self.network.state_dict()
        wanted = asdict(self.network.architecture)
        for name, value in network_options(asdict(shape)).items():
            harmless = name == "exact_loads" or (name == "centred" and not shape.has_depot)
            if wanted[name] != value and not harmless:
                raise InputError(f"{path} holds a network with {name}={value}, not {wanted[name]}")
        for name in sorted((ours.keys() | theirs.keys()) - {"remaining"}):
            if name not in theirs or name not in ours or theirs[name].shape != ours[name].shape:
                problems = f"{shape.problem}, which does not fit {wanted['problem']}"
                raise InputError(f"{path} holds a network for {problems}")
        blank = {name: np.zeros(value.shape, np.float32) for name, value in ours.items()}
        self.network.load_state_dict({k: torch.tensor((blank | theirs)[k]) for k in ours})

    def save_model(self, path: Path, **about: Any) -> None:
        save_weights(path, weights_of(self.network), **about)

    def state(self) -> dict[str, Tensor]:
        return within("policy", self._descent.state())

    def load(self, state: dict[str, Tensor]) -> None:
        self._descent.load(part_of("policy", state))
