"""SPEC, the way that a solver and its parameters are written: `name:key=value,key=value`."""

import math
import os
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import MISSING, dataclass, fields, replace
from itertools import product
from typing import Any, Self, get_type_hints

from routebench.common.errors import InputError, Skip, unknown
from routebench.common.paths import portable
from routebench.common.values import PerNode, is_weights_name, parse_values, written
from routebench.datasets.generated import tiny_instances
from routebench.problems import Batch, Routes
from routebench.solver.function import as_solver_type
from routebench.solver.interface import (
    BUDGETS,
    Answer,
    Group,
    Solver,
    require_positive,
    require_within_limits,
)
from routebench.solver.registry import find_polish, find_solver, package_fingerprint
from routebench.solver.syntax import IN_A_FILE, quoted, split_settings
from routebench.solver.user_code import UserFile

MAX_COMBINATIONS = 10_000

ALWAYS_SHOWN = {*BUDGETS, "weights"}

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
    # Whether workers get a copy of its modules as they are in memory.
    copies_modules: bool = False
    # For the table: what the user calls its row and all its budgets, and the row's place.
    title: str = ""
    family: str = ""
    place: int | None = None

    def settings(self) -> dict[str, Any]:
        """The parameters as plain values, each path in one spelling."""
        return {key: plain(key, value) for key, value in self.solver.parameters().items()}

    def non_default(self) -> list[str]:
        defaults = {f.name: plain(f.name, f.default) for f in fields(self.solver)}
        return [key for key, value in self.settings().items() if value != defaults[key]]

    def label(self, *, seed: bool = True) -> str:
        """The SPEC that gives this solver: its budgets and weights, and whatever was changed."""
        keys = {*ALWAYS_SHOWN, *self.non_default(), "polish"} - (set() if seed else {"seed"})
        values = self.settings() | {"polish": self.polish}
        shown = [
            f"{k}={quoted(written(v))}" for k, v in values.items() if k in keys and v is not None
        ]
        return f"{self.name}:{','.join(shown)}" if shown else self.name

    def version(self) -> str:
        return f"{self.solver.version()} {self.code}".strip()

    def group(self) -> Group:
        return Group.SEARCH if self.polish else self.solver.group()

    @property
    def runs_users_code(self) -> bool:
        """A built-in solver does if a parameter names some, as `reopt`'s planner may."""
        texts = (value for value in self.solver.parameters().values() if isinstance(value, str))
        return bool(self.code) or any(map(IN_A_FILE.fullmatch, texts))

    def importable(self) -> AbstractContextManager[None]:
        return self.file.importable() if self.file else nullcontext()

    def repeated(self, times: int) -> list[Self]:
        """This solver under consecutive seeds, or alone if it has no seed that matters."""
        if "seed" not in (parameters := self.solver.parameters()) or times == 1:
            return [self]
        first = parameters["seed"] or 0
        with self.importable():
            others = [self.solver.changed(seed=first + k) for k in range(1, times)]
        if others[0].parameters()["seed"] == first:
            return [self]
        return [self, *(replace(self, solver=other) for other in others)]

    def bind(self, instances: Batch, device: str = "cpu") -> Self:
        """This solver made ready for these instances. Raise Skip if it cannot solve them."""
        with self.importable():
            solver = self.solver.changed()
            if isinstance(time := solver.parameters().get("time"), PerNode):
                solver = solver.changed(time=time.at(instances.n))
            solver.device = device
            solver.refuse_unsupported(instances)
            if self.polish and instances.form is not Routes:
                raise Skip("only routes can be polished")
            if self.polish and instances.stochastic:
                raise Skip("polishing a finished route would use hindsight")
            return replace(self, solver=solver.bind(instances.finite()))

    def warm_up(self, instances: Batch) -> None:
        self.solver.warm_up(instances.finite())
        if self.polish:
            replace(self, solver=self.solver.on_small_budget()).solve(
                tiny_instances(instances.name)
            )

    def solve(self, instances: Batch) -> Answer:
        instances = instances.finite()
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
        if self.copies_modules:
            from routebench.solver.in_memory import by_value

            return pickle.loads, (by_value(replace(self, copies_modules=False)),)
        if self.file is None:
            return Spec, (self.name, self.solver, self.polish, self.code)
        import cloudpickle

        with self.importable():  # Its state may hold objects of the file's own classes.
            state = cloudpickle.dumps(vars(self.solver))
        return _from_file, (self.name, self.file, state, self.polish, self.code)


def _from_file(name: str, file: UserFile, state: bytes, polish: str, code: str) -> Spec:
    solver = object.__new__(file.load_for_good(name.rpartition(":")[2]))
    vars(solver).update(pickle.loads(state))
    return Spec(name, solver, polish, code, file)


def plain(key: str, value: Any) -> Any:
    """A parameter's value as it is shown and stored."""
    if isinstance(value, PerNode):
        return str(value)
    if value is None or isinstance(value, bool | int | float):
        return value
    text = str(value)
    if not isinstance(value, str | os.PathLike):
        return f"<{type(value).__name__}>" if "\n" in text or " at 0x" in text else text
    if "/" not in text or not os.path.exists(path := os.path.expanduser(text)):  # noqa: PTH110, PTH111
        return text
    text = portable(path)
    return f"./{text}" if key == "weights" and is_weights_name(text) else text


def to_specs(solver: SolverLike) -> list[Spec]:
    if isinstance(solver, str):
        return parse_specs(solver)
    from routebench.solver.in_memory import fingerprint

    made = solver if isinstance(solver, Solver) else as_solver_type(solver)()
    code, copies_modules = fingerprint(solver)
    return [Spec(type(made).__name__, made, code=code, copies_modules=copies_modules)]


def parse_specs(text: str) -> list[Spec]:
    """The solvers that a SPEC names: one for each combination of the values that it lists."""
    file = None
    if found := IN_A_FILE.fullmatch(text.strip()):
        if found["name"] is None:
            raise InputError(f"name the function or class too, as in {found['path']}:solve")
        file, settings = UserFile.read(found["path"]), found["settings"]
        name, solver_type = f"{file.path.name}:{found['name']}", file.load(found["name"])
        code = file.fingerprint()
    else:
        name, _, settings = (part.strip() for part in text.partition(":"))
        solver_type, code = find_solver(name), package_fingerprint(name)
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
        if file is None:
            require_within_limits(parameters)
        with file.importable() if file else nullcontext():
            specs.append(Spec(name, solver_type(**parameters), polish, code, file))
    return specs


def _choices(name: str, settings: str, solver_type: type[Solver[Any]]) -> dict[str, list[Any]]:
    hints = get_type_hints(solver_type)
    parameters = [f for f in fields(solver_type) if f.init]
    types = {f.name: hints[f.name] for f in parameters} | {"polish": str}
    choices: dict[str, list[Any]] = {}
    for key, value in split_settings(name, settings):
        if key not in types:
            raise unknown(f"{name} parameter", key, types)
        if key in choices:
            raise InputError(f"{name} is given {key} twice; list values as {key}=a/b")
        choices[key] = parse_values(key, value, types[key])
    for f in parameters:
        if f.name not in choices and f.default is MISSING and f.default_factory is MISSING:
            raise InputError(f"{name} needs a value for {f.name}: write {name}:{f.name}=...")
    return choices
