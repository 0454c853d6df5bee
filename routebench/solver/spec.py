"""SPEC, the way that a solver and its parameters are written: `name:key=value,key=value`."""

import math
import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, replace
from itertools import product
from typing import Any, Self, get_type_hints

from routebench.common.errors import InputError, Skip, unknown
from routebench.common.values import parse_values, written
from routebench.datasets.generated import tiny_instances
from routebench.problems import Batch, Routes
from routebench.solver.custom import UserFile, as_solver_type, fingerprint
from routebench.solver.interface import BUDGETS, Answer, Group, Solver, require_positive
from routebench.solver.registry import find_polish, find_solver

MAX_COMBINATIONS = 10_000

_ALWAYS_SHOWN = {*BUDGETS, "weights"}
_IN_A_FILE = re.compile(r"(?P<path>[^:]+\.py)(:(?P<name>\w+))?(:(?P<settings>.*))?")

SolverLike = str | Solver[Any] | Callable[..., Any]


@dataclass(frozen=True)
class Spec:
    """A configured solver under the name that it was asked for by."""

    name: str
    solver: Solver[Any]
    polish: str | None = None
    # For a user's own solver: a digest of its code, and its file if it was named by one.
    code: str = ""
    file: UserFile | None = None

    def label(self, *, seed: bool = True) -> str:
        """The SPEC that gives this solver: its budgets and weights, and whatever was changed."""
        defaults = {f.name: f.default for f in fields(self.solver)}
        shown = [
            f"{key}={written(value)}"
            for key, value in (self.solver.parameters() | {"polish": self.polish}).items()
            if value is not None and (key in _ALWAYS_SHOWN or value != defaults.get(key))
            if seed or key != "seed"
        ]
        return f"{self.name}:{','.join(shown)}" if shown else self.name

    def version(self) -> str:
        return f"{self.solver.version()} {self.code}".strip()

    def group(self) -> Group:
        return Group.SEARCH if self.polish else self.solver.group()

    def repeated(self, times: int) -> list[Self]:
        """This solver under consecutive seeds, if it has a seed."""
        first = self.solver.parameters().get("seed")
        if first is None:
            return [self]
        return [replace(self, solver=self.solver.changed(seed=first + k)) for k in range(times)]

    def bind(self, instances: Batch, device: str = "cpu") -> Self:
        """This solver made ready for these instances. Raise Skip if it cannot solve them."""
        solver = self.solver.changed()
        solver.device = device
        solver.refuse_unsupported(instances)
        if self.polish and instances.form is not Routes:
            raise Skip("only routes can be polished")
        if self.polish and instances.stochastic:
            raise Skip("polishing a finished route would use hindsight")
        return replace(self, solver=solver.bind(instances))

    def warm_up(self, instances: Batch) -> None:
        self.solver.warm_up(instances)
        if self.polish:
            replace(self, solver=self.solver.on_small_budget()).solve(
                tiny_instances(instances.name)
            )

    def solve(self, instances: Batch) -> Answer:
        found = self.solver.solve(instances)
        answer = found if isinstance(found, Answer) else Answer(found)
        if not isinstance(answer.routes, instances.form):
            raise InputError(f"a solver of {instances.name} returns {instances.form.__name__}")
        for given in (answer.routes, answer.optimal, answer.bound, answer.trace):
            if given is not None and len(given) != len(instances):
                raise InputError(f"{len(given)} answers came back for {len(instances)} instances")
        routes = instances.complete(answer.routes)
        if self.polish:
            routes = find_polish(self.polish)(instances, routes)
        return replace(answer, routes=routes)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.file is None:
            return Spec, (self.name, self.solver, self.polish, self.code)
        return _from_file, (self.name, self.file, vars(self.solver), self.polish, self.code)


def _from_file(name: str, file: UserFile, state: dict[str, Any], polish: str, code: str) -> Spec:
    solver = object.__new__(file.solver_type())
    vars(solver).update(state)
    return Spec(name, solver, polish, code, file)


def to_specs(solver: SolverLike) -> list[Spec]:
    if isinstance(solver, str):
        return parse_specs(solver)
    made = solver if isinstance(solver, Solver) else as_solver_type(solver)()
    return [Spec(type(made).__name__, made, code=fingerprint(solver))]


def parse_specs(text: str) -> list[Spec]:
    """The solvers that a SPEC names: one for each combination of the values that it lists."""
    file, code = None, ""
    if found := _IN_A_FILE.fullmatch(text.strip()):
        file = UserFile.read(found["path"], found["name"])
        name, settings, solver_type = file.label, found["settings"], file.solver_type()
        code = file.fingerprint()
    else:
        name, _, settings = (part.strip() for part in text.partition(":"))
        solver_type = find_solver(name)
    choices = _choices(name, settings or "", solver_type)
    if math.prod(map(len, choices.values())) > MAX_COMBINATIONS:
        raise InputError(f"{name} is given more than {MAX_COMBINATIONS:,} combinations of values")
    specs = []
    for values in product(*choices.values()):
        parameters = dict(zip(choices, values, strict=True))
        if polish := parameters.pop("polish", None):
            find_polish(polish)
        # Without simulations a network still plays.
        require_positive(
            {k: parameters[k] for k in parameters.keys() & BUDGETS.keys() - {"simulations"}}
        )
        specs.append(Spec(name, solver_type(**parameters), polish, code, file))
    return specs


def _choices(name: str, settings: str, solver_type: type[Solver[Any]]) -> dict[str, list[Any]]:
    hints = get_type_hints(solver_type)
    parameters = [f for f in fields(solver_type) if f.init]
    types = {f.name: hints[f.name] for f in parameters} | {"polish": str}
    choices: dict[str, list[Any]] = {}
    # A comma starts a new setting only before `key=`, so that a path may hold one.
    for setting in re.split(r",(?=\s*[\w-]+\s*=)", settings.rstrip(",")) if settings else ():
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or not value:
            raise InputError(f"'{setting}' after '{name}:' is not of the form key=value")
        if key not in types:
            raise unknown(f"{name} parameter", key, types)
        if key in choices:
            raise InputError(f"{name} is given {key} twice; list values as {key}=a/b")
        choices[key] = parse_values(key, value, types[key])
    for f in parameters:
        if f.name not in choices and f.default is MISSING and f.default_factory is MISSING:
            raise InputError(f"{name} needs a value for {f.name}: write {name}:{f.name}=...")
    return choices
