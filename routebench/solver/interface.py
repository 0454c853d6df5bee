"""The one interface that every solver implements, built in or not."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, Self

from routebench.common.errors import InputError, NoSolution, Skip, unknown
from routebench.datasets.generated import tiny_instances
from routebench.problems import Batch, Routes, Solutions, Trait

# The keys that mean the same for every solver, each with a value small enough for a trial.
BUDGETS = {"time": 0.05, "iterations": 20, "samples": 16, "width": 2, "simulations": 2}
# Memory grows with these.
_MOST = {"samples": 10_000_000, "simulations": 10_000_000}


class Group(IntEnum):
    """The blocks of the paper's table, within which rows compete for bold type."""

    SOLVER = 0
    CONSTRUCTION = 1
    SEARCH = 2

    @classmethod
    def called(cls, name: "str | Group") -> "Group":
        if not isinstance(name, Group) and str(name).upper() not in cls.__members__:
            raise unknown("group", str(name), map(str.lower, cls.__members__))
        return name if isinstance(name, Group) else cls[name.upper()]


@dataclass
class Answer:
    """Solutions with what else the solver knows of each. It never states an objective.

    Args:
        routes: `Routes`, or for a packing problem `Placements`.
        optimal: Whether each is proven optimal.
        bound: A bound on each optimum.
        trace: Each instance's (seconds, objective) at every improvement, as the solver saw it.
    """

    routes: Any
    optimal: Sequence[bool] | None = None
    bound: Sequence[float] | None = None
    trace: Sequence[Sequence[tuple[float, float]]] | None = None


@dataclass(kw_only=True)
class Solver[Problem: Batch](ABC):
    """A subclass is a dataclass whose fields are the parameters of its SPEC."""

    problems: ClassVar[tuple[str, ...]]
    # Name each trait, so that one added later is unsupported until the solver honours it.
    handles: ClassVar[frozenset[Trait]] = frozenset()
    max_n: ClassVar[int | None] = None
    licence: ClassVar[str] = "MIT"
    # `solve` is given many instances at a time. Otherwise it is given one.
    batched: ClassVar[bool] = False
    # `solve` frees the GIL and may run on several threads at once. Otherwise processes are used.
    threaded: ClassVar[bool] = False
    uses_device: ClassVar[bool] = False
    # `warm_up` may compile or load for longer than an instance's time limit.
    slow_start: ClassVar[bool] = True
    # It watches `stopping.stop_flag()`, and then returns the best that it has.
    stops_on_request: ClassVar[bool] = False

    # Where to compute. The runner sets it, so it is no parameter.
    device: str = field(default="cpu", init=False)

    @abstractmethod
    def solve(self, instances: Problem) -> Solutions | Answer:
        """Return a solution for each instance, or raise NoSolution."""

    @classmethod
    def install(cls) -> Path:
        """Fetch or build what pip cannot, and return where it went."""
        raise InputError(
            "this solver has nothing to install; `routebench solvers` says what it lacks"
        )

    def is_fast_on_cpu(self) -> bool:
        """If so, `--device auto` keeps it there."""
        return False

    def group(self) -> Group:
        return Group.SEARCH

    def bind(self, instances: Problem) -> Self:
        """Settle whatever depends on the instances or this machine, or raise Skip."""
        return self

    def version(self) -> str:
        """Whatever besides the parameters could change a result. Called after `bind`."""
        return "1"

    def warm_up(self, instances: Problem) -> None:
        """Import, load and compile, before the clock starts."""
        self.on_small_budget().solve(tiny_instances(instances.name))

    def on_small_budget(self) -> Self:
        budgets = {k: v for k, v in self.parameters().items() if k in BUDGETS and v is not None}
        return self.changed(**{key: min(value, BUDGETS[key]) for key, value in budgets.items()})

    def parameters(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init}

    def changed(self, **parameters: Any) -> Self:
        other = replace(self, **parameters)
        vars(other).update({f.name: getattr(self, f.name) for f in fields(self) if not f.init})
        return other

    def honoured(self, instances: Problem) -> frozenset[Trait]:
        """`handles`, where that depends on the problem."""
        return self.handles

    def refuse_unsupported(self, instances: Problem) -> None:
        if instances.name not in self.problems:
            raise Skip(f"it solves {', '.join(self.problems)}, not {instances.name}")
        if missing := instances.traits() - self.honoured(instances):
            raise Skip(f"it does not handle {' or '.join(sorted(missing))}")
        if self.max_n is not None and instances.n > self.max_n:
            raise Skip(f"it is limited to n={self.max_n:,}")


ANY_GEOMETRY = frozenset({Trait.NO_COORDINATES, Trait.ASYMMETRIC})
ANY_FLEET = frozenset(
    {Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT, Trait.TRAVEL_TIMES, Trait.LINEHAUL_REQUIRED}
)


def require_positive(values: Mapping[str, float | None]) -> None:
    for key, value in values.items():
        if value is not None and not value > 0:
            raise InputError(f"{key} must be above zero, not {value}")


def require_fleet(instances: Batch, routes: Routes) -> None:
    """For a construction that cannot aim at a number of routes."""
    fleet, used = instances.arrays().get("vehicles"), (routes.visits == 0).sum(axis=1) + 1
    if fleet is not None and (used > fleet).any():
        raise NoSolution(f"it takes {used.max()} routes, and the fleet is {fleet.min():.0f}")


def require_within_limits(parameters: Mapping[str, Any]) -> None:
    for key, most in _MOST.items():
        if isinstance(value := parameters.get(key), int | float) and value > most:
            raise InputError(f"{key} is limited to {most:,}, not {value:,}")
