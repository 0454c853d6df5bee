"""Fresh instances for training. They follow from the seed and the step, as a resume needs."""

import numpy as np

from routebench.neural.training.recipe import Recipe
from routebench.problems import ROUTING, Instances
from routebench.problems.generators import Draw
from routebench.problems.variants import ALL_VARIANTS, VARIANTS, Preset

BATCHES, EVALUATIONS = range(2)


def generator(seed: int, purpose: int, number: int, rank: int = 0) -> np.random.RandomState:
    """Instance sets are seeded by one or two numbers, so no test or validation set can come up."""
    return np.random.RandomState([seed, purpose, number, rank])


def generate_instances(recipe: Recipe, rng: np.random.RandomState, count: int, n: int) -> Instances:
    """Of all variants, a batch has one. `Preset` is the one without a constraint."""
    kinds: list[type[Instances]] = [Preset, *VARIANTS.values()]
    is_mixed = recipe.problem == ALL_VARIANTS
    kind = kinds[rng.randint(len(kinds))] if is_mixed else ROUTING[recipe.problem]
    return kind.generate(Draw(rng, count, n))
