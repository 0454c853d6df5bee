"""What REINFORCE holds a sampled solution's cost against."""

import numpy as np
import torch
from torch import Tensor, nn

from routebench.common.arrays import Floats
from routebench.kernels.processor import SHORT_PRODUCTS
from routebench.neural.architecture import WIDTH, Architecture, Weights
from routebench.neural.compiled.model import CompiledModel
from routebench.neural.compiled.pairs import pack_pairs
from routebench.neural.compiled.rounded import pack_rounded
from routebench.neural.decoding import Model, is_compiled, model_for
from routebench.neural.fused.network import FusedEncoder
from routebench.neural.policy import Policy
from routebench.neural.rules import rules_for
from routebench.neural.tensors.network import NodeEncoder
from routebench.neural.tensors.networks import AnyNetwork, weights_of
from routebench.neural.tensors.threads import in_threads
from routebench.neural.training.drawing import EVALUATIONS, fresh, generator
from routebench.neural.training.optimising import Descent, part_of, within
from routebench.neural.training.recipe import Recipe
from routebench.neural.training.sampling import Minibatch
from routebench.neural.training.team import Team
from routebench.problems import Instances

_DECAY = 0.8
_SIGNIFICANCE = 0.05


class Baseline:
    """As it stands, the mean of an instance's own samples (Kwon et al. 2020)."""

    def __init__(self, recipe: Recipe, network: AnyNetwork, team: Team) -> None:
        self.recipe, self.network, self.team = recipe, network, team

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        """How much better than expected each sample is."""
        return costs.mean(1, keepdim=True) - costs

    def end_epoch(self) -> None:
        pass

    def state(self) -> dict[str, Tensor]:
        return {}

    def load(self, state: dict[str, Tensor]) -> None:
        pass


class Standardised(Baseline):
    """In units of the samples' spread, so that instances of all sizes count alike."""

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        return super().advantages(batch, costs, step) / (costs.std(1, keepdim=True) + 1e-3)


class Exponential(Baseline):
    mean = np.nan

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        latest = self.team.mean(costs.mean().item())
        self.mean = latest if np.isnan(self.mean) else _DECAY * self.mean + (1 - _DECAY) * latest
        return self.mean - costs

    def state(self) -> dict[str, Tensor]:
        return {"mean": torch.tensor(self.mean, dtype=torch.float64)}

    def load(self, state: dict[str, Tensor]) -> None:
        self.mean = state["mean"].item()


class Rollout(Exponential):
    """The greedy cost of the best policy so far. The first epoch has the exponential baseline."""

    # The frozen policy's costs on the evaluation set, which is drawn anew with each replacement.
    _evaluated: Floats | None

    def __init__(self, recipe: Recipe, network: AnyNetwork, team: Team) -> None:
        super().__init__(recipe, network, team)
        self._freeze(weights_of(network), 0)

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        if step < self.recipe.steps:
            return super().advantages(batch, costs, step)
        return torch.as_tensor(self._greedy(self._model, batch.instances)).to(costs) - costs

    def end_epoch(self) -> None:
        from scipy.stats import ttest_rel

        recipe, weights = self.recipe, weights_of(self.network)
        rng = generator(recipe.seed, EVALUATIONS, self.replacements)
        instances = fresh(recipe, rng, recipe.evaluation, recipe.n)
        if self._evaluated is None:
            self._evaluated = self._greedy(self._model, instances)
        candidate = self._greedy(self._model_of(weights), instances)
        differ = np.ptp(candidate - self._evaluated) > 0
        test = ttest_rel(candidate, self._evaluated, alternative="less") if differ else None
        if self.team.mean(test.pvalue.item() if test else 1.0) < _SIGNIFICANCE:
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
        self._model = self._model_of(weights)
        self._evaluated = None

    def _model_of(self, weights: Weights) -> Model:
        if is_compiled(weights.architecture, self.team.device.type):
            return CompiledModel(weights, pack_rounded if SHORT_PRODUCTS else pack_pairs)
        return model_for(weights, self.team.device.type)

    def _greedy(self, model: Model, instances: Instances) -> Floats:
        def work(rows: slice) -> tuple[Floats]:
            part = instances[rows]
            rules, streams = rules_for(part, model.architecture), np.zeros((len(part), 1), "u8")
            return (model.decode(part, rules, Policy(), streams)[1],)

        compiled = is_compiled(model.architecture, self.team.device.type)
        (costs,) = in_threads(work, len(instances)) if compiled else work(slice(None))
        return costs


class _CriticNetwork(NodeEncoder):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, features: Tensor) -> Tensor:
        value: Tensor = self.head(self.embeddings(features).mean(1))
        return value


class _FusedCritic(FusedEncoder, _CriticNetwork):
    pass


class Critic(Baseline):
    def __init__(self, recipe: Recipe, network: AnyNetwork, team: Team) -> None:
        super().__init__(recipe, network, team)
        build = _FusedCritic if isinstance(network, FusedEncoder) else _CriticNetwork
        self._descent = Descent(build(recipe.architecture), recipe.optimiser, team)

    def advantages(self, batch: Minibatch, costs: Tensor, step: int) -> Tensor:
        errors: Tensor = self._descent.module(batch.features) - costs
        self._descent.step(errors.square().mean(), self.recipe.rate_at(step))
        return errors.detach()

    def state(self) -> dict[str, Tensor]:
        return self._descent.state()

    def load(self, state: dict[str, Tensor]) -> None:
        self._descent.load(state)


BASELINES: dict[str, type[Baseline]] = {
    "rollout": Rollout,
    "exponential": Exponential,
    "critic": Critic,
    "mean": Baseline,
    "shared": Standardised,
    "multistart": Baseline,
}
