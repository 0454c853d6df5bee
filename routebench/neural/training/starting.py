"""The weights that a run starts from, and the options that follow from them."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from routebench.common.errors import Skip
from routebench.common.values import is_weights_name, typed
from routebench.neural import weights
from routebench.neural.models.registry import FAMILIES
from routebench.neural.training.recipe import Schedule, model_of, recipe_of
from routebench.neural.training.record import CHECKPOINT, read_record

log = logging.getLogger(__name__)


def plan(
    problem: str, folder: Path, init: str | Path | None, options: dict[str, Any]
) -> tuple[Schedule, Path | None]:
    """A run that is under way keeps its own network, whatever has become of `init`."""
    record = read_record(folder) if (folder / CHECKPOINT).exists() else None
    try:
        start = None if init is None else _locate(init, problem, options)
    except Skip as skip:
        if record is None or record.init == "":
            raise
        log.warning(f"--init {init} is not used ({skip}); going on from the checkpoint")
        start = None
    network = {}
    if record and (init or record.init):
        network = network_options(record.recipe)
    elif start:
        network = network_options(asdict(weights.read_architecture(weights.weights_file(start))))
    if model_of(problem, network | options) != network.get("model"):
        network = {}
    return recipe_of(problem, **network | options), start


def network_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that its model family reads."""
    names = "model", *FAMILIES[options["model"]].options
    return {name: options[name] for name in names if name in options}


def _locate(init: str | Path, problem: str, options: dict[str, Any]) -> Path:
    if init == "bundled":
        return weights.bundled_file(model_of(problem, options), problem)
    if isinstance(init, str) and is_weights_name(init):
        return weights.published_file(init, problem, "dist", typed("n", options["n"], int))[1]
    return Path(init).expanduser()
