"""The weights that Kool et al. published: where to get them, and how to read their format."""

import json
import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from routebench.common.arrays import Singles
from routebench.common.errors import InputError, Skip
from routebench.common.paths import cache_folder
from routebench.neural.architecture import HEAD_WIDTH, HEADS, WIDTH, Architecture, Weights

FOLDER_VARIABLE = "ROUTEBENCH_AM_WEIGHTS"
CHECKPOINT, SETTINGS = "epoch-99.pt", "args.json"

_URL = (
    "https://raw.githubusercontent.com/wouterkool/attention-learn-to-route/"
    "c9abf41ac2f878a55b20dc7e829bc942bb999631/pretrained/"
)
_THEIR_NAMES = {"op": "op_dist", "pctsp": "pctsp_det", "spctsp": "pctsp_stoch"}
_OUR_NAMES = {"op_const": "op", "op_unif": "op"} | {v: k for k, v in _THEIR_NAMES.items()}
_CONNECT_SECONDS = 5


@cache
def checksums() -> dict[str, str]:
    lines = files("routebench.data").joinpath("am_weights_sha256.txt").read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


@dataclass(frozen=True)
class Published:
    family: str
    size: int

    @classmethod
    def nearest(cls, problem: str, prizes: str, n: int) -> "Published":
        family = f"op_{prizes}" if problem == "op" else _THEIR_NAMES.get(problem, problem)
        folders = {name.partition("/")[0].rpartition("_")[::2] for name in checksums()}
        models = [cls(family, int(size)) for name, size in folders if name == family]
        at_hand = [model for model in models if model._is_provided()]
        if not at_hand and family in ("op_const", "op_unif") and os.environ.get(FOLDER_VARIABLE):
            return cls.nearest(problem, "dist", n)
        return min(at_hand or models, key=lambda model: (abs(model.size - n), -model.size))

    def locate(self) -> Path:
        """The checkpoint, from the user's folder if one is named, or else downloaded once."""
        name = f"{self.family}_{self.size}"
        if folder := os.environ.get(FOLDER_VARIABLE):
            if not self._is_provided():
                raise Skip(f"{FOLDER_VARIABLE} names {folder}, which has no {name}/{CHECKPOINT}")
            return Path(folder).absolute() / name / CHECKPOINT
        return download(name)

    def _is_provided(self) -> bool:
        folder = os.environ.get(FOLDER_VARIABLE)
        return (
            bool(folder) and Path(folder or "", f"{self.family}_{self.size}", CHECKPOINT).exists()
        )


def download(name: str) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=_CONNECT_SECONDS)
    folder = cache_folder() / "am-weights"
    for file in (f"{name}/{SETTINGS}", f"{name}/{CHECKPOINT}"):
        path = folder / file
        if path.exists() and pooch.file_hash(path) == checksums()[file]:
            continue
        if not _failures:
            try:
                pooch.retrieve(_URL + file, checksums()[file], file, folder, downloader=downloader)
                continue
            except ValueError:
                _failures.append("the download was damaged")
            except OSError as error:
                _failures.append(error.strerror or "no connection to GitHub")
        raise Skip(
            f"the paper's weights could not be downloaded ({_failures[0]}); run `routebench "
            f"install am-weights` when online, or set {FOLDER_VARIABLE} to a copy"
        )
    return folder / name / CHECKPOINT


# After one failure, a run waits for no further download.
_failures: list[str] = []


def read_architecture(checkpoint: Path) -> Architecture:
    """Several problems' networks have equal shapes, so only the settings can tell them apart."""
    path = checkpoint.with_name(SETTINGS)
    try:
        settings = json.loads(path.read_bytes())
        problem = _OUR_NAMES.get(settings["problem"], settings["problem"])
        architecture = Architecture(
            problem, settings["n_encode_layers"], norm=settings["normalization"]
        )
        usual = (settings["model"], settings["tanh_clipping"]) == ("attention", 10)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is needed to tell what {checkpoint.name} is for: {error}"
        ) from error
    if not usual:
        raise InputError(f"{checkpoint} is not an attention model with logits clipped at 10")
    return architecture


def read_checkpoint(path: Path) -> Weights:
    import torch

    architecture = read_architecture(path)
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)["model"]
        theirs = {name: tensor.float().numpy() for name, tensor in saved.items()}
    except Exception as error:  # torch raises many kinds, depending on where the file goes wrong.
        raise InputError(f"{path} is damaged, or holds more than plain tensors") from error
    try:
        ours = _convert(architecture, theirs)
    except KeyError as error:
        raise InputError(f"{path} lacks the tensor {error}") from error
    except ValueError as error:
        raise InputError(f"{path} has a tensor of the wrong shape: {error}") from error
    if extra := [name for name in theirs if not name.endswith("num_batches_tracked")]:
        raise InputError(f"{path} has a tensor that the network does not: '{extra[0]}'")
    return Weights(architecture, {k: np.ascontiguousarray(v, np.float32) for k, v in ours.items()})


def _convert(shape: Architecture, theirs: dict[str, Singles]) -> dict[str, Any]:
    """Move each tensor out of `theirs`, under our name and with the output projection folded in."""
    renamed = {"embed": "init_embed", "depot": "init_embed_depot", "graph": "project_fixed_context"}
    ours: dict[str, Any] = {}
    for k in range(shape.layers):
        layer = f"embedder.layers.{k}"
        heads = [theirs.pop(f"{layer}.0.module.W_{part}") for part in ("query", "key", "val")]
        ours[f"layers.{k}.qkv.weight"] = np.stack(heads).mT.reshape(3 * WIDTH, WIDTH)
        out = theirs.pop(f"{layer}.0.module.W_out")
        ours[f"layers.{k}.out.weight"] = out.reshape(HEADS * HEAD_WIDTH, WIDTH).T
        parts = {
            "norm1": "1.normalizer",
            "up": "2.module.0",
            "down": "2.module.2",
            "norm2": "3.normalizer",
        }
        renamed |= {f"layers.{k}.{name}": f"{layer}.{part}" for name, part in parts.items()}
    for name in shape.shapes():
        module, _, tensor = name.rpartition(".")
        if module in renamed:
            ours[name] = theirs.pop(f"{renamed[module]}.{tensor}")
    back = theirs.pop("project_out.weight").T.astype(np.float64)
    keys, values, logit_keys = np.split(theirs.pop("project_node_embeddings.weight"), 3)
    context = theirs.pop("project_step_context.weight")
    if shape.has_depot:
        queries, ours["step"] = [context[:, :-1]], context[:, -1]
    else:
        queries, ours["step"] = np.hsplit(context, 2)[::-1], context @ theirs.pop("W_placeholder")
    ours["project.weight"] = np.vstack([keys, values, back @ logit_keys, *queries])
    if "remaining" in shape.shapes():
        key, value, logit_key = theirs.pop("project_node_step.weight").reshape(3, WIDTH)
        ours["remaining"] = np.stack([key, value, back @ logit_key])
    return ours
