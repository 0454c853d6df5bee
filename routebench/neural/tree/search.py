"""Monte Carlo tree search for one player, on many games in step, as in AlphaZero.

In each round every game descends its tree to a new state, one call of the network evaluates all
of those, and the values go back up. A state whose upper bound is below the game's threshold is
lost, and needs no evaluation.
"""

from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Ints, Records, Words
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.randomness import uniform
from routebench.neural.tree import games
from routebench.neural.tree.policy_value import PolicyValueWeights, Workspace, evaluate

# Each game's slots: where it began, where it stands, where a simulation is, and its best end.
START, ROOT, LEAF, BEST = range(4)
SLOTS = 4

EDGE = np.dtype(
    [("move", "i4"), ("child", "i4"), ("prior", "f4"), ("visits", "f4"), ("total", "f4")]
)
# A node without edges is the end of a game, or lost. `open` counts those not yet exhausted.
NODE = np.dtype(
    [("first", "i4"), ("count", "i4"), ("open", "i4"), ("visits", "f4"), ("total", "f4")]
)
TREE = np.dtype(
    [
        *((name, np.int64) for name in ("nodes", "edges", "depth", "leaf", "made")),
        ("simulations", np.int64),  # For the next move. With 0, the game sits the round out.
        ("noise", np.float64),  # Its share in the root's priors.
        ("threshold", np.float64),
        ("best", np.float64),
        ("lowest", np.float64),  # Of the values in the tree.
        ("highest", np.float64),
    ]
)
SAME = 1e-9
_DIRICHLET_ALPHA = 0.3
_EXHAUSTED = -1.0  # In place of a prior.


class MCTSConfig(NamedTuple):
    c_puct: float
    # Values that differ by less than this are not magnified to fill the scale.
    least_range: float
    # Returns are ranked against the threshold. Otherwise a larger return is simply worth more.
    ranked: bool
    # No end is visited twice. That finds better solutions, but spoils the visit counts.
    exhausts: bool


class Forest(NamedTuple):
    """A row for each game."""

    trees: Records
    nodes: Records
    edges: Records
    paths: Ints  # The edges of the simulation under way.
    sequences: Ints  # Its moves from the start, and those of the best solution.
    rngs: Words
    starts: Ints  # Where each game's rows begin in the network's batch.
    moves: Ints  # One row only.


def new_forest(game: Any, rngs: Words, simulations: int) -> Forest:
    count, nodes = len(rngs), simulations + 1
    trees = np.zeros(count, TREE)
    trees["threshold"] = trees["best"] = -np.inf
    tables = np.empty((count, nodes), NODE), np.empty((count, nodes * game.width), EDGE)
    walks = np.empty((count, game.length), np.int32), np.empty((count, 2, game.length), np.int32)
    room = np.zeros(count + 1, np.int32), np.empty(game.width, np.int32)
    return Forest(trees, *tables, *walks, rngs, *room)


@helper
def ranked_reward(value: float, threshold: float) -> float:
    """That of Laterre et al. (2018), except that a tie gets 0 and not a coin toss."""
    if value >= 1 or value > threshold + SAME:
        return 1.0
    return 0.0 if value >= threshold - SAME else -1.0


@helper
def reward(value: float, threshold: float, ranked: bool) -> float:
    """Unranked returns are spread out, since most lie close to 1."""
    if ranked:
        return ranked_reward(value, threshold)
    return 2 * max(value, 0.0) ** 4 - 1 + min(value, 0.0)


@subroutine
def simulate(
    game: Any, forest: Forest, network: PolicyValueWeights, workspace: Workspace, config: MCTSConfig
) -> None:
    """Give each game a new tree from where it stands. Its first simulation expands the root."""
    trees, starts, rounds = forest.trees, forest.starts, 0
    for tree in trees:
        tree.nodes = tree.edges = 0
        tree.lowest, tree.highest, rounds = np.inf, -np.inf, max(rounds, tree.simulations)
    for simulation in range(rounds):
        for g in range(len(trees)):
            starts[g + 1] = starts[g]
            if _goes_on(forest, g, simulation) and _select_leaf(game, forest, g, config):
                starts[g + 1] += _expand(game, forest, g, workspace, config)
        evaluate(network, workspace, starts)
        for g in range(len(trees)):
            if starts[g + 1] > starts[g]:
                _set_priors(forest, g, workspace)
            if _goes_on(forest, g, simulation):
                _back_up(forest, g)
                if config.exhausts:
                    _close(forest, g)


@subroutine
def advance(game: Any, forest: Forest, g: int, move: int) -> None:
    tree = forest.trees[g]
    games.play(game, SLOTS * g + ROOT, move)
    forest.sequences[g, 0, tree.made], tree.made = move, tree.made + 1
    if tree.made == game.length:
        _record_solution(game, forest, g, SLOTS * g + ROOT)


@helper
def most_visited(forest: Forest, g: int) -> int:
    edges, best = forest.edges[g], 0
    for k in range(forest.nodes[g, 0].count):
        if _standing(edges[k]) > _standing(edges[best]):
            best = k
    return int(edges[best].move)


@helper
def _standing(edge: Any) -> tuple[bool, float, float]:
    return edge.prior != _EXHAUSTED, edge.visits, edge.prior


@helper
def _goes_on(forest: Forest, g: int, simulation: int) -> bool:
    tree = forest.trees[g]
    return bool(simulation < tree.simulations and (not tree.nodes or forest.nodes[g, 0].open > 0))


@subroutine
def _select_leaf(game: Any, forest: Forest, g: int, config: MCTSConfig) -> bool:
    """Follow the most promising edges. Return whether they lead to a new state."""
    tree, nodes, slot = forest.trees[g], forest.nodes[g], SLOTS * g + LEAF
    games.copy_state(game, SLOTS * g + ROOT, slot)
    tree.depth = tree.leaf = 0
    while tree.leaf < tree.nodes and nodes[tree.leaf].count:
        at = forest.paths[g, tree.depth] = _select(forest, g, nodes[tree.leaf], config)
        edge = forest.edges[g, at]
        games.play(game, slot, edge.move)
        forest.sequences[g, 0, tree.made + tree.depth], tree.depth = edge.move, tree.depth + 1
        tree.leaf = edge.child = edge.child or tree.nodes
    return bool(tree.leaf == tree.nodes)


@helper
def _select(forest: Forest, g: int, node: Any, config: MCTSConfig) -> int:
    """PUCT, on the scale of the tree's own values. An untried move has its parent's mean."""
    tree, parent_mean = forest.trees[g], node.total / node.visits
    spread = max(tree.highest - tree.lowest, config.least_range)
    bonus, best, chosen = np.float32(config.c_puct * spread * np.sqrt(node.visits)), -np.inf, 0
    for at in range(node.first, node.first + node.count):
        edge = forest.edges[g, at]
        score = parent_mean + bonus * edge.prior
        if edge.visits:
            score = edge.total / edge.visits + bonus * edge.prior / (1 + edge.visits)
        if score > best and edge.prior != _EXHAUSTED:
            best, chosen = score, at
    return chosen


@subroutine
def _expand(game: Any, forest: Forest, g: int, workspace: Workspace, config: MCTSConfig) -> int:
    """Make a node of the new state. Return the number of rows that wait for the network."""
    tree, slot, moves = forest.trees[g], SLOTS * g + LEAF, forest.moves
    node, depth = forest.nodes[g, tree.leaf], tree.made + tree.depth
    tree.nodes += 1
    node.first, node.count, node.open, node.visits, node.total = tree.edges, 0, 0, 0, -1
    if depth == game.length:
        node.total = reward(_record_solution(game, forest, g, slot), tree.threshold, config.ranked)
    if depth == game.length or (
        tree.depth and games.upper_bound(game, slot) < tree.threshold - SAME
    ):
        return 0
    count = node.count = node.open = games.list_moves(game, slot, moves)
    for k in range(count):
        edge = forest.edges[g, node.first + k]
        edge.move, edge.child, edge.prior, edge.visits, edge.total = moves[k], 0, 1 / count, 0, 0
    tree.edges += count
    if workspace.features.shape[1]:
        games.describe(game, slot, moves[:count], workspace.features[forest.starts[g] :])
        return int(count)
    for k in range(count):  # Or equally promising moves would be tried in the order of the list.
        forest.edges[g, node.first + k].prior *= 1 + 1e-3 * uniform(forest.rngs[g])
    for step in range(depth, game.length):
        forest.sequences[g, 0, step] = games.random_move(game, slot, forest.rngs[g])
        games.play(game, slot, forest.sequences[g, 0, step])
    node.total = reward(_record_solution(game, forest, g, slot), tree.threshold, config.ranked)
    return 0


@helper
def _set_priors(forest: Forest, g: int, workspace: Workspace) -> None:
    """The network's priors and value for the new node, with roughly Dirichlet noise at the root."""
    tree, logits = forest.trees[g], workspace.logits[forest.starts[g] : forest.starts[g + 1]]
    node, peak, total = forest.nodes[g, tree.leaf], logits[0], 0.0
    edges, node.total = forest.edges[g, node.first :], workspace.values[g]
    for logit in logits:
        peak = max(peak, logit)
    for k in range(node.count):
        edges[k].prior = np.exp(max(logits[k] - peak, np.float32(-30)))
        total += edges[k].prior
    noise, drawn = 0.0 if tree.depth else tree.noise, 1e-30
    for k in range(node.count if noise else 0):
        rng = forest.rngs[g]
        logits[k] = -np.log(1 - uniform(rng)) * uniform(rng) ** (1 / _DIRICHLET_ALPHA)
        drawn += logits[k]
    for k in range(node.count):
        edges[k].prior = edges[k].prior * ((1 - noise) / total) + logits[k] * (noise / drawn)


@helper
def _back_up(forest: Forest, g: int) -> None:
    tree, nodes = forest.trees[g], forest.nodes[g]
    leaf, node = nodes[tree.leaf], 0
    value, leaf.visits = leaf.total, 1
    if leaf.count:  # Lost states would make all other differences look small.
        tree.lowest, tree.highest = min(tree.lowest, value), max(tree.highest, value)
    for at in forest.paths[g, : tree.depth]:
        edge = forest.edges[g, at]
        edge.visits, edge.total = edge.visits + 1, edge.total + value
        nodes[node].visits, nodes[node].total = nodes[node].visits + 1, nodes[node].total + value
        node = edge.child


@helper
def _close(forest: Forest, g: int) -> None:
    """Shut the edges of the last simulation below which nothing is left to try."""
    path, depth, node = forest.paths[g], forest.trees[g].depth, forest.trees[g].leaf
    while depth and not forest.nodes[g, node].open:
        depth -= 1
        node = forest.edges[g, path[depth - 1]].child if depth else 0
        forest.edges[g, path[depth]].prior = _EXHAUSTED
        forest.nodes[g, node].open -= 1


@helper
def _record_solution(game: Any, forest: Forest, g: int, slot: int) -> float:
    tree, value = forest.trees[g], games.upper_bound(game, slot)
    if value > tree.best:
        tree.best = value
        games.copy_state(game, slot, SLOTS * g + BEST)
        for step in range(game.length):
            forest.sequences[g, 1, step] = forest.sequences[g, 0, step]
    return float(value)
