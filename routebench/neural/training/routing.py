"""Training a routing policy, by REINFORCE or by imitating ruin-recreate."""

from collections.abc import Callable
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from routebench.common.defaults import VALIDATION_SEED
from routebench.datasets.generated import InstanceSet
from routebench.neural.decoding.backends import backend_for, best_routes
from routebench.neural.decoding.config import MULTISTART_SAMPLE, SAMPLE, DecodeConfig
from routebench.neural.decoding.rules import rules_for
from routebench.neural.training.backend import Minibatch, Samples, training_backend
from routebench.neural.training.baselines import BASELINES, Baseline
from routebench.neural.training.distributed import ProcessGroup
from routebench.neural.training.generators import BATCHES, generate_instances, generator
from routebench.neural.training.imitation import expert_moves, search_solutions
from routebench.neural.training.optimising import part_of, within
from routebench.neural.training.recipe import Recipe
from routebench.neural.training.trainer import Trainer
from routebench.problems import Instances, Routes
from routebench.problems.variants import ALL_VARIANTS, VARIANTS

_REFERENCE_EFFORT = 100


class RoutingTrainer(Trainer):
    def __init__(self, recipe: Recipe, group: ProcessGroup) -> None:
        super().__init__(recipe, group)
        self.backend = training_backend(recipe.architecture, group.device.type, recipe.precision)
        self.recipe = recipe
        # The mean objective of a strong solver on the validation set, by n.
        self._references: dict[str, Tensor] = {}

    @cached_property
    def baseline(self) -> Baseline:
        """Made on first use, so that it sees the weights that training starts from."""
        kind = Baseline if self.recipe.algorithm == "imitation" else BASELINES[self.recipe.baseline]
        return kind(self.recipe, self.network, self.backend, self.group)

    def step(self, step: int) -> int:
        with self.backend.step_context():
            return self._step(step)

    def _step(self, step: int) -> int:
        recipe, group = self.recipe, self.group
        sizes = generator(recipe.seed, BATCHES, step, group.size)
        n = recipe.skewed(int(sizes.randint(recipe.sizes[0], recipe.n + 1)))
        rng = generator(recipe.seed, BATCHES, step, group.rank)
        count = ceil(recipe.batch * recipe.n / n / group.size)
        instances = generate_instances(recipe, rng, count, n)
        rules = rules_for(instances, self.network.architecture)
        batch = Minibatch(instances, rules, group.device)
        encoded = self.backend.encode(self.network, batch)
        if recipe.algorithm == "imitation":
            loss = self._imitation_loss(encoded, batch)
        else:
            loss = self._reinforce_loss(encoded, batch, step, rng)
        self._optimiser.step(loss, recipe.rate_at(step))
        return len(instances) * group.size

    def _imitation_loss(self, encoded: Any, batch: Minibatch) -> Tensor:
        moves = torch.tensor(expert_moves(batch.instances, batch.rules), device=self.group.device)
        log_probs = self.backend.log_probs(encoded, batch, Samples(moves[:, None], torch.empty(0)))
        # A route that fits exactly may be just out of reach in float32. The kernels give that 0.
        return -log_probs.nan_to_num(neginf=0.0).mean()

    def _reinforce_loss(
        self, encoded: Any, batch: Minibatch, step: int, rng: np.random.RandomState
    ) -> Tensor:
        recipe, n = self.recipe, batch.instances.n
        decode_type = MULTISTART_SAMPLE if recipe.baseline == "multistart" else SAMPLE
        size = (recipe.samples or n) if recipe.shares_baseline else 1
        drawn = self.backend.sample(encoded, batch, DecodeConfig(decode_type, size, keep_all=True))
        advantages, chosen = self.baseline.advantages(batch, drawn.costs, step), None

        def weigh(log_probs: Tensor) -> Tensor:
            """Adding the entropy bonuses of later moves too would reward long routes."""
            surprise = -log_probs.view_as(drawn.moves).nan_to_num(neginf=0.0)
            weights = (advantages[..., None] + recipe.entropy_at(step, n) * surprise) / size
            if decode_type == MULTISTART_SAMPLE:  # The first move was not the policy's choice.
                weights[..., 0] = 0
            return weights.flatten(1)

        if recipe.moves and drawn.probs is not None:
            offsets = torch.tensor(rng.uniform(size=len(drawn.moves)))
            count, weights = ceil(recipe.moves * n / recipe.n), weigh(drawn.probs.log())
            chosen, weights = subsample_moves(weights, drawn.probs.flatten(1), count, offsets)
        log_probs = self.backend.log_probs(encoded, batch, drawn, chosen)
        if chosen is None:
            weights = weigh(log_probs.detach())
        return -(weights * log_probs).sum(1).mean()

    def end_epoch(self) -> None:
        self.baseline.end_epoch()

    def validate(self) -> dict[str, float]:
        """The greedy objective, and its gap in percent to the built-in search's."""
        model = backend_for(self.network.weights(), self.group.device.type)
        figures: dict[str, float] = {}
        problems = list(VARIANTS) if self.recipe.problem == ALL_VARIANTS else [self.recipe.problem]
        count = ceil(self.recipe.validation / len(problems))
        for n in dict.fromkeys(self.recipe.sizes):
            sets = [InstanceSet(problem, n, VALIDATION_SEED).first(count) for problem in problems]
            if str(n) not in self._references:
                best = _mean(sets, lambda each: search_solutions(each, _REFERENCE_EFFORT))
                self._references[str(n)] = torch.tensor(best, dtype=torch.float64)
            mean = _mean(sets, lambda each: best_routes(model, each, DecodeConfig(), 0, 1))
            gap = float(sets[0].gap(mean, self._references[str(n)].item()))
            figures |= {f"objective_{n}": mean, f"gap_{n}": gap}
        return figures

    def state(self) -> dict[str, Tensor]:
        state = super().state() | within("reference", self._references)
        return state | within("baseline", self.baseline.state())

    def load(self, state: dict[str, Tensor]) -> None:
        super().load(state)
        self.baseline.load(part_of("baseline", state))
        self._references = part_of("reference", state)


def _mean(sets: list[Instances], solve: Callable[[Instances], Routes]) -> float:
    return float(np.mean([each.check(each.complete(solve(each))).objective for each in sets]))


def subsample_moves(
    weights: Tensor, probs: Tensor, count: int, offsets: Tensor
) -> tuple[Tensor, Tensor]:
    """`count` places in each row, and weights for them that keep the gradient's expectation.

    A move that was all but certain has next to no gradient. So moves are drawn in proportion to
    their weight and their uncertainty, at even intervals from an offset between 0 and 1.
    """
    worth = weights.abs().double() * (1 - probs).clamp(min=0).sqrt()
    sums = worth.cumsum(1)
    interval = sums[:, -1:] / count
    points = (torch.arange(count, device=sums.device) + offsets[:, None]) * interval
    places = torch.searchsorted(sums, points, right=True).clamp(max=sums.shape[1] - 1)
    scale = (interval / worth.gather(1, places)).nan_to_num(0.0, 0.0)
    return places, weights.gather(1, places) * scale.float()
