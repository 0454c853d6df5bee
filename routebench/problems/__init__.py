"""The problems. Each class holds a batch of instances, and generates and checks them."""

from collections.abc import Iterable
from importlib import import_module
from inspect import isclass
from pkgutil import iter_modules
from typing import Any

from routebench.common.errors import unknown
from routebench.problems.base import Instances
from routebench.problems.batch import Batch, Trait, Verdict
from routebench.problems.cvrp import CVRP
from routebench.problems.metrics import Metric
from routebench.problems.op import OP
from routebench.problems.packing import Pack2D, Pack3D, Packing
from routebench.problems.pctsp import PCTSP
from routebench.problems.placements import Placements
from routebench.problems.routes import END, Routes
from routebench.problems.sdvrp import SDVRP
from routebench.problems.solutions import Solutions
from routebench.problems.spctsp import SPCTSP
from routebench.problems.tsp import TSP
from routebench.problems.variants import ALL_VARIANTS, VARIANTS
from routebench.problems.vrp import VRP


def _discovered() -> dict[str, Any]:
    """The problem of every file in this folder: the papers' first, and in their order."""
    found: list[Any] = [TSP, CVRP, SDVRP, OP, PCTSP, SPCTSP, Pack2D, Pack3D, *VARIANTS.values()]
    for module in iter_modules(__path__, f"{__name__}."):
        classes = (kind for kind in vars(import_module(module.name)).values() if isclass(kind))
        found += [kind for kind in classes if issubclass(kind, Batch) and "name" in vars(kind)]
    return {problem.name: problem for problem in found}


PROBLEMS: dict[str, type[Batch]] = _discovered()
ROUTING = {name: kind for name, kind in PROBLEMS.items() if issubclass(kind, Instances)}
PACKING = {name: kind for name, kind in PROBLEMS.items() if issubclass(kind, Packing)}
# The fields, of any problem, that hold one number for an instance.
SCALARS = {
    name
    for problem in PROBLEMS.values()
    for name, declared in problem.array_fields().items()
    if not declared["shape"]
}


def named_problems(names: Iterable[str]) -> list[str]:
    """`variants` stands for those of VRP, and `all` for all the others."""
    groups = {"all": [p for p in PROBLEMS if p not in VARIANTS], ALL_VARIANTS: list(VARIANTS)}
    problems = [problem for name in names for problem in groups.get(name, [name])]
    if strangers := [name for name in problems if name not in PROBLEMS]:
        raise unknown("problem", strangers[0], PROBLEMS)
    return list(dict.fromkeys(problems))


__all__ = [
    "CVRP",
    "END",
    "OP",
    "PACKING",
    "PCTSP",
    "PROBLEMS",
    "ROUTING",
    "SCALARS",
    "SDVRP",
    "SPCTSP",
    "TSP",
    "VARIANTS",
    "VRP",
    "Batch",
    "Instances",
    "Metric",
    "Pack2D",
    "Pack3D",
    "Packing",
    "Placements",
    "Routes",
    "Solutions",
    "Trait",
    "Verdict",
    "named_problems",
]
