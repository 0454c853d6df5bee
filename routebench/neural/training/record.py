"""What a checkpoint says about its run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from routebench.common.errors import InputError
from routebench.neural.weights import read_header

CHECKPOINT = "checkpoint.safetensors"


@dataclass
class Record:
    """How far a run is. `seconds` leave out validation and compiling."""

    recipe: dict[str, Any]
    step: int = 0
    instances: int = 0
    seconds: float = 0.0
    metrics: list[dict[str, float]] = field(default_factory=list)
    # The checksum of the weights that it started from: empty for none, and None if not recorded.
    init: str | None = None
    # A digest of their path, which may lead nowhere by the time that the run goes on.
    init_name: str | None = None


def read_record(folder: Path) -> Record:
    try:
        return Record(**read_header(folder / CHECKPOINT)["record"])
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / CHECKPOINT} is no checkpoint of a training run") from error
