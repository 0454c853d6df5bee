"""The log-probabilities of finished solutions' moves, all in one pass of the decoder."""

from typing import Any

import torch
from torch import Tensor

from routebench.neural.fused import network as fused
from routebench.neural.tensors.networks import AnyNetwork
from routebench.neural.tensors.walk import Course, View, Walk
from routebench.neural.training.sampling import Minibatch
from routebench.problems import END


def log_chances(
    network: AnyNetwork,
    encoded: Any,
    batch: Minibatch,
    moves: Tensor,
    chosen: Tensor | None = None,
    chances: Tensor | None = None,
) -> Tensor:
    """By instance, and then for all samples' moves in a row, or for the `chosen` places in it.

    The `chances` that the sampler reported spare the kernels the way ahead.
    """
    if isinstance(encoded, fused.Fused):
        every = torch.arange(moves[0].numel()).expand(len(moves), -1)
        places = every if chosen is None else chosen
        known = None if chances is None else chances.flatten(1).gather(1, places).log()
        return fused.log_chances(encoded, batch.instances, batch.rules, moves, places, known)
    view, made = _views(batch.course, moves), moves.flatten(1).long()
    logits = network.replayed(encoded, view, moves.shape[2])
    taken = logits.log_softmax(-1).gather(2, made.clamp(min=0)[..., None])[..., 0]
    taken = taken.masked_fill(made == END, 0.0)
    return taken if chosen is None else taken.gather(1, chosen)


def thin_out(
    weights: Tensor, chances: Tensor, count: int, offsets: Tensor
) -> tuple[Tensor, Tensor]:
    """`count` places in each row, and weights for them that keep the gradient's expectation.

    A move that was all but certain has next to no gradient. So moves are drawn in proportion to
    their weight and their doubt, at even intervals from an offset between 0 and 1.
    """
    worth = weights.abs().double() * (1 - chances).clamp(min=0).sqrt()
    sums = worth.cumsum(1)
    interval = sums[:, -1:] / count
    marks = (torch.arange(count, device=sums.device) + offsets[:, None]) * interval
    places = torch.searchsorted(sums, marks, right=True).clamp(max=sums.shape[1] - 1)
    scale = (interval / worth.gather(1, places)).nan_to_num(0.0, 0.0)
    return places, weights.gather(1, places) * scale.float()


@torch.no_grad()
def _views(course: Course, moves: Tensor) -> View:
    """Only the states are followed step by step. What may be done in them is worked out at once."""
    walk, history = Walk(course, moves.shape[1]), []
    for nodes in moves.clamp(min=0).long().unbind(2):
        history.append(walk.state())
        walk.move(nodes)
    for name in history[0]:
        setattr(walk, name, torch.stack([state[name] for state in history], 2).flatten(1, 2))
    return walk.view()
