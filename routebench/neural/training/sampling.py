"""Solutions from a network in training, without gradients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.distances import spaces
from routebench.kernels.randomness import streams
from routebench.neural.compiled.model import decode
from routebench.neural.compiled.tables import Encodings
from routebench.neural.fused.network import Fused
from routebench.neural.policy import Policy
from routebench.neural.rules import Rules
from routebench.neural.tensors.networks import AnyNetwork
from routebench.neural.tensors.rollouts import roll_out
from routebench.neural.tensors.threads import in_threads
from routebench.neural.tensors.walk import Course
from routebench.problems import END, Instances


@dataclass
class Minibatch:
    instances: Instances
    rules: Rules
    device: torch.device

    @cached_property
    def features(self) -> Tensor:
        return torch.as_tensor(self.rules.features, device=self.device)

    @cached_property
    def course(self) -> Course:
        return Course.of(self.instances, self.rules, self.device)

    @cached_property
    def streams(self) -> Words:
        return streams(self.instances, 0)


class Samples(NamedTuple):
    """By instance, sample and step. Only the compiled decoder reports its moves' `chances`."""

    moves: Tensor
    costs: Tensor
    chances: Tensor | None = None


@torch.no_grad()
def sample(network: AnyNetwork, encoded: Any, batch: Minibatch, policy: Policy) -> Samples:
    device, steps = batch.device, batch.rules.most_steps()
    if isinstance(encoded, Fused):
        moves, costs, chances = _compiled(encoded, batch, policy, steps)
    else:
        words, chances = torch.tensor(batch.streams.view(np.int64), device=device), None
        given = batch.course, policy, words, range(policy.size), steps
        moves, costs = roll_out(network.stepwise(encoded), *given)
    used = int((moves != END).sum(2).max())
    return Samples(
        moves[..., :used], costs.float(), chances if chances is None else chances[..., :used]
    )


def _compiled(
    encoded: Fused, batch: Minibatch, policy: Policy, steps: int
) -> tuple[Tensor, Tensor, Tensor | None]:
    (metric, geometry), count = spaces(batch.instances), len(batch.instances)
    chances = np.ones((count, policy.size, steps), np.float32)

    words = batch.streams

    def work(rows: slice) -> tuple[Ints, Floats]:
        encodings = Encodings(*(part[rows] for part in encoded.encodings))
        problem = batch.rules.rows(rows), metric, geometry[rows]
        return decode(encoded.packed, encodings, problem, policy, words[rows], steps, chances[rows])

    moves, costs = map(torch.from_numpy, in_threads(work, count))
    return moves, costs, torch.from_numpy(chances)
