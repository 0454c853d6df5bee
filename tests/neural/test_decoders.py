"""The compiled decoder and the tensor decoder agree, under every option of the network."""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from drawn import NETWORK_OPTIONS, decode, random_weights
from scipy.stats import chisquare

from routebench.datasets.generated import tiny_instances
from routebench.neural.decoding.config import (
    GREEDY,
    MULTISTART_GREEDY,
    MULTISTART_SAMPLE,
    SAMPLE,
    DecodeConfig,
)
from routebench.neural.decoding.cpu.backend import CompiledBackend
from routebench.neural.decoding.rules import rules_for
from routebench.neural.decoding.tensors.backend import TensorBackend
from routebench.neural.decoding.tensors.state import DecodingState, InstanceData
from routebench.neural.models.base import load_network
from routebench.problems import END
from support import PROBLEMS


@pytest.mark.parametrize("options", NETWORK_OPTIONS, ids=["paper", "instance", "layer"])
@pytest.mark.parametrize("problem", [*PROBLEMS, "ovrpb", "vrpbltw"])
def test_both_decoders_make_the_same_moves(problem, options):
    weights, instances = random_weights(problem, **options), tiny_instances(problem, 21, count=30)
    for decode_type, size in (
        (GREEDY, 1),
        (SAMPLE, 9),
        (MULTISTART_GREEDY, 9),
        (MULTISTART_SAMPLE, 25),
    ):
        config = DecodeConfig(decode_type, size, 0.7, keep_all=True)
        moves, costs = decode(CompiledBackend(weights), instances, config)
        their_moves, their_costs = decode(TensorBackend(weights, "cpu"), instances, config)
        same = (moves == their_moves).all(axis=2)
        assert same.mean() > 0.95
        assert costs[same] == pytest.approx(their_costs[same], abs=1e-5)


def test_chunks_change_no_result(monkeypatch):
    weights, instances = random_weights("cvrp"), tiny_instances("cvrp", 12, count=5)
    best = decode(CompiledBackend(weights), instances, DecodeConfig(SAMPLE, 40))[1]
    monkeypatch.setattr(TensorBackend, "_chunk", lambda *_: (2, 7))
    chunked = decode(TensorBackend(weights, "cpu"), instances, DecodeConfig(SAMPLE, 40))[1]
    assert chunked == pytest.approx(best, abs=1e-5)


def test_samples_beyond_one_pass_continue_the_same_stream():
    model, instance = CompiledBackend(random_weights("tsp", 8)), tiny_instances("tsp", 64)
    many = decode(model, instance, DecodeConfig(SAMPLE, 40_000, 0.05, keep_all=True))[1]
    few = decode(model, instance, DecodeConfig(SAMPLE, 50, 0.05, keep_all=True))[1]
    assert (many[:, :50] == few).all()
    assert not (many[0, 2**15 : 2**15 + 50] == few).all()
    assert decode(model, instance, DecodeConfig(SAMPLE, 40_000, 0.05))[1] == many.min()


@pytest.mark.parametrize("problem", ["tsp", "sdvrp"])
def test_sharply_peaked_attention_neither_overflows_nor_underflows(problem):
    weights, instances = random_weights(problem), tiny_instances(problem, 15, count=40)
    weights.tensors["project.weight"][:128] *= 1e5
    weights.tensors["layers.0.qkv.weight"][:128] *= 1e4
    ours = decode(CompiledBackend(weights), instances, DecodeConfig())[0]
    assert (ours == decode(TensorBackend(weights, "cpu"), instances, DecodeConfig())[0]).all(
        2
    ).mean() > 0.9


@torch.inference_mode()
def exact_probs(weights, instance, tours):
    network = load_network(weights).eval()
    data = InstanceData.of(instance, rules_for(instance, weights.architecture), "cpu")
    encoded, state, probs = network.encode(data.features), DecodingState(data, len(tours)), 1.0
    for nodes in torch.tensor(tours).T[:, None]:
        shares = network.logits(encoded, state.observation()).double().softmax(-1)
        probs *= shares.gather(2, nodes[..., None]).ravel().numpy()
        state.move(nodes)
    return probs


@pytest.mark.parametrize("problem", ["tsp", "cvrp"])
def test_merged_sampling_follows_the_exact_probabilities(problem):
    weights, instance, count = random_weights(problem, 2), tiny_instances(problem, 6), 200_000
    if problem == "cvrp":  # Six nodes, with loads that make equal states from unequal routes.
        instance = replace(tiny_instances(problem, 5), demand=[[0, 1, 1, 2, 2, 4]], capacity=[8])
    moves = decode(CompiledBackend(weights), instance, DecodeConfig(SAMPLE, count, keep_all=True))[
        0
    ][0]
    seen = Counter(map(tuple, moves[:, : (moves != END).sum(axis=1).max()].clip(0).tolist()))
    tours = list(permutations(range(6))) if problem == "tsp" else list(seen)
    due = count * exact_probs(weights, instance, tours)
    found, common = np.array([seen[tour] for tour in tours]), due >= 10
    assert common.sum() > 100
    assert due.max() > 5 * due[common].min()
    observed, predicted = (np.append(a[common], count - a[common].sum()) for a in (found, due))
    assert (
        chisquare(observed[predicted > 1], predicted[predicted > 1], sum_check=False).pvalue > 1e-3
    )
