"""The weights that a run starts from, and the options that follow from them."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from routebench.errors import InputError
from routebench.neural.architecture import OPTIONS, SUPPORTED
from routebench.neural.published import Published
from routebench.neural.training.recipe import Schedule
from routebench.neural.training.record import CHECKPOINT, read_record
from routebench.neural.weights import bundled_file, read_architecture, weights_file


def locate(init: str | Path, recipe: Schedule) -> Path:
    """`paper` and `bundled` are names, unless there is such a file."""
    name = None if Path(init).exists() else init
    if name == "bundled":
        return bundled_file(recipe.architecture.model, recipe.problem)
    if name == "paper":
        if recipe.problem not in SUPPORTED:
            raise InputError(f"the paper has no weights for {recipe.problem}")
        return Published.nearest(recipe.problem, "dist", recipe.n).locate()
    return Path(init).expanduser()


def inherited(init: Path | None, folder: Path) -> dict[str, Any]:
    """The network's options. A run that is under way keeps its own, whatever became of `init`."""
    if (folder / CHECKPOINT).exists():
        record = read_record(folder)
        return network_options(record.recipe) if init or record.init else {}
    return network_options(asdict(read_architecture(weights_file(init)))) if init else {}


def network_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that have an effect on its model."""
    return {name: options[name] for name in OPTIONS[options["model"]] if name in options}
