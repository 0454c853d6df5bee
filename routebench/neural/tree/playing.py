"""Whole games: to solve instances, and to learn from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.randomness import streams
from routebench.neural.tree import search
from routebench.neural.tree.games import GAMES, copy_state, describe, list_moves, upper_bound
from routebench.neural.tree.policy_value import PolicyValueWeights, Workspace, new_workspace
from routebench.neural.tree.search import BEST, ROOT, SAME, SLOTS, START, Forest, MCTSConfig
from routebench.problems import Batch, Solutions

# Games that are played in step have about this many boxes or nodes in all, to stay in the cache.
_SIZE_AT_ONCE, _MOST_EDGES = 320, 1 << 23
_NOISE, _STRONG_NOISE = 0.25, 0.8
_ATTEMPTS = 100
# Tuned on the validation sets.
_LEARNING = MCTSConfig(2.0, 0.3, ranked=True, exhausts=False)
_GUIDED = MCTSConfig(0.5, 0.1, ranked=True, exhausts=True)
_UNGUIDED = MCTSConfig(0.1, 0.05, ranked=False, exhausts=True)


class Examples(NamedTuple):
    """The positions of some games: each one's game, and its number of rows in the other arrays."""

    games: NDArray[np.intp]
    counts: Ints
    features: Singles
    visits: Singles


def solve(instances: Batch, network: PolicyValueWeights, simulations: int, seed: int) -> Solutions:
    config, parts = _GUIDED if len(network.policy) else _UNGUIDED, []
    rngs = streams(instances, seed)
    for _, game, forest, workspace in _batches(instances, network, simulations, rngs):
        # A first game without search sets the threshold. A return below 0 breaks a rule.
        for attempt in range(_ATTEMPTS if config is _GUIDED else 0):
            if not (wanting := forest.trees["best"] < 0).any():
                break
            noise = _STRONG_NOISE if attempt else 0.0
            _play(game, forest, network, workspace, config, wanting.astype(np.int64), noise)
        if simulations:
            budgets = np.full(len(forest.trees), simulations)
            _play(game, forest, network, workspace, config, budgets, 0.0)
        parts.append(GAMES[instances.name].solutions(game, slice(BEST, None, SLOTS)))
    return instances.form.concatenate(parts)


def self_play(
    instances: Batch,
    network: PolicyValueWeights,
    simulations: int,
    rngs: Words,
    threshold: float | None,
) -> tuple[list[Examples], Floats]:
    """Each position's visit counts, and each game's return. No threshold means no ranking."""
    all_examples, returns, config = [], [], _LEARNING._replace(ranked=threshold is not None)
    for first, game, forest, workspace in _batches(instances, network, simulations, rngs):
        trees = forest.trees
        trees["threshold"] = -np.inf if threshold is None else threshold
        for _ in range(game.length):
            # A game that is lost has nothing to teach, and is finished without search.
            alive = _upper_bounds(game, len(trees)) >= trees["threshold"] - SAME
            trees["simulations"], trees["noise"] = np.where(alive, simulations, 1), _NOISE * alive
            counts, *rows = _learn_a_move(game, forest, network, workspace, config)
            all_examples.append(Examples(first + np.flatnonzero(alive), counts[alive], *rows))
        returns.append(_upper_bounds(game, len(trees)))
    return all_examples, np.concatenate(returns)


def _batches(
    instances: Batch, network: PolicyValueWeights, simulations: int, rngs: Words
) -> Iterator[tuple[int, Any, Forest, Workspace]]:
    size = max(1, min(_SIZE_AT_ONCE // instances.n, _MOST_EDGES // 1000 // (simulations + 1)))
    for first in range(0, len(instances), size):
        game = GAMES[instances.name].new_game(instances[first : first + size], SLOTS)
        forest = search.new_forest(game, rngs[first : first + size], simulations)
        yield first, game, forest, new_workspace(network, len(forest.trees), game.width)


@kernel
def _play(
    game: Any,
    forest: Forest,
    network: PolicyValueWeights,
    workspace: Workspace,
    config: MCTSConfig,
    simulations: NDArray[np.int64],
    noise: float,
) -> None:
    """Make as many moves as a game has, to beat the best return so far.

    With a network, a line that can no longer do so is given up, and the rest go to a new one.
    """
    trees, guided = forest.trees, config.ranked
    for move in range(game.length):
        for g in range(len(trees)):
            trees[g].threshold = trees[g].best + 1e-8 if guided else -np.inf
            trees[g].simulations = simulations[g] * (trees[g].best < 1)
            if not move or (guided and _is_hopeless(game, forest, g)):
                copy_state(game, SLOTS * g + START, SLOTS * g + ROOT)
                trees[g].made, trees[g].noise = 0, max(noise, _NOISE) if move else noise
        search.simulate(game, forest, network, workspace, config)
        for g in range(len(trees)):
            if trees[g].simulations:
                # A rollout's mean says little, so without a network the best line is followed.
                best = (
                    search.most_visited(forest, g)
                    if guided
                    else forest.sequences[g, 1, trees[g].made]
                )
                search.advance(game, forest, g, best)


@helper
def _is_hopeless(game: Any, forest: Forest, g: int) -> bool:
    exhausted = forest.trees[g].nodes > 0 and not forest.nodes[g, 0].open
    return bool(exhausted or upper_bound(game, SLOTS * g + ROOT) < forest.trees[g].threshold)


@kernel
def _learn_a_move(
    game: Any, forest: Forest, network: PolicyValueWeights, workspace: Workspace, config: MCTSConfig
) -> tuple[Ints, Singles, Singles]:
    search.simulate(game, forest, network, workspace, config)
    counts = np.array([root.count * (root.visits > 1) for root in forest.nodes[:, 0]], np.int32)
    features = np.zeros((counts.sum(), workspace.features.shape[1]), np.float32)
    visits, row = np.empty(counts.sum(), np.float32), 0
    for g in range(len(counts)):
        if counts[g]:
            moves = forest.moves[: list_moves(game, SLOTS * g + ROOT, forest.moves)]
            describe(game, SLOTS * g + ROOT, moves, features[row:])
        for k in range(counts[g]):
            visits[row], row = forest.edges[g, k].visits / (forest.nodes[g, 0].visits - 1), row + 1
        search.advance(game, forest, g, search.most_visited(forest, g))
    return counts, features, visits


@kernel
def _upper_bounds(game: Any, count: int) -> Floats:
    return np.array([upper_bound(game, SLOTS * g + ROOT) for g in range(count)])
