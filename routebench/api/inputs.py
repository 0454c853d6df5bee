"""The ways to say which instances are meant."""

from collections.abc import Iterable
from pathlib import Path

from routebench.common.errors import InputError
from routebench.datasets.dataset import Dataset
from routebench.datasets.files import Files
from routebench.datasets.generated import InstanceSet
from routebench.datasets.named import NamedSet
from routebench.formats.instances import write_instances
from routebench.problems import PROBLEMS, Batch
from routebench.problems.batch import SET_SIZE

Input = InstanceSet | NamedSet | Files | Batch
Inputs = Input | Iterable[Input]


def listed(inputs: Inputs) -> list[Input]:
    return [inputs] if isinstance(inputs, Input) else list(inputs)


def datasets_of(inputs: Inputs, limit: int | None, set_size: int | None = None) -> list[Dataset]:
    """Without a limit: all of the user's instances, and `set_size` of each generated set.

    By default that is the size of its problem's test sets.
    """
    if limit is not None and limit < 1:
        raise InputError(f"the limit must be at least 1, not {limit}")
    datasets = []
    for given in listed(inputs):
        if isinstance(given, InstanceSet):
            usual = set_size or PROBLEMS[given.problem].set_size
            datasets.append(Dataset.generated(given, limit or usual))
        elif isinstance(given, NamedSet | Files):
            datasets += given.datasets(limit)
        else:
            datasets.append(Dataset.of_arrays(given)[:limit])
    return datasets


def generate(instances: InstanceSet, output: str | Path, limit: int = SET_SIZE) -> list[Path]:
    """Write the first instances of a set, and return the files.

    Args:
        instances: The set.
        output: Its ending gives the format: `.npz`, `.pkl`, `.csv`, `.tsp`, `.vrp` or `.oplib`.
        limit: How many instances.
    """
    return write_instances(instances.first(limit), Path(output))
