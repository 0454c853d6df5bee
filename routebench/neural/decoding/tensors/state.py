"""Partial solutions as tensors, by instance and sample. They move by the rules of `rules`."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from routebench.neural.decoding.rules import (
    LATEST,
    MOST_PICKED,
    OPENS,
    Kind,
    Rules,
    advance,
    is_over,
    may_return,
    overrun,
    resources_after,
    step_cost,
    usage_after,
    waiting_time,
)
from routebench.neural.models.base import Observation, pairwise_distances
from routebench.problems import END, Instances, Metric


class InstanceData(NamedTuple):
    """`Rules` on a device, with the scaled distances."""

    kind: Kind
    features: Tensor
    need: Tensor
    use: Tensor
    ceiling: Tensor
    gain: Tensor
    budget: Tensor
    quota: Tensor
    unit: Tensor
    pace: Tensor
    limits: Tensor
    legs: Tensor

    @classmethod
    def of(cls, instances: Instances, rules: Rules, device: str | torch.device) -> Self:
        *arrays, scale = (torch.as_tensor(array, device=device) for array in rules[1:])
        if instances.metric == Metric.EXACT:
            legs = pairwise_distances(torch.tensor(instances.geometry, device=device))
        else:
            legs = torch.as_tensor(instances.distance_matrix(), device=device)
        if rules.kind.is_open:
            legs[..., 0] = 0
        return cls._make([rules.kind, *arrays, (legs * scale[:, None, None]).float()])


class DecodingState:
    def __init__(self, data: InstanceData, samples: int) -> None:
        self.data, kind = data, data.kind
        count, nodes = data.use.shape
        self.used = data.use.new_zeros(count, samples)
        self.cost = self.used.double()
        self.over = self.used.bool()
        self.current = self.first = self.used.long() - int(not kind.has_depot)
        self.left = data.use[:, None].repeat(1, samples, 1) if kind.splits else None
        self.resources = self.used.new_zeros(count, samples, 3) if kind.has_resources else None
        self.unserved = self.over.new_ones(count, samples, nodes)
        self.unserved[..., 0] = not kind.has_depot
        if self.left is not None:
            self.unserved &= self.left > 0
        self._waiting = self.unserved.sum(-1)
        self._rows = torch.arange(count, device=self.used.device)[:, None]

    def snapshot(self) -> dict[str, Tensor]:
        """The attributes that `observation` depends on. No move changes their tensors in place."""
        names = "current", "first", "used", "over", "unserved", "left", "resources"
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def observation(self) -> Observation:
        """A solution that is over may go to node 0, so that there is always a move."""
        data, kind = self.data, self.data.kind
        legs = data.legs[self._rows, self.current] * (self.current >= 0)[..., None]
        weight = usage_after(kind, self.used[..., None], data.need[:, None], legs)
        action_mask = self.unserved & (weight <= data.ceiling[:, None]) & ~self.over[..., None]
        left = None if self.left is None else self.left * data.unit[:, None, None]
        if self.resources is not None:
            resources, pace = self.resources.split(1, -1), data.pace[:, None, None]
            ceilings = data.limits[:, LATEST : MOST_PICKED + 1].split(1, 1)
            action_mask &= overrun(resources, legs, pace, *ceilings) <= 0
            left = waiting_time(resources[0], legs, pace, data.limits[:, OPENS, None])
        if kind.has_depot:
            stuck, home = ~action_mask.any(-1), self.current == 0
            action_mask[..., 0] = may_return(kind, home, self.used, data.quota[:, None], stuck)
        else:
            action_mask[..., 0] |= self.over
        room = (data.budget[:, None] - self.used) * data.unit[:, None]
        return Observation(self.current, self.first, room, action_mask, legs, left)

    def move(self, node: Tensor) -> Tensor:
        """Go to these nodes, and return them, or END for the solutions that were over."""
        data, kind, rows, place = self.data, self.data.kind, self._rows, node[..., None]
        leg = data.legs[rows, self.current, node] * (self.current >= 0)
        due = data.use[rows, node] if self.left is None else self.left.gather(2, place)[..., 0]
        self.used, left = advance(kind, node, self.used, data.budget[:, None], due, leg)
        if self.left is not None:
            self.left = self.left.scatter(2, place, left[..., None])
        if self.resources is not None:
            own, before = data.limits[rows, OPENS:, node].unbind(-1), self.resources.unbind(-1)
            after = resources_after(before, node, leg, data.pace[:, None], *own)
            self.resources = torch.stack(after, -1)
        self._waiting -= (self.unserved.gather(2, place)[..., 0] & (left == 0)).long()
        self.unserved = self.unserved.scatter(2, place, left[..., None] != 0)
        self.current, self.first = node, torch.where(self.first < 0, node, self.first)
        ends = is_over(kind, node, self._waiting == 0)
        length = leg.double() + data.legs[rows, node, self.first] * ends
        self.cost += step_cost(kind, length, data.gain[rows, node]) * ~self.over
        made, self.over = node.masked_fill(self.over, END), self.over | ends
        return made
