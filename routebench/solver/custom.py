"""Users' own solvers: a plain function or a Solver class, in a file or passed from Python."""

import ast
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, make_dataclass
from functools import cache, cached_property
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError, NoSolution, describe, unknown
from routebench.problems import PROBLEMS, SPCTSP, Batch, Instances, Routes, Solutions, Trait
from routebench.problems.routes import flatten
from routebench.solver.interface import BUDGETS, Solver


class Instance:
    """One instance, as a function sees it. Arrays run over the nodes; a depot is node 0.

    The problem's data are attributes: `coords`, `demand`, `capacity`, `prize` and so on.
    For packing they are `sizes`, and any `rotation`, `weight` and `max_offset`.
    """

    def __init__(self, batch: Batch) -> None:
        self.problem, self.n, self._form = batch.name, batch.n, batch.form
        if isinstance(batch, Instances):
            self.nodes, self._distance_matrix = batch.nodes, batch.distance_matrix
            self.coords: Floats | None = None
        vars(self).update({name: rows[0].copy() for name, rows in batch.visible().items()})
        self._journey = batch.journey() if isinstance(batch, SPCTSP) else None

    @cached_property
    def distances(self) -> Floats:
        """The matrix of distances, in the instance's own metric."""
        matrix: Floats = self._distance_matrix()[0]
        return matrix

    def visit(self, node: int) -> float:
        """In SPCTSP: go to this customer next, and learn its real prize."""
        if self._journey is None:
            raise InputError(f"{self.problem} hides no prizes, so there is nothing to visit for")
        return self._journey.visit(node)

    def __getattr__(self, name: str) -> Any:
        known = ", ".join(key for key in vars(self) if not key.startswith("_"))
        raise AttributeError(
            f"this instance has no '{name}', but: {known}{', distances' * ('nodes' in vars(self))}"
        )

    def _settle(self, returned: Any) -> Solutions:
        committed = self._journey.route if self._journey else []
        if returned is None and not committed:
            raise NoSolution("the function returned None")
        if self._form is not Routes:
            return self._form.single(dict.fromkeys(self._form.fillers, returned))
        visits = committed if returned is None else flatten(returned)
        if committed and list(np.trim_zeros(visits))[: len(committed)] != committed:
            raise InputError("the route does not start with the customers that were visited")
        return Routes.from_lists([visits])


@dataclass(kw_only=True)
class _FunctionSolver(Solver[Batch]):
    handles = frozenset(Trait)
    slow_start = False
    function: ClassVar[Callable[..., Any]]

    def solve(self, instances: Batch) -> Solutions:
        instance = Instance(instances)
        return instance._settle(type(self).function(instance, **self.parameters()))


def as_solver_type(found: Any) -> type[Solver[Any]]:
    """A Solver class as it is, or one around a function, whose keywords become its parameters."""
    if isinstance(found, type) and issubclass(found, Solver):
        if inspect.isabstract(found) or not hasattr(found, "problems"):
            raise InputError(f"the solver {found.__name__} needs `problems` and a `solve` method")
        return found
    if not callable(found) or isinstance(found, type):
        raise InputError(f"{found!r} is neither a function nor a subclass of routebench.Solver")
    keywords = list(inspect.signature(found).parameters.values())[1:]
    return make_dataclass(
        getattr(found, "__name__", "function"),
        [_field(p) for p in keywords if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)],
        bases=(_FunctionSolver,),
        namespace={
            "function": staticmethod(found),
            "problems": tuple(getattr(found, "problems", PROBLEMS)),
        },
        kw_only=True,
    )


def _field(parameter: inspect.Parameter) -> tuple[str, type, Any]:
    written = re.sub(r"^<class '|^(typing\.)?Optional\[", "", str(parameter.annotation))
    stated = (kind for kind in (bool, int, float, str) if written.startswith(kind.__name__))
    example = parameter.default
    if example is None or example is parameter.empty or parameter.name == "time":
        example = (BUDGETS | {"seed": 0}).get(parameter.name, example)
    kind = next(stated, type(example))
    default = MISSING if parameter.default is parameter.empty else parameter.default
    return parameter.name, kind, field(default=default)


@dataclass(frozen=True)
class UserFile:
    """A file's text as it was when the run began. Workers, also remote ones, run just this."""

    path: Path
    text: bytes
    attribute: str

    @classmethod
    def read(cls, path: str, attribute: str | None) -> Self:
        if attribute is None:
            raise InputError(f"name the function or class too, as in {path}:solve")
        file = Path(path).expanduser().absolute()
        return cls(file, file.read_bytes(), attribute)

    @property
    def label(self) -> str:
        return f"{self.path.name}:{self.attribute}"

    def solver_type(self) -> type[Solver[Any]]:
        return _solver_type(self)

    def fingerprint(self) -> str:
        """A digest of the file, and of the modules beside it that it imports, however late."""
        beside, waiting = {self.path}, [self.text]
        while waiting:
            for file in set(_modules_named(waiting.pop(), self.path.parent)) - beside:
                beside.add(file)
                waiting += [file.read_bytes()] if file.suffix == ".py" else []
        return _digest(self.text, *(file.read_bytes() for file in sorted(beside - {self.path})))


def _modules_named(source: bytes, folder: Path) -> Iterator[Path]:
    """The files in `folder` that this code imports. A package counts whole."""
    names, endings = set(), [".py", *EXTENSION_SUFFIXES]
    with suppress(SyntaxError, ValueError):  # Importing it says what is wrong.
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names=aliases):
                    names |= {alias.name for alias in aliases}
                case ast.ImportFrom(module=str(name), level=0):
                    names.add(name)
                case ast.Call(func=called, args=[ast.Constant(str(name)), *_]) if (
                    "import" in ast.unparse(called)
                ):
                    names.add(name)
    for name in {name.partition(".")[0] for name in names} - {"routebench"}:
        for ending in endings if name.isidentifier() else ():
            yield from (*folder.glob(name + ending), *(folder / name).rglob(f"*{ending}"))


def fingerprint(solver: Any) -> str:
    """A digest of a solver passed from Python: of its file, and of the values that it holds."""
    import cloudpickle

    home = getattr(sys.modules.get(solver.__module__), "__file__", None)
    return _digest(cloudpickle.dumps(solver), Path(home).read_bytes() if home else b"")


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


@cache
def _solver_type(file: UserFile) -> type[Solver[Any]]:
    module = ModuleType(f"routebench_user_{_digest(file.text)}")
    module.__file__ = str(file.path)
    sys.modules[module.__name__] = module
    if str(file.path.parent) not in sys.path:
        sys.path.append(str(file.path.parent))
    try:
        exec(compile(file.text, file.path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file.path.name} does not load: {describe(error)}") from error
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    if not hasattr(module, file.attribute):
        raise unknown(f"name in {file.path.name}:", file.attribute, own)
    return as_solver_type(getattr(module, file.attribute))
