"""Partial solutions as tensors, by instance and sample. They move by the rules of `rules`."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from routebench.neural.rules import Kind, Rules, advance, burden, is_over, may_return, step_cost
from routebench.problems import END, Instances, Metric


class Course(NamedTuple):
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
    legs: Tensor

    @classmethod
    def of(cls, instances: Instances, rules: Rules, device: str | torch.device) -> Self:
        *arrays, scale = (torch.as_tensor(array, device=device) for array in rules[1:])
        if instances.metric == Metric.EXACT:
            points = torch.tensor(instances.geometry, device=device)
            legs = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
        else:
            legs = torch.as_tensor(instances.distance_matrix(), device=device)
        return cls._make([rules.kind, *arrays, (legs * scale[:, None, None]).float()])


class View(NamedTuple):
    """What the decoder is shown of some states. Before TSP's first step, nodes are -1."""

    current: Tensor
    first: Tensor
    room: Tensor
    possible: Tensor
    legs: Tensor
    left: Tensor | None


class Walk:
    def __init__(self, course: Course, samples: int) -> None:
        self.course, kind = course, course.kind
        count, nodes = course.use.shape
        self.used = course.use.new_zeros(count, samples)
        self.cost = self.used.double()
        self.over = self.used.bool()
        self.current = self.first = self.used.long() - int(not kind.has_depot)
        self.left = course.use[:, None].repeat(1, samples, 1) if kind.splits else None
        self.unserved = self.over.new_ones(count, samples, nodes)
        self.unserved[..., 0] = not kind.has_depot
        if self.left is not None:
            self.unserved &= self.left > 0
        self._waiting = self.unserved.sum(-1)
        self._rows = torch.arange(count, device=self.used.device)[:, None]

    def state(self) -> dict[str, Tensor]:
        """The attributes that `view` depends on. No move changes their tensors in place."""
        names = "current", "first", "used", "over", "unserved", "left"
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def view(self) -> View:
        """A solution that is over may go to node 0, so that there is always a move."""
        course, kind = self.course, self.course.kind
        legs = course.legs[self._rows, self.current] * (self.current >= 0)[..., None]
        weight = burden(kind, self.used[..., None], course.need[:, None], legs)
        possible = self.unserved & (weight <= course.ceiling[:, None]) & ~self.over[..., None]
        if kind.has_depot:
            stuck, home = ~possible.any(-1), self.current == 0
            possible[..., 0] = may_return(kind, home, self.used, course.quota[:, None], stuck)
        else:
            possible[..., 0] |= self.over
        room = (course.budget[:, None] - self.used) * course.unit[:, None]
        left = None if self.left is None else self.left * course.unit[:, None, None]
        return View(self.current, self.first, room, possible, legs, left)

    def move(self, node: Tensor) -> Tensor:
        """Go to these nodes, and return them, or END for the solutions that were over."""
        course, kind, rows, place = self.course, self.course.kind, self._rows, node[..., None]
        leg = course.legs[rows, self.current, node] * (self.current >= 0)
        due = course.use[rows, node] if self.left is None else self.left.gather(2, place)[..., 0]
        self.used, left = advance(kind, node, self.used, course.budget[:, None], due, leg)
        if self.left is not None:
            self.left = self.left.scatter(2, place, left[..., None])
        self._waiting -= (self.unserved.gather(2, place)[..., 0] & (left == 0)).long()
        self.unserved = self.unserved.scatter(2, place, left[..., None] != 0)
        self.current, self.first = node, torch.where(self.first < 0, node, self.first)
        ends = is_over(kind, node, self._waiting == 0)
        length = leg.double() + course.legs[rows, node, self.first] * ends
        self.cost += step_cost(kind, length, course.gain[rows, node]) * ~self.over
        made, self.over = node.masked_fill(self.over, END), self.over | ends
        return made
