import json
import os
import shutil
from pathlib import Path

import pytest
import torch

from routebench import InputError, InstanceSet, Skip
from routebench.datasets.generated import tiny_instances
from routebench.formats.torch_files import load_torch_file
from routebench.neural import published, weights
from support import bound, objectives, shared


@pytest.fixture
def checkpoint(tmp_path):
    folder = shutil.copytree(shared("am-weights/cvrp_20"), tmp_path / "copy")
    (folder / "epoch-99.pt").chmod(0o600)
    return folder / "epoch-99.pt"


def test_weights_for_another_problem_are_refused_by_name(checkpoint):
    with pytest.raises(InputError, match="holds weights for cvrp, not op"):
        bound(f"am-greedy:weights={checkpoint}", tiny_instances("op"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.pop("project_out.weight"), "lacks the tensor 'project_out.weight'"),
        (lambda t: t.update(extra=torch.ones(1)), "does not: 'extra'"),
        (lambda t: t.update({"init_embed.bias": torch.ones(3)}), "does not fit"),
        (lambda t: t["init_embed.bias"].fill_(torch.nan), "not a finite number"),
    ],
)
def test_loading_is_strict(checkpoint, change, cause):
    saved = load_torch_file(checkpoint)
    change(saved["model"])
    torch.save(saved, checkpoint)
    with pytest.raises(InputError, match=cause):
        weights.load_weights(checkpoint)


def test_a_checkpoint_of_another_model_is_not_taken_for_the_papers(checkpoint):
    torch.save({"model": {"encoder.weight": torch.ones(2)}}, checkpoint)
    with pytest.raises(InputError, match="no checkpoint of a model that routebench knows"):
        weights.load_weights(checkpoint)


def test_a_checkpoint_is_read_anew_when_its_settings_change(checkpoint):
    settings = checkpoint.with_name("args.json")
    assert weights.load_weights(checkpoint).architecture.problem == "cvrp"
    settings.chmod(0o600)
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"problem": "op"}))
    assert weights.load_weights(checkpoint).architecture.problem == "op"


def test_the_old_format_is_read_as_torch_wrote_it(checkpoint):
    whole = torch.arange(24.0).view(2, 3, 4)
    saved = {"whole": whole, "part": whole[1].T, "count": torch.tensor(7), "none": torch.ones(0)}
    torch.save(saved, checkpoint, _use_new_zipfile_serialization=False)
    content = checkpoint.read_bytes()
    torch.testing.assert_close(load_torch_file(checkpoint), saved, rtol=0, atol=0)
    checkpoint.write_bytes(content[:-4])
    with pytest.raises(InputError, match="damaged"):
        weights.load_weights(checkpoint)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_cannot_run_code(checkpoint, zipped):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    torch.save({"model": Trap()}, checkpoint, _use_new_zipfile_serialization=zipped)
    with pytest.raises(InputError, match="more than plain tensors"):
        weights.load_weights(checkpoint)
    assert not Path("sprung").exists()


def test_our_format_keeps_a_model_whole_and_refuses_newer_ones(checkpoint, monkeypatch):
    instances, loaded = InstanceSet("cvrp", 20).first(20), weights.load_weights(checkpoint)
    weights.save_weights(Path("a.safetensors"), loaded)
    ours = objectives("am-greedy:weights=a.safetensors", instances)
    assert (ours == objectives("am-greedy", instances)).all()
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT_VERSION", 99)
        weights.save_weights(Path("b.safetensors"), loaded)
    with pytest.raises(InputError, match="weights format 99"):
        weights.load_weights(Path("b.safetensors"))


@pytest.mark.parametrize(("n", "label"), [(20, "paper"), (30, "paper20"), (500, "paper100")])
def test_the_label_says_which_size_was_trained(n, label):
    shared("am-weights")
    assert bound("am-greedy", tiny_instances("tsp", n)).label() == f"am-greedy:weights={label}"


def test_an_altered_file_does_not_pass_for_the_papers(checkpoint, monkeypatch):
    checkpoint.write_bytes(checkpoint.read_bytes() + b"\0")
    monkeypatch.setenv("ROUTEBENCH_AM_WEIGHTS", str(checkpoint.parent.rename("cvrp_20").parent))
    with pytest.raises(Skip, match="not the published file"):
        bound("am-greedy", tiny_instances("cvrp", 20))


@pytest.fixture
def server(github, monkeypatch):
    monkeypatch.setattr(published, "_failures", [])
    monkeypatch.delenv("ROUTEBENCH_AM_WEIGHTS")
    (folder := github / published._REPOSITORY / published._COMMIT / "pretrained").mkdir(
        parents=True
    )
    return folder


def test_weights_are_downloaded_once(server):
    served = shutil.copytree(shared("am-weights/tsp_20"), server / "tsp_20")
    first = bound("am-greedy", tiny_instances("tsp", 20)).solver.file
    served.rename(server / "gone")
    assert bound("am-greedy", tiny_instances("tsp", 20)).solver.file == first
    assert json.loads(first.with_name("args.json").read_text())["problem"] == "tsp"


def test_a_damaged_download_is_named_and_not_kept(server, write):
    write(server / "tsp_20/args.json", "{}")
    with pytest.raises(Skip, match=r"damaged.*routebench install am-weights"):
        bound("am-greedy", tiny_instances("tsp", 20))
    assert not list(Path("cache").rglob("*.json"))
