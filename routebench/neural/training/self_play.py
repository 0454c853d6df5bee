"""Ranked Reward (Laterre et al. 2018): self-play against the player's own recent returns."""

from math import ceil

import numpy as np
import torch
from torch import Tensor

from routebench.common.arrays import Floats
from routebench.common.defaults import VALIDATION_SEED
from routebench.kernels.randomness import streams
from routebench.neural.tensors.guide import GuideNetwork
from routebench.neural.tensors.networks import weights_of
from routebench.neural.tensors.threads import in_threads
from routebench.neural.training.drawing import BATCHES, generator
from routebench.neural.training.optimising import part_of, within
from routebench.neural.training.recipe import SelfPlayRecipe
from routebench.neural.training.team import Team
from routebench.neural.training.trainer import Trainer
from routebench.neural.tree.guide import guide_of
from routebench.neural.tree.playing import Lesson, self_play, solve
from routebench.neural.tree.search import worth
from routebench.problems import PROBLEMS
from routebench.problems.generators import Draw

_UPDATES, _GROUPS = 4, 4


class SelfPlayTrainer(Trainer):
    def __init__(self, recipe: SelfPlayRecipe, team: Team) -> None:
        super().__init__(GuideNetwork(recipe.architecture), recipe.optimiser, team)
        self.recipe, self._sets = recipe, recipe.sets(VALIDATION_SEED)
        # The recent returns on each kind of set.
        self._buffers = {str(kind): torch.empty(0).double() for kind in range(len(self._sets))}

    def step(self, step: int) -> int:
        recipe, team, kind = self.recipe, self.team, step % len(self._sets)
        like, rng = self._sets[kind], generator(recipe.seed, BATCHES, step, team.rank)
        draw = Draw(rng, ceil(recipe.batch / team.size), like.n, **like.options())
        instances, guide = (
            PROBLEMS[recipe.problem].generate(draw),
            guide_of(weights_of(self.network)),
        )
        rngs, bar = streams(instances, recipe.seed), self._bar(kind)

        def work(rows: slice) -> tuple[np.ndarray, ...]:
            lessons, returns = self_play(
                instances[rows], guide, recipe.simulations, rngs[rows], bar
            )
            games, *rest = map(np.concatenate, zip(*lessons, strict=True))
            return returns, games + rows.start, *rest

        returns, *parts = in_threads(work, len(instances))
        recent = torch.cat([self._buffers[str(kind)], team.gather(torch.from_numpy(returns))])
        self._buffers[str(kind)], lesson = recent[-recipe.buffer :], Lesson(*parts)
        bar = self._bar(kind)
        outcomes = np.array([worth(value, bar or 0, bar is not None) for value in returns])
        for positions in np.array_split(rng.permutation(len(lesson.games)), _UPDATES):
            self._descent.step(self._loss(lesson, outcomes, positions), recipe.rate_at(step))
        return len(instances) * team.size

    def validate(self) -> dict[str, float]:
        """The network alone, without search."""
        guide, figures = guide_of(weights_of(self.network)), {}
        for kind, chosen in enumerate(self._sets):
            instances = chosen.first(self.recipe.validation)
            found = instances.check(solve(instances, guide, 0, 0)).objective
            name = f"{chosen.n}_bin{chosen.bin}" if chosen.bin else str(chosen.n)
            figures[f"objective_{name}"] = float(found.mean())
            if instances.perfect is not None:
                figures[f"optimal_{name}"] = float(100 * (found == instances.perfect).mean())
            figures[f"self_play_{name}"] = self._buffers[str(kind)].mean().item()
        return figures

    def state(self) -> dict[str, Tensor]:
        return super().state() | within("returns", self._buffers)

    def load(self, state: dict[str, Tensor]) -> None:
        super().load(state)
        self._buffers = part_of("returns", state)

    def _bar(self, kind: int) -> float | None:
        if self.recipe.rank_free:
            return None
        recent = self._buffers[str(kind)].tolist() or [-1.0]
        return float(np.percentile(recent, self.recipe.percentile, method="lower"))

    def _loss(self, lesson: Lesson, outcomes: Floats, positions: np.ndarray) -> Tensor:
        """Positions with about as many moves go together, so that there is little padding."""
        starts, device = np.cumsum(lesson.counts) - lesson.counts, self.team.device
        total = 0 * self.network.value.weight.sum()
        for group in filter(
            len, np.array_split(positions[lesson.counts[positions].argsort()], _GROUPS)
        ):
            places = np.arange(lesson.counts[group].max())
            offered = places < lesson.counts[group, None]
            rows = (starts[group, None] + places) * offered
            given = lesson.features[rows], offered, lesson.visits[rows] * offered
            features, mask, visits = (torch.as_tensor(part, device=device) for part in given)
            chances, values = self.network(features, mask)
            errors = values - torch.as_tensor(outcomes[lesson.games[group]]).to(values)
            total = total + errors.square().sum() - (visits * chances).sum()
        return total / max(len(positions), 1)  # type: ignore[no-any-return]
