"""Starting and stopping a run: --init, signals, and the values of options."""

import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from numba.core.event import trigger_event
from safetensors.numpy import load_file

import routebench
from routebench import InputError
from routebench.neural.training.record import read_record
from routebench.neural.training.routing import RoutingTrainer
from routebench.neural.weights import bundled_file, read_architecture
from support import cli, objectives, require

BRIEF = {"epochs": 1, "steps": 3, "batch": 4, "evaluation": 4, "validation": 2, "workers": 1}


def train(problem="tsp", output="model", n=8, **options):
    return routebench.train(problem, n, output, **BRIEF | options)


@pytest.fixture
def in_each_step(monkeypatch):
    usual = RoutingTrainer.step

    def install(action):
        def step(self, number):
            action(number)
            return usual(self, number)

        monkeypatch.setattr(RoutingTrainer, "step", step)

    return install


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_step_finish_and_loses_nothing(number, in_each_step, request):
    before = signal.signal(number, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(number, before))
    train(output="whole")
    times = 2 if number == signal.SIGTERM else 1
    in_each_step(lambda step: step == 1 and [signal.raise_signal(number) for _ in range(times)])
    with pytest.raises(KeyboardInterrupt):
        train()
    assert read_record(Path("model")).step == 2
    assert signal.getsignal(number) is signal.default_int_handler
    train()
    whole, broken = (load_file(f"{run}/model.safetensors") for run in ("whole", "model"))
    assert all(np.array_equal(whole[name], broken[name]) for name in whole)


def test_a_second_ctrl_c_stops_at_once(in_each_step, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    in_each_step(lambda _: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    with pytest.raises(KeyboardInterrupt):
        train()
    assert not Path("model/checkpoint.safetensors").exists()


def test_a_programs_own_handler_stays(in_each_step, request):
    heard = []
    before = signal.signal(signal.SIGTERM, lambda number, _: heard.append(number))
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, before))
    in_each_step(lambda _: signal.raise_signal(signal.SIGTERM))
    assert len(train()) == 1
    assert len(heard) == 3


def test_compiling_is_not_counted_as_training(in_each_step):
    def compile_slowly(_):
        with trigger_event("numba:compiler_lock"):
            time.sleep(0.3)

    in_each_step(compile_slowly)
    started = time.monotonic()
    seconds = train()["seconds"].item()
    assert 0 < seconds < time.monotonic() - started - 0.9


@pytest.mark.parametrize("problem", ["tsp", "cvrp"])
def test_the_bundled_model_is_taken_over_with_its_options(problem):
    for init in ("bundled", "bundled", None):
        train(problem, "bundled", init=init, rate=1e-12, time=1e-9)
    assert read_record(Path("bundled")).step == 3
    instances = routebench.InstanceSet(problem, 20, 7).first(20)
    ours, theirs = (
        objectives(f"am-greedy:weights={w}", instances) for w in ("./bundled", "bundled")
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    "option", [{"shortcut": False}, {"norm": "layer"}, {"layers": 3}, {"centred": False}], ids=str
)
def test_an_option_that_the_weights_do_not_have_is_named(option):
    ((name, value),) = option.items()
    with pytest.raises(InputError, match=f"with {name}=.*, not {value}"):
        train("cvrp", init="bundled", **option)


def test_weights_of_another_problem_or_model():
    train("cvrp", "cvrp", layers=1)
    train("sdvrp", init="cvrp", exact_loads=True)
    assert read_architecture(Path("model/model.safetensors")).layers == 1
    with pytest.raises(InputError, match="for cvrp, which does not fit tsp"):
        train(output="other", init="cvrp")
    with pytest.raises(InputError, match="model=attention, not pointer"):
        train(output="other", init="cvrp", model="pointer")
    with pytest.raises(InputError, match="no weights for pack2d"):
        routebench.train("pack2d", 10, "other", init="paper")


def test_a_mistyped_init_is_refused_on_a_resume_but_one_that_is_gone_is_not(caplog):
    train(output="first")
    train(init="first", time=1e-9)
    for output, init in (("model", "frist"), ("first", "nothing")):
        with pytest.raises(InputError, match=f"there is no file {init}"):
            train(output=output, init=init)
    shutil.rmtree("first")
    assert len(train(init="first")) == 1
    assert "there is no file first; going on" in caplog.text


def test_a_run_from_the_papers_weights_goes_on_without_them(monkeypatch):
    require("am-greedy")
    train(init="paper20", time=1e-9)
    monkeypatch.setenv("ROUTEBENCH_AM_WEIGHTS", ".")
    assert len(train(init="paper20")) == 1


def test_the_model_follows_from_the_weights():
    options = {"epochs": 1, "steps": 1, "batch": 2, "validation": 2, "simulations": 2}
    routebench.train("tsp", 5, "model", init=bundled_file("r2", "tsp"), workers=1, **options)
    assert read_architecture(Path("model/model.safetensors")).model == "r2"


def test_numpy_numbers_train_like_plain_ones():
    train(output="plain", seed=1, rate=0.001, distance=1, time=np.inf)
    train(n=np.int64(8), seed=np.int32(1), rate=np.float32(0.001), distance=np.True_, steps=3.0)
    assert read_record(Path("model")).recipe == read_record(Path("plain")).recipe


@pytest.mark.parametrize(
    "option",
    [{"batch": 8.5}, {"distance": "no"}, {"workers": 1.5}, {"rate": np.inf}, {"n": 1}, {"n": None}],
    ids=str,
)
def test_a_bad_value_is_refused_by_name(option):
    with pytest.raises(InputError, match=rf"\b{next(iter(option))}\b"):
        train(**option)


def test_a_run_that_diverges_says_so():
    with pytest.raises(InputError, match="diverged"):
        train(rate=1e12)


def test_options_without_effect_are_named_and_a_folder_is_not_taken_for_a_name():
    options = "--problem tsp --n 5 --model pointer --layers 5 --skew 2 --epochs 1 --steps 1"
    done = cli("train", *options.split(), "--batch", 2, "--evaluation", 2, "-o", "bundled")
    assert "no effect: layers, skew" in done.stderr
    assert done.stdout == "weights=./bundled\n"
