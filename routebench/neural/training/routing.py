"""Training a routing policy, by REINFORCE or by imitating ruin-recreate."""

from contextlib import nullcontext
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from routebench.common.defaults import VALIDATION_SEED
from routebench.datasets.generated import InstanceSet
from routebench.neural.compiled.halves import pack_halves
from routebench.neural.compiled.pairs import pack_pairs
from routebench.neural.decoding import best_routes, is_compiled, model_for
from routebench.neural.fused.network import FusedNetwork
from routebench.neural.policy import SAMPLE, SAMPLE_EVERY_START, Policy
from routebench.neural.rules import rules_for
from routebench.neural.tensors.networks import new_network, weights_of
from routebench.neural.tensors.threads import threads_lent
from routebench.neural.training.baselines import BASELINES, Baseline
from routebench.neural.training.drawing import BATCHES, fresh, generator
from routebench.neural.training.optimising import part_of, within
from routebench.neural.training.recipe import Recipe
from routebench.neural.training.replay import log_chances, thin_out
from routebench.neural.training.sampling import Minibatch, sample
from routebench.neural.training.teaching import searched, taught_moves
from routebench.neural.training.team import Team
from routebench.neural.training.trainer import Trainer

_REFERENCE_EFFORT = 100


class RoutingTrainer(Trainer):
    def __init__(self, recipe: Recipe, team: Team) -> None:
        shape, half = recipe.architecture, recipe.precision == "bf16"
        self._compiled = is_compiled(shape, team.device.type)
        self._autocast = half and not self._compiled
        packer = pack_halves if half else pack_pairs
        network = FusedNetwork(shape, packer) if self._compiled else new_network(shape)
        super().__init__(network, recipe.optimiser, team)
        self.recipe = recipe
        # The mean objective of a strong solver on the validation set, by n.
        self._references: dict[str, Tensor] = {}

    @cached_property
    def baseline(self) -> Baseline:
        """Made on first use, so that it sees the weights that training starts from."""
        kind = Baseline if self.recipe.algorithm == "imitation" else BASELINES[self.recipe.baseline]
        return kind(self.recipe, self.network, self.team)

    def step(self, step: int) -> int:
        with threads_lent() if self._compiled else nullcontext():
            return self._step(step)

    def _step(self, step: int) -> int:
        recipe, team = self.recipe, self.team
        sizes = generator(recipe.seed, BATCHES, step, team.size)
        n = recipe.skewed(int(sizes.randint(recipe.sizes[0], recipe.n + 1)))
        rng = generator(recipe.seed, BATCHES, step, team.rank)
        instances = fresh(recipe, rng, ceil(recipe.batch * recipe.n / n / team.size), n)
        rules = rules_for(instances, self.network.architecture)
        batch = Minibatch(instances, rules, team.device)
        with torch.autocast(team.device.type, torch.bfloat16, self._autocast):
            encoded = self.network.encode(batch.features)
        if recipe.algorithm == "imitation":
            loss = self._imitation_loss(encoded, batch)
        else:
            loss = self._reinforce_loss(encoded, batch, step, rng)
        self._descent.step(loss, recipe.rate_at(step))
        return len(instances) * team.size

    def _imitation_loss(self, encoded: Any, batch: Minibatch) -> Tensor:
        moves = torch.tensor(taught_moves(batch.instances, batch.rules), device=self.team.device)
        chances = log_chances(self.network, encoded, batch, moves[:, None])
        # A route that fits exactly may be just out of reach in float32. The kernels give that 0.
        return -chances.nan_to_num(neginf=0.0).mean()

    def _reinforce_loss(
        self, encoded: Any, batch: Minibatch, step: int, rng: np.random.RandomState
    ) -> Tensor:
        recipe, n = self.recipe, batch.instances.n
        mode = SAMPLE_EVERY_START if recipe.baseline == "multistart" else SAMPLE
        size = (recipe.samples or n) if recipe.shares_baseline else 1
        drawn = sample(self.network, encoded, batch, Policy(mode, size, keep_all=True))
        advantages, chosen = self.baseline.advantages(batch, drawn.costs, step), None

        def weigh(logarithms: Tensor) -> Tensor:
            """A move earns its own surprise only. With later moves' too, long routes would gain."""
            surprise = -logarithms.view_as(drawn.moves).nan_to_num(neginf=0.0)
            weights = (advantages[..., None] + recipe.entropy_at(step, n) * surprise) / size
            weights[..., 0] *= mode == SAMPLE  # A forced move is none of the policy's doing.
            return weights.flatten(1)

        if recipe.moves and drawn.chances is not None:
            offsets = torch.tensor(rng.uniform(size=len(drawn.moves)))
            count, weights = ceil(recipe.moves * n / recipe.n), weigh(drawn.chances.log())
            chosen, weights = thin_out(weights, drawn.chances.flatten(1), count, offsets)
        chances = log_chances(self.network, encoded, batch, drawn.moves, chosen, drawn.chances)
        return -((weigh(chances.detach()) if chosen is None else weights) * chances).sum(1).mean()

    def end_epoch(self) -> None:
        self.baseline.end_epoch()

    def validate(self) -> dict[str, float]:
        """The greedy objective, and its gap in percent to ruin-recreate's."""
        model = model_for(weights_of(self.network), self.team.device.type)
        figures: dict[str, float] = {}
        for n in dict.fromkeys(self.recipe.sizes):
            instances = InstanceSet(self.recipe.problem, n, VALIDATION_SEED).first(
                self.recipe.validation
            )
            if str(n) not in self._references:
                best = instances.check(searched(instances, _REFERENCE_EFFORT)).objective
                self._references[str(n)] = torch.tensor(best.mean())
            routes = instances.complete(best_routes(model, instances, Policy(), 0, 1))
            mean = float(instances.check(routes).objective.mean())
            gap = float(instances.gap(mean, self._references[str(n)].item()))
            figures |= {f"objective_{n}": mean, f"gap_{n}": gap}
        return figures

    def state(self) -> dict[str, Tensor]:
        state = super().state() | within("reference", self._references)
        return state | within("baseline", self.baseline.state())

    def load(self, state: dict[str, Tensor]) -> None:
        super().load(state)
        self.baseline.load(part_of("baseline", state))
        self._references = part_of("reference", state)
