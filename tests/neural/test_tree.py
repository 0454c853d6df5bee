"""The games, the network that guides the search, and Ranked Reward."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from safetensors.numpy import load_file

import routebench
from routebench import InputError, InstanceSet, Placements
from routebench.datasets.generated import tiny_instances
from routebench.kernels.randomness import streams
from routebench.neural.models.architecture import Architecture
from routebench.neural.models.policy_value import PolicyValueNetwork
from routebench.neural.models.policy_value_shapes import MOVE_FEATURES
from routebench.neural.tree import games, packing_game, tour_game
from routebench.neural.tree.playing import self_play
from routebench.neural.tree.policy_value import evaluate, new_workspace, pack_network
from routebench.neural.tree.search import ranked_reward
from support import any_boxes, objectives, optima


@njit
def offered(game, slot):
    moves = np.empty(game.width, np.int32)
    return moves[: games.list_moves(game, slot, moves)]


@njit
def after(game, source, move, target):
    """Return the new state's ceiling."""
    games.copy_state(game, source, target)
    games.play(game, target, move)
    return games.upper_bound(game, target)


@njit
def evaluated(packed, workspace, starts):
    evaluate(packed, workspace, starts)


def random_network(problem):
    torch.manual_seed(0)
    return PolicyValueNetwork(Architecture(problem, hidden=64, model="r2"))


def so_far(instance, game, slot):
    """The boxes that are placed, as an instance of their own, and their placements."""
    stacks = game.stacks
    boxes = stacks.boxes[slot, : stacks.status["placed"][slot]]
    which, axes = stacks.items["box"][0, boxes["tag"]], [0, 2] if stacks.flat else [0, 1, 2]
    part = replace(instance, **{k: v[:, which] for k, v in instance.arrays().items()})
    low, high = boxes["low"][:, axes], boxes["high"][:, axes]
    return part, Placements([np.hstack([low, high - low])])


@given(any_boxes(), st.randoms(use_true_random=False))
def test_every_offered_move_is_legal_and_the_ceiling_only_falls(instance, rng):
    game, upper_bound = packing_game.new_game(instance, 2), 1.0
    for _ in range(instance.n):
        moves = offered(game, 0)
        for move in moves:
            assert after(game, 0, move, 1) <= upper_bound + 1e-12
            part, placements = so_far(instance, game, 1)
            assert not part.check(placements).faults
        upper_bound = after(game, 0, rng.choice(moves.tolist()), 0)
    assert instance.check(packing_game.solutions(game, slice(1))).objective == pytest.approx(
        upper_bound
    )


@pytest.mark.parametrize("problem", ["pack2d", "pack3d"])
def test_the_offered_moves_lead_to_a_perfect_packing(problem):
    def reaches(game, depth):
        return depth == game.length or any(
            after(game, depth, move, depth + 1) == 1 and reaches(game, depth + 1)
            for move in offered(game, depth)
        )

    instances = InstanceSet(problem, 7, seed=3, bin=20).first(30)
    assert all(reaches(packing_game.new_game(instances[[k]], 8), 0) for k in range(30))


def test_the_tour_games_ceiling_bounds_every_tour_that_is_left():
    instance = tiny_instances("tsp", 7)
    game, ends = tour_game.new_game(instance, 7), {}

    def best_below(depth):
        if depth == game.length:
            return None
        values = []
        for move in offered(game, depth):
            bound = after(game, depth, move, depth + 1)
            values.append(best_below(depth + 1) or ends.setdefault(tuple(game.tours[6]), bound))
            assert values[-1] <= bound + 1e-12
        return max(values)

    best_below(0)
    assert set(ends) == {(0, *rest) for rest in permutations(range(1, 7))}
    lengths = instance[[0] * len(ends)].check(routebench.Routes(np.array(list(ends)))).objective
    assert np.ptp(lengths * list(ends.values())) < 1e-9


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(0, 2**31))
def test_permuting_the_moves_permutes_the_policy_and_torch_agrees(counts, seed):
    network, rng = random_network("pack3d"), np.random.RandomState(seed)
    packed, starts = pack_network(network.weights()), np.cumsum([0, *counts], dtype=np.int32)
    workspace, rows = new_workspace(packed, len(counts), 40), starts[-1]
    features = rng.normal(size=(rows, MOVE_FEATURES["pack3d"])).astype(np.float32)
    order = np.concatenate([a + rng.permutation(k) for a, k in zip(starts, counts, strict=False)])
    results = []
    for given_rows in (features, features[order]):
        workspace.features[:rows] = given_rows
        evaluated(packed, workspace, starts)
        results.append((workspace.logits[:rows].copy(), workspace.values.copy()))
    (logits, values), (permuted, same_values) = results
    assert permuted == pytest.approx(logits[order], abs=1e-5)
    assert same_values == pytest.approx(values, abs=1e-5)
    padded = torch.nn.utils.rnn.pad_sequence(torch.tensor(features).split(counts), True, 9.0)
    mask = torch.arange(max(counts)) < torch.tensor(counts)[:, None]
    probs, theirs = (part.detach() for part in network(padded, mask))
    ours = torch.cat([part.log_softmax(0) for part in torch.tensor(logits).split(counts)])
    torch.testing.assert_close(probs[mask], ours, atol=1e-5, rtol=0)
    assert theirs.numpy() == pytest.approx(values, abs=1e-5)


@given(any_boxes(), st.randoms(use_true_random=False))
def test_the_order_of_the_boxes_changes_no_score(instance, rng):
    order = rng.sample(range(instance.n), instance.n)
    other = replace(instance, **{k: v[:, order] for k, v in instance.arrays().items()})
    scores = (objectives("r2:simulations=0", boxes) for boxes in (instance, other))
    assert next(scores) == pytest.approx(next(scores))


def test_the_ranked_reward():
    cases = (0.95, 0.9), (0.9, 0.9), (0.85, 0.9), (1.0, 1.0), (0.99, 1.0)
    assert [ranked_reward(value, threshold) for value, threshold in cases] == [1, 0, -1, 1, -1]


def test_a_lesson_has_each_positions_visit_counts():
    instances, network = (
        tiny_instances("pack2d", 6, 5),
        pack_network(random_network("pack2d").weights()),
    )
    all_examples, returns = self_play(instances, network, 21, streams(instances, 0), None)
    assert len(all_examples) == 6 and ((returns > 0.5) & (returns <= 1)).all()
    for examples in all_examples:
        visits = np.split(20 * examples.visits, examples.counts.cumsum()[:-1])
        assert [row.sum() for row in visits] == pytest.approx([20] * 5)
        assert len(examples.features) == len(examples.visits)


@pytest.mark.parametrize("name", ["mcts:simulations=2000", "r2:simulations=2000"])
def test_a_long_search_finds_the_shortest_tour(name):
    instances = InstanceSet("tsp", 7, seed=3).first(10)
    assert objectives(name, instances) == pytest.approx(optima(instances))


@pytest.mark.parametrize(
    "chosen", [InstanceSet("pack3d", 20, 3, bin=100), InstanceSet("tsp", 20, 3)]
)
def test_guided_search_beats_the_network_alone_and_random_rollouts(chosen):
    instances, sign = chosen.first(20), 1 if chosen.bin else -1
    texts = "r2:simulations=0", "r2:simulations=10", "mcts:simulations=10"
    alone, search_solutions, unguided = (sign * objectives(text, instances) for text in texts)
    assert (search_solutions >= alone - 1e-12).all()
    assert search_solutions.mean() > max(alone.mean(), unguided.mean())


SHORT = {"algorithm": "r2", "simulations": 16, "batch": 16, "validation": 100, "workers": 1}


@pytest.mark.parametrize(
    ("problem", "way"), [("pack2d", {}), ("pack3d", {"rank_free": True}), ("tsp", {})]
)
def test_self_play_improves_the_network_and_its_model_solves_at_once(problem, way):
    untrained = routebench.train(problem, 8, "untrained", epochs=1, steps=1, rate=1e-9, **SHORT)
    trained = routebench.train(problem, 8, "model", epochs=1, steps=25, **SHORT, **way)
    before, after_ = untrained["objective_8"].item(), trained["objective_8"].item()
    assert after_ < 0.9 * before if problem == "tsp" else after_ > before + 0.03
    instances = InstanceSet(problem, 8, 4321).first(100)
    assert objectives("r2:weights=model,simulations=0", instances).mean() == pytest.approx(after_)


def test_resumed_self_play_equals_unbroken_and_keeps_the_last_returns():
    way = SHORT | {"epochs": 2, "steps": 3, "smallest_n": 4, "buffer": 40}
    routebench.train("pack3d", 6, "whole", **way)
    for _ in range(6):
        routebench.train("pack3d", 6, "broken", time=1e-9, **way)
    whole, broken = (load_file(f"{run}/checkpoint.safetensors") for run in ("whole", "broken"))
    assert all(np.array_equal(whole[name], broken[name]) for name in whole)
    assert len(whole["returns.0"]) == len(whole["returns.1"]) == 40


@pytest.mark.parametrize(
    ("problem", "options", "cause"),
    [
        ("cvrp", {"algorithm": "r2"}, "the r2 model is for pack2d, pack3d, tsp"),
        ("pack2d", {"algorithm": "reinforce"}, "the attention model is for"),
        ("pack2d", {"baseline": "critic"}, "option of the r2 algorithm: 'baseline'"),
        ("tsp", {"percentile": 50}, "option of the reinforce algorithm"),
        ("tsp", {"algorithm": "r2", "bin": 20}, "only packing has a bin"),
    ],
)
def test_options_that_do_not_go_together(problem, options, cause):
    with pytest.raises(InputError, match=cause):
        routebench.train(problem, 8, "model", **options)
