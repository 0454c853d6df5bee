"""Fresh instances for training. They follow from the seed and the step, as a resume needs."""

import numpy as np

from routebench.neural.training.recipe import Recipe
from routebench.problems import ROUTING, Instances
from routebench.problems.generators import Draw

BATCHES, EVALUATIONS = range(2)


def generator(seed: int, purpose: int, number: int, rank: int = 0) -> np.random.RandomState:
    """Instance sets are seeded by one or two numbers, so no test or validation set can come up."""
    return np.random.RandomState([seed, purpose, number, rank])


def generate_instances(recipe: Recipe, rng: np.random.RandomState, count: int, n: int) -> Instances:
    return ROUTING[recipe.problem].generate(Draw(rng, count, n))
