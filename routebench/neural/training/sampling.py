"""Solutions from a network in training, without gradients."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from routebench.arrays import Floats, Ints, Words
from routebench.kernels.distances import spaces
from routebench.neural.architecture import Weights
from routebench.neural.compiled.model import decode
from routebench.neural.compiled.packing import pack_decoder, pack_projections, pack_query
from routebench.neural.policy import Policy
from routebench.neural.rules import Rules
from routebench.neural.tensors.network import Network
from routebench.neural.tensors.networks import AnyNetwork
from routebench.neural.tensors.rollouts import roll_out
from routebench.neural.tensors.threads import in_threads
from routebench.neural.tensors.walk import Course
from routebench.problems import END, Instances


class Minibatch(NamedTuple):
    instances: Instances
    rules: Rules
    course: Course
    streams: Words


class Samples(NamedTuple):
    """By instance, sample and step. Only the compiled decoder reports its moves' `chances`."""

    moves: Tensor
    costs: Tensor
    chances: Tensor | None = None


@torch.no_grad()
def sample(network: AnyNetwork, encoded: Any, batch: Minibatch, policy: Policy) -> Samples:
    device, steps = batch.course.features.device, batch.rules.most_steps()
    if isinstance(network, Network) and device.type == "cpu":
        moves, costs, chances = _compiled(network, encoded, batch, policy, steps)
    else:
        words, chances = torch.tensor(batch.streams.view(np.int64), device=device), None
        given = batch.course, policy, words, range(policy.size), steps
        moves, costs = roll_out(network.stepwise(encoded), *given)
    used = int((moves != END).sum(2).max())
    return Samples(
        moves[..., :used], costs.float(), chances if chances is None else chances[..., :used]
    )


def _compiled(
    network: Network, encoded: Any, batch: Minibatch, policy: Policy, steps: int
) -> tuple[Tensor, Tensor, Tensor | None]:
    own = {k: v.detach().numpy() for k, v in network.named_parameters(recurse=False)}
    decoder = pack_decoder(Weights(network.architecture, own))
    projections, graphs = encoded.projections.detach().numpy(), encoded.graph.detach().numpy()
    (metric, geometry), count = spaces(batch.instances), len(graphs)
    chances = np.ones((count, policy.size, steps), np.float32)

    def work(rows: slice) -> tuple[Ints, Floats]:
        packed = pack_projections(projections[rows]), pack_query(graphs[rows])
        problem = batch.rules.rows(rows), metric, geometry[rows]
        return decode(decoder, packed, problem, policy, batch.streams[rows], steps, chances[rows])

    moves, costs = map(torch.from_numpy, in_threads(work, count))
    return moves, costs, torch.from_numpy(chances)
