"""Ranked Reward (Laterre et al. 2018): self-play against the player's own recent returns."""

from math import ceil

import numpy as np
import torch
from torch import Tensor

from routebench.common.arrays import Floats
from routebench.common.defaults import VALIDATION_SEED
from routebench.kernels.randomness import streams
from routebench.neural.training.distributed import ProcessGroup
from routebench.neural.training.generators import BATCHES, generator
from routebench.neural.training.optimising import part_of, within
from routebench.neural.training.recipe import SelfPlayRecipe
from routebench.neural.training.threads import in_threads
from routebench.neural.training.trainer import Trainer
from routebench.neural.tree.playing import Examples, self_play, solve
from routebench.neural.tree.policy_value import pack_network
from routebench.neural.tree.search import reward
from routebench.problems import PROBLEMS
from routebench.problems.generators import Draw

_UPDATES, _BUCKETS = 4, 4


class SelfPlayTrainer(Trainer):
    def __init__(self, recipe: SelfPlayRecipe, group: ProcessGroup) -> None:
        super().__init__(recipe, group)
        self.recipe, self._sets = recipe, recipe.sets(VALIDATION_SEED)
        # The recent returns on each kind of set.
        self._buffers = {str(kind): torch.empty(0).double() for kind in range(len(self._sets))}

    def step(self, step: int) -> int:
        recipe, group, kind = self.recipe, self.group, step % len(self._sets)
        like, rng = self._sets[kind], generator(recipe.seed, BATCHES, step, group.rank)
        draw = Draw(rng, ceil(recipe.batch / group.size), like.n, **like.options())
        instances = PROBLEMS[recipe.problem].generate(draw)
        network = pack_network(self.network.weights())
        rngs, threshold = streams(instances, recipe.seed), self._threshold(kind)

        def work(rows: slice) -> tuple[np.ndarray, ...]:
            all_examples, returns = self_play(
                instances[rows], network, recipe.simulations, rngs[rows], threshold
            )
            games, *rest = map(np.concatenate, zip(*all_examples, strict=True))
            return returns, games + rows.start, *rest

        returns, *parts = in_threads(work, len(instances))
        recent = torch.cat([self._buffers[str(kind)], group.gather(torch.from_numpy(returns))])
        self._buffers[str(kind)], examples = recent[-recipe.buffer :], Examples(*parts)
        threshold = self._threshold(kind)
        ranked = threshold is not None
        outcomes = np.array([reward(value, threshold or 0, ranked) for value in returns])
        for positions in np.array_split(rng.permutation(len(examples.games)), _UPDATES):
            self._optimiser.step(self._loss(examples, outcomes, positions), recipe.rate_at(step))
        return len(instances) * group.size

    def validate(self) -> dict[str, float]:
        """The network alone, without search."""
        network, figures = pack_network(self.network.weights()), {}
        for kind, chosen in enumerate(self._sets):
            instances = chosen.first(self.recipe.validation)
            found = instances.check(solve(instances, network, 0, 0)).objective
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

    def _threshold(self, kind: int) -> float | None:
        if self.recipe.rank_free:
            return None
        recent = self._buffers[str(kind)].tolist() or [-1.0]
        return float(np.percentile(recent, self.recipe.percentile, method="lower"))

    def _loss(self, examples: Examples, outcomes: Floats, positions: np.ndarray) -> Tensor:
        """Positions with about as many moves go together, so that there is little padding."""
        starts, device = np.cumsum(examples.counts) - examples.counts, self.group.device
        total = 0 * self.network.value.weight.sum()
        by_size = positions[examples.counts[positions].argsort()]
        for bucket in filter(len, np.array_split(by_size, _BUCKETS)):
            places = np.arange(examples.counts[bucket].max())
            offered = places < examples.counts[bucket, None]
            rows = (starts[bucket, None] + places) * offered
            given = examples.features[rows], offered, examples.visits[rows] * offered
            features, mask, visits = (torch.as_tensor(part, device=device) for part in given)
            log_probs, values = self.network(features, mask)
            errors = values - torch.as_tensor(outcomes[examples.games[bucket]]).to(values)
            total = total + errors.square().sum() - (visits * log_probs).sum()
        return total / max(len(positions), 1)  # type: ignore[no-any-return]
