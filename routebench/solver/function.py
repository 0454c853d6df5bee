"""A plain function as a solver."""

import inspect
import re
from collections.abc import Callable, Hashable
from dataclasses import MISSING, dataclass, field, make_dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError, NoSolution
from routebench.problems import PROBLEMS, SPCTSP, Batch, Instances, Routes, Solutions, Trait
from routebench.problems.routes import flatten
from routebench.solver.interface import ANY_FLEET, ANY_GEOMETRY, BUDGETS, Group, Solver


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
        known = [key for key in vars(self) if not key.startswith("_")]
        if "nodes" in known:
            known.append("distances")
        raise AttributeError(f"this instance has no '{name}', but: {', '.join(known)}")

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
    handles = ANY_GEOMETRY | ANY_FLEET | {Trait.BALANCE}
    slow_start = False
    function: ClassVar[Callable[..., Any]]

    def group(self) -> Group:
        return Group.called(getattr(type(self).function, "group", "search"))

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
    # No SPEC can give a list, a dict or an array, so such a default stays as it is.
    keywords = list(inspect.signature(found).parameters.values())[1:]
    keywords = [p for p in keywords if isinstance(p.default, Hashable)]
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
