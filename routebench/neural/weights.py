"""Weights on disk: safetensors with the architecture in the header, or torch checkpoints."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from routebench.common.errors import InputError, Skip
from routebench.common.files import replacing
from routebench.common.paths import cache_folder
from routebench.common.values import PAPER_WEIGHTS
from routebench.datasets.generated import PAPER_PROBLEMS
from routebench.formats.loaded import reading
from routebench.neural import published
from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.registry import FAMILIES
from routebench.neural.published import Published
from routebench.problems.variants import ALL_VARIANTS, VARIANTS

# Format 2 has more networks, and more options for them. What format 1 lacks is off.
FORMAT_VERSION = 2
FILE_NAME = "model.safetensors"
_CHECKPOINT_SUFFIXES = ".pt", ".pth", ".ckpt", ".best"


def weights_file(path: Path) -> Path:
    """A file as it is; of a folder, our model or else the authors' latest checkpoint."""
    if path.is_dir():
        found = *path.glob("epoch-*.pt"), *path.glob("checkpoint-*.pt")
        epochs = sorted(found, key=lambda file: (len(file.name), file.name))
        path = epochs[-1] if epochs and not (path / FILE_NAME).exists() else path / FILE_NAME
    if not path.is_file():
        raise InputError(f"weights must be paper, bundled or a path, and there is no file {path}")
    return path


def published_file(name: str, problem: str, prizes: str, n: int) -> tuple[Published, Path]:
    """For `paper`, `paper50` and the like, with or without `-dist`."""
    size, dist = PAPER_WEIGHTS.findall(name)[0]
    if problem not in PAPER_PROBLEMS:
        raise InputError(f"the paper has no weights for {problem}")
    model = Published.nearest(problem, "dist" if dist else prizes, int(size or n))
    if size and model.size != int(size):
        raise Skip(f"the paper's weights for n={size} are not to be had")
    path = model.locate()
    if checksum(path) != published.checksums()[f"{path.parent.name}/{published.CHECKPOINT}"]:
        raise Skip(f"{path} is not the published file; give it as weights=PATH")
    return model, path


def bundled_file(model: str, problem: str) -> Path:
    trained_on = ALL_VARIANTS if problem in VARIANTS else problem
    path = Path(str(files("routebench.data") / f"{model}-{trained_on}.safetensors"))
    if not path.exists():
        raise Skip(f"no weights are bundled for {problem}")
    return path


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_architecture(path: Path) -> Architecture:
    if path.suffix in _CHECKPOINT_SUFFIXES:
        return load_weights(path).architecture
    try:
        return Architecture(**read_header(path)["architecture"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} does not hold a model") from error


def load_weights(path: Path) -> Weights:
    if path.suffix not in _CHECKPOINT_SUFFIXES:
        return _checked(path, Weights(read_architecture(path), read_tensors(path)))
    # Reading a checkpoint takes torch, which is slow to import, so the result is kept.
    beside = [path.with_name(f.settings_file) for f in FAMILIES.values() if f.settings_file]
    content = "".join(checksum(file) for file in (path, *beside) if file.exists())
    name = hashlib.sha256(content.encode()).hexdigest()[:32]
    converted = cache_folder() / "converted" / f"{name}.safetensors"
    with suppress(InputError, OSError):
        return load_weights(converted)
    weights = _checked(path, load_checkpoint(path))
    with suppress(OSError):
        converted.parent.mkdir(parents=True, exist_ok=True)
        save_weights(converted, weights)
    return weights


def load_checkpoint(path: Path) -> Weights:
    """A torch checkpoint of a model's authors, converted by the family that recognises it."""
    from routebench.formats.torch_files import load_torch_file  # It imports torch.

    with reading(path) as plain:
        saved = load_torch_file(plain)
    for family in FAMILIES.values():
        try:
            if weights := family.network_class().convert_checkpoint(saved, path):
                return weights
        except KeyError as error:
            raise InputError(f"{path} lacks the tensor {error}") from error
        except (ValueError, AttributeError) as error:
            raise InputError(f"{path} has a tensor that does not fit: {error}") from error
    raise InputError(
        f"{path} is no checkpoint of a model that routebench knows; "
        "run a model of your own as a function (--solver FILE.py:FUNCTION)"
    )


def load_unchanged(path: Path, expected: str) -> Weights:
    weights = load_weights(path)
    if checksum(path) != expected:
        raise InputError(f"{path} has changed since the run began")
    return weights


def save_weights(path: Path, weights: Weights, **about: Any) -> None:
    write_tensors(path, weights.tensors, architecture=asdict(weights.architecture), **about)


def write_tensors(path: Path, tensors: dict[str, np.ndarray], **about: Any) -> None:
    header = {"routebench": json.dumps({"format": FORMAT_VERSION, **about})}
    with replacing(path) as draft:
        draft.write_bytes(save(tensors, header))


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            about: dict[str, Any] = json.loads(file.metadata()["routebench"])
        version = int(about["format"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or was not written by `routebench train`") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in weights format {version}, but this routebench reads formats up to "
            f"{FORMAT_VERSION}; upgrade routebench"
        )
    return about


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    with safe_open(path, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def _checked(path: Path, weights: Weights) -> Weights:
    shapes, tensors = weights.architecture.shapes(), weights.tensors
    for name in sorted(shapes.keys() | tensors.keys()):
        if name not in tensors:
            raise InputError(f"{path} lacks the tensor '{name}'")
        if tensors[name].shape != shapes.get(name):
            raise InputError(f"'{name}' in {path} does not fit the network: {tensors[name].shape}")
        if not np.isfinite(tensors[name]).all():
            raise InputError(f"'{name}' in {path} holds a value that is not a finite number")
    return weights._replace(tensors={k: v.astype(np.float32, "C") for k, v in tensors.items()})
