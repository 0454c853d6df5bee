"""Finding installed solvers and polishes by name. Built-in ones are entry points like any other."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from routebench.common.errors import InputError, unknown
from routebench.problems import Routes
from routebench.solver.dependencies import digest
from routebench.solver.function import as_solver_type
from routebench.solver.interface import Solver

Polish = Callable[[Any, Routes], Routes]


def solver_names() -> list[str]:
    return sorted(_entries("solver"))


@cache
def find_solver(name: str) -> type[Solver[Any]]:
    return as_solver_type(_load("solver", name))


def package_fingerprint(name: str) -> str:
    """A digest of the package that provides a solver. It is empty for the built-in ones."""
    entry = _entries("solver")[name]
    if entry.module.startswith("routebench.") or entry.dist is None:
        return ""
    return digest(entry.dist.version.encode(), (entry.dist.read_text("RECORD") or "").encode())


@cache
def find_polish(name: str) -> Polish:
    polish: Polish = _load("polish", name)
    return polish


@cache
def _entries(kind: str) -> dict[str, EntryPoint]:
    group = {"solver": "routebench.solvers", "polish": "routebench.polishes"}[kind]
    return {entry.name: entry for entry in entry_points(group=group)}


def _load(kind: str, name: str) -> Any:
    if name not in _entries(kind):
        raise unknown(kind, name, _entries(kind))
    try:
        return _entries(kind)[name].load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"the {kind} '{name}' is installed but does not load: {error}") from error
