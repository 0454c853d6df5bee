"""What every problem has: a batch of instances as arrays, a generator and a checker."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats, Words, as_array
from routebench.common.errors import InputError
from routebench.problems.generators import Draw
from routebench.problems.solutions import Solutions

# Each field declares the shape of one instance's part, in numbers and attributes of the batch.
PER_INSTANCE: dict[str, Any] = {"shape": ()}
PER_NODE = {"shape": ("nodes",)}
# Marks a field that is measured in the units of distance.
LENGTH = {"is_length": True}
NO_ARRAY = {"shape": None}
MAX_MAGNITUDE = 1e100
SET_SIZE = 10_000


class Trait(StrEnum):
    """What an instance may ask of a solver beyond the paper's form of its problem."""

    NO_COORDINATES = "instances without coordinates"
    ASYMMETRIC = "asymmetric distances"
    LENGTH_LIMIT = "a route-length limit"
    FLEET_LIMIT = "a fleet limit"
    TRAVEL_TIMES = "a matrix of travel times"
    LINEHAUL_REQUIRED = "a delivery on every route"
    BALANCE = "a limit on how far off-centre the load is"


@dataclass
class Verdict:
    """The checker's finding: each objective, and the first broken rule of each infeasible row."""

    objective: Floats
    faults: dict[int, str] = field(default_factory=dict)

    def forbid(self, broken: Flags, describe: Callable[[int, int], str]) -> None:
        """Note a fault in each row of `broken` that has one, described by its first place."""
        broken = broken.reshape(len(self.objective), -1)
        for row in np.flatnonzero(broken.any(axis=1)).tolist():
            if row not in self.faults:
                self.faults[row] = describe(row, int(broken[row].argmax()))

    def with_objective(self, objective: Floats) -> "Verdict":
        objective[list(self.faults)] = np.nan
        return Verdict(objective, self.faults)


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch(ABC):
    """Instances of one problem and size. Every array's first axis runs over the instances."""

    name: ClassVar[str]
    form: ClassVar[type[Solutions]]
    maximise: ClassVar[bool] = False
    # An objective that no solution passes, and that every generated instance can reach.
    perfect: ClassVar[float | None] = None
    # Part of the data shows only on a visit, so choosing among finished solutions is cheating.
    stochastic: ClassVar[bool] = False
    # The objective depends on distances, and so on how they are rounded.
    has_distances: ClassVar[bool] = False
    # Of generated sets: the fields of `Draw` that change them, the sizes that `all` stands for,
    # the largest size, and how many instances are drawn at once.
    options: ClassVar[tuple[str, ...]]
    usual_sizes: ClassVar[tuple[int, ...]]
    max_n: ClassVar[int]
    block: ClassVar[int]
    # How many instances its test sets have.
    set_size: ClassVar[int] = SET_SIZE

    def __post_init__(self) -> None:
        for name, values in self.arrays().items():
            object.__setattr__(self, name, np.ascontiguousarray(as_array(values), np.float64))

    @classmethod
    @abstractmethod
    def generate(cls, draw: Draw) -> Self: ...

    @abstractmethod
    def check(self, solutions: Any, /) -> Verdict:
        """Decide feasibility and objective, in float64 on the original data."""

    @abstractmethod
    def complete(self, solutions: Any, /) -> Any:
        """Give a solver's answer this problem's form, adding whatever follows from it."""

    @property
    @abstractmethod
    def geometry(self) -> Floats:
        """The array, with three axes, that says where things are or how large."""

    @property
    @abstractmethod
    def n(self) -> int: ...

    @classmethod
    @cache
    def array_fields(cls) -> dict[str, Mapping[str, Any]]:
        """What each array's field declares."""
        if undeclared := [f.name for f in fields(cls) if "shape" not in f.metadata]:
            raise TypeError(f"{cls.__name__}.{undeclared[0]} declares no shape")
        return {f.name: f.metadata for f in fields(cls) if f.metadata["shape"] is not None}

    def validate(self) -> None:
        """Refuse data that means nothing or admits no solution."""
        if self.geometry.ndim != 3 or not len(self) or self.n < 1:
            raise InputError("there must be at least one instance, with a node to visit or a box")
        for name, values in self.arrays().items():
            declared = self.array_fields()[name]
            counted = values != np.inf if declared.get("may_be_infinite") else True
            largest = np.maximum(values.max(initial=0, where=counted), -values.min(initial=0))
            if not np.isfinite(largest):
                raise InputError(f"{name} holds a value that is not a finite number")
            if largest > MAX_MAGNITUDE:
                raise InputError(f"{name} holds a value beyond the limit of {MAX_MAGNITUDE:g}")
            sizes = (getattr(self, k) if isinstance(k, str) else k for k in declared["shape"])
            due = len(self), *sizes
            if values.shape != due:
                raise InputError(f"{name} has the shape {values.shape}, not {due}")
            if not declared.get("signed") and values.min(initial=0) < 0:
                raise InputError(f"{name} holds a negative value")

    def traits(self) -> set[Trait]:
        return set()

    def finite(self) -> Self:
        """These instances as solvers get them: with finite numbers only."""
        return self

    def arrays(self) -> dict[str, Floats]:
        values = {name: getattr(self, name) for name in self.array_fields()}
        return {name: value for name, value in values.items() if value is not None}

    def visible(self) -> dict[str, Floats]:
        """The arrays that a solver may read freely."""
        return {name: rows for name, rows in self.arrays().items() if not name.startswith("sealed")}

    @classmethod
    def gap(cls, objective: Any, reference: Any) -> Floats:
        """The optimality gap: how much worse than the reference, in percent of it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.subtract(objective, reference) / reference
        return np.where(objective == reference, 0.0, (-100 if cls.maximise else 100) * share)

    def __len__(self) -> int:
        return len(self.geometry)

    def __getitem__(self, rows: slice | list[int] | NDArray[np.intp] | Flags) -> Self:
        changes: dict[str, Any] = {name: array[rows] for name, array in self.arrays().items()}
        return replace(self, **changes)

    def digests(self) -> Words:
        """A fingerprint of each instance's whole content."""
        arrays = sorted(self.arrays().items())
        header = hashlib.sha256(repr((*self._kind(), [name for name, _ in arrays])).encode())
        words = bytearray()
        for rows in zip(*(array.reshape(len(self), -1) for _, array in arrays), strict=True):
            digest = header.copy()
            for row in rows:
                digest.update(row)
            words += digest.digest()[:8]
        return np.frombuffer(words, "<u8")

    def _kind(self) -> tuple[str, ...]:
        """What tells instances apart besides their arrays."""
        return (self.name,)
