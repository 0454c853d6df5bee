"""The baselines of REINFORCE."""

import numpy as np
import torch
from torch import Tensor, nn

from routebench.common.arrays import Floats
from routebench.neural.decoding.backends import DecodingBackend, backend_for
from routebench.neural.decoding.config import DecodeConfig
from routebench.neural.decoding.rules import rules_for
from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.attention import NodeEncoder
from routebench.neural.models.attention_shapes import WIDTH
from routebench.neural.models.base import Network
from routebench.neural.training.backend import Minibatch, TrainingBackend
from routebench.neural.training.distributed import ProcessGroup
from routebench.neural.training.generators import EVALUATIONS, generate_instances, generator
from routebench.neural.training.optimising import ModuleOptimiser, part_of, within
from routebench.neural.training.recipe import Recipe
from routebench.problems import Instances

_DECAY = 0.8
_SIGNIFICANCE = 0.05


class Baseline:
    """The mean cost of an instance's samples: POMO's shared baseline (Kwon et al. 2020)."""

    def __init__(
        self, recipe: Recipe, network: Network, backend: TrainingBackend, group: ProcessGroup
    ) -> None:
        self.recipe, self.network, self.backend, self.group = recipe, network, backend, group

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        """How much better than expected each sample is."""
        return costs.mean(1, keepdim=True) - costs

    def end_epoch(self) -> None:
        pass

    def state(self) -> dict[str, Tensor]:
        return {}

    def load(self, state: dict[str, Tensor]) -> None:
        pass


class StandardisedBaseline(Baseline):
    """In units of the samples' spread, so that instances of all sizes count alike."""

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        return super().advantages(batch, costs, step) / (costs.std(1, keepdim=True) + 1e-3)


class ExponentialBaseline(Baseline):
    mean = np.nan

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        latest = self.group.mean(costs.mean().item())
        self.mean = latest if np.isnan(self.mean) else _DECAY * self.mean + (1 - _DECAY) * latest
        return self.mean - costs

    def state(self) -> dict[str, Tensor]:
        return {"mean": torch.tensor(self.mean, dtype=torch.float64)}

    def load(self, state: dict[str, Tensor]) -> None:
        self.mean = state["mean"].item()


class RolloutBaseline(ExponentialBaseline):
    """The greedy cost of the best policy so far. The first epoch has the exponential baseline."""

    # The frozen policy's costs on the evaluation set, which is drawn anew with each replacement.
    _evaluated: Floats | None

    def __init__(
        self, recipe: Recipe, network: Network, backend: TrainingBackend, group: ProcessGroup
    ) -> None:
        super().__init__(recipe, network, backend, group)
        self._freeze(network.weights(), 0)

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        if step < self.recipe.steps:
            return super().advantages(batch, costs, step)
        return torch.as_tensor(self._greedy(self._model, batch.instances)).to(costs) - costs

    def end_epoch(self) -> None:
        from scipy.stats import ttest_rel

        recipe, weights = self.recipe, self.network.weights()
        rng = generator(recipe.seed, EVALUATIONS, self.replacements)
        instances = generate_instances(recipe, rng, recipe.evaluation, recipe.n)
        if self._evaluated is None:
            self._evaluated = self._greedy(self._model, instances)
        candidate = self._greedy(backend_for(weights, self.group.device.type), instances)
        differ = np.ptp(candidate - self._evaluated) > 0
        test = ttest_rel(candidate, self._evaluated, alternative="less") if differ else None
        if self.group.mean(test.pvalue.item() if test else 1.0) < _SIGNIFICANCE:
            self._freeze(weights, self.replacements + 1)

    def state(self) -> dict[str, Tensor]:
        frozen = {name: torch.from_numpy(value) for name, value in self._frozen.tensors.items()}
        count = {"replacements": torch.tensor(self.replacements)}
        return super().state() | within("frozen", frozen) | count

    def load(self, state: dict[str, Tensor]) -> None:
        super().load(state)
        tensors = {name: value.numpy() for name, value in part_of("frozen", state).items()}
        self._freeze(self._frozen._replace(tensors=tensors), int(state["replacements"]))

    def _freeze(self, weights: Weights, replacements: int) -> None:
        self._frozen, self.replacements = weights, replacements
        self._model = backend_for(weights, self.group.device.type)
        self._evaluated = None

    def _greedy(self, model: DecodingBackend, instances: Instances) -> Floats:
        def work(rows: slice) -> tuple[Floats]:
            part = instances[rows]
            rules, streams = rules_for(part, model.architecture), np.zeros((len(part), 1), "u8")
            return (model.decode(part, rules, DecodeConfig(), streams)[1],)

        return self.backend.map_rows(work, len(instances))[0]


class _CriticNetwork(NodeEncoder):
    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))


class CriticBaseline(Baseline):
    def __init__(
        self, recipe: Recipe, network: Network, backend: TrainingBackend, group: ProcessGroup
    ) -> None:
        super().__init__(recipe, network, backend, group)
        self._critic = _CriticNetwork(recipe.architecture)
        self._optimiser = ModuleOptimiser(self._critic, recipe.optimiser, group)

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        embeddings = self.backend.embeddings(self._critic, batch.features)
        errors: Tensor = self._critic.head(embeddings.mean(1)) - costs
        self._optimiser.step(errors.square().mean(), self.recipe.rate_at(step))
        return errors.detach()

    def state(self) -> dict[str, Tensor]:
        return self._optimiser.state()

    def load(self, state: dict[str, Tensor]) -> None:
        self._optimiser.load(state)


BASELINES: dict[str, type[Baseline]] = {
    "rollout": RolloutBaseline,
    "exponential": ExponentialBaseline,
    "critic": CriticBaseline,
    "mean": Baseline,
    "shared": StandardisedBaseline,
    "multistart": Baseline,
}
