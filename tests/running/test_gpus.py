"""Choosing and sharing out GPUs, with stand-ins for the cards and for their trial."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import routebench
from routebench import InputError, InstanceSet
from routebench.datasets.dataset import Dataset
from routebench.neural.gpu_trial import try_device
from routebench.running import gpus
from routebench.running.batching import Batcher
from routebench.running.gpus import Card, usable_cards
from routebench.running.job import Job
from routebench.solver.spec import parse_specs

CARDS = [
    Card(0, "4", "a", "Fast", 1),
    Card(1, "6", "b", "Old", 1),
    Card(2, "7", "c", "Broken", 1),
]
SOLVER = """
import os, time, routebench
class Where(routebench.Solver):
    problems, uses_device = ("tsp",), True
    def solve(self, instances):
        card = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.mkdir(f"busy{card}")  # It fails if two tasks share a card.
        time.sleep(0.05)
        print(self.device, card, os.getpid(), file=open("log", "a"))
        os.rmdir(f"busy{card}")
        return routebench.Routes.from_lists([range(instances.n)])
"""


@pytest.fixture
def trials(monkeypatch, tmp_path):
    tried = []

    def run_trial(card):
        tried.append(card.name)
        return "no kernel image" if card.name == "Broken" else None

    monkeypatch.setattr(gpus, "find_cards", lambda: CARDS)
    monkeypatch.setattr(gpus, "run_trial", run_trial)
    monkeypatch.setattr(gpus, "cache_folder", lambda: tmp_path / "cache")
    gpus._trouble.cache_clear()
    yield tried
    gpus._trouble.cache_clear()


def test_auto_takes_the_cards_that_pass_and_are_worth_it(trials):
    assert (usable_cards("auto", fast_on_cpu=True), trials) == ([], [])
    assert usable_cards("auto") == CARDS[:2]
    gpus._trouble.cache_clear()
    assert usable_cards("auto") == CARDS[:2]
    assert trials == ["Fast", "Old", "Broken", "Broken"]  # Only a pass is remembered.


@pytest.mark.usefixtures("trials")
def test_a_card_that_is_asked_for_is_given_or_refused_with_the_cause():
    assert usable_cards("cuda:1", fast_on_cpu=True) == [CARDS[1]]
    for device, cause in ("cuda", "no kernel image"), ("cuda:3", "no CUDA GPU"), ("gpu", "cuda:N"):
        with pytest.raises(InputError, match=cause):
            usable_cards(device)


@pytest.mark.usefixtures("trials")
def test_each_card_has_one_process_and_all_are_used(write):
    spec = f"{write('where.py', SOLVER)}:Where"
    frame = routebench.run(InstanceSet("tsp", 5), spec, limit=40, workers=5).frame()
    assert list(frame["status"]) == ["ok"] * 40
    seen = {tuple(line.split()) for line in Path("log").read_text().splitlines()}
    assert sorted(place[:2] for place in seen) == [("cuda", "4"), ("cuda", "6")]
    assert str(os.getpid()) not in {place[2] for place in seen}
    assert "2 × Fast with" in routebench.table().text()


def test_the_trial_fails_on_a_device_that_computes_wrongly(monkeypatch):
    from routebench.neural.decoding.tensors.backend import TensorBackend

    try_device("cpu")
    decode, calls = TensorBackend.decode, iter([1, 0])
    monkeypatch.setattr(TensorBackend, "decode", lambda *a: (decode(*a)[0] + next(calls), None))
    with pytest.raises(RuntimeError, match="only 0%"):
        try_device("cpu")


@pytest.mark.skipif(bool(gpus.find_cards()), reason="there is a GPU")
def test_the_real_trial_names_why_a_card_cannot_be_used():
    assert "Error" in gpus.run_trial(CARDS[0])


@pytest.mark.parametrize(("fixed", "each"), [(0.51, 0.004), (3, 0.001), (0, 0.004), (0, 2)])
def test_batches_outgrow_a_fixed_cost_and_otherwise_stay_short(fixed, each):
    dataset = Dataset.generated(InstanceSet("tsp", 5), 10_000)
    job = Job.whole(parse_specs("nearest-neighbor")[0], dataset)
    batcher, calls = Batcher(job, None, SimpleNamespace(cores=1, threads=1)), []
    while batcher:
        count = len(batcher.take()[0])
        calls.append(fixed + each * count)
        batcher.learn(count, calls[-1])
    assert sum(calls) < 1.2 * 10_000 * each + 8 * fixed
    assert max(calls) <= max(1.1, 2 * each, 11 * fixed)
