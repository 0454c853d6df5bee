"""What the adapters share: finding the solver, running a program, and the smallest instances."""

import hashlib
import os
import shutil
import subprocess
import time
from abc import abstractmethod
from dataclasses import dataclass, field
from importlib import metadata
from itertools import permutations, product
from math import inf
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from routebench.common.errors import NoSolution, Skip
from routebench.problems import Batch, Instances, Routes, Solutions
from routebench.problems.deliveries import Deliveries
from routebench.solver.interface import Answer, Group, Solver


@dataclass(kw_only=True)
class Adapter[Problem: Batch](Solver[Problem]):
    # The distribution that holds the solver, and the extra of ours that installs it.
    package: ClassVar[str] = ""
    extra: ClassVar[str] = ""
    # Most solvers refuse or crash on instances with fewer nodes. Those are enumerated.
    fewest_nodes: ClassVar[int] = 4

    build: str = field(default="", init=False)

    @abstractmethod
    def solve_one(self, instance: Problem, deadline: float) -> Solutions | Answer:
        """`deadline` is when its `time` ends, on the monotonic clock. Preparation counts."""

    def solve(self, instances: Problem) -> Solutions | Answer:
        if isinstance(instances, Instances) and instances.nodes < self.fewest_nodes:
            return Answer(enumerate_best(instances), optimal=[True])
        return self.solve_one(instances, time.monotonic() + (self.parameters().get("time") or inf))

    def group(self) -> Group:
        return Group.SOLVER

    def bind(self, instances: Problem) -> Self:
        bound = self.changed()
        bound.build = installed(self.package, self.extra)
        return bound

    def version(self) -> str:
        # Results from when `time` left out preparation are of another revision.
        return f"{self.build}, whole time" if self.parameters().get("time") else self.build


class Incumbents(list[tuple[float, float]]):
    """A trace from now on, of costs that are `factor` times the objective."""

    def __init__(self, factor: float = 1.0) -> None:
        self.factor, self._started = factor, time.monotonic()

    def note(self, cost: float) -> None:
        if not self or cost / self.factor < self[-1][1]:
            self.append((time.monotonic() - self._started, cost / self.factor))


def seconds_until(deadline: float) -> float:
    """Never quite none, which solvers take for no limit."""
    return max(deadline - time.monotonic(), 1e-3)


def installed(package: str, extra: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        raise Skip(
            f'{package} is not installed; run `pip install ".[{extra}]"` in routebench\'s folder'
        ) from None


def find_program(variable: str, *names: str | Path) -> Path | None:
    """The program that an environment variable names, or else the first of these on PATH."""
    if chosen := os.environ.get(variable):
        if not (found := shutil.which(chosen)):
            raise Skip(f"{variable} names {chosen}, which is not a program that can be run")
        return Path(found).absolute()
    return next((Path(found).absolute() for name in names if (found := shutil.which(name))), None)


def program_version(program: Path) -> str:
    return f"executable {hashlib.sha256(program.read_bytes()).hexdigest()[:12]}"


def run_program(command: list[str | Path], folder: Path, result: Path) -> str:
    """Return what it printed. Exit statuses are not to be trusted, so a result file decides."""
    ended = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    printed = ended.stdout.decode(errors="replace")
    if not result.exists():
        last = " ".join(printed.split()[-30:])
        raise RuntimeError(
            f"{Path(command[0]).name} wrote no answer (exit status {ended.returncode}): {last}"
        )
    return printed


def enumerate_best(instance: Instances) -> Routes:
    nodes = range(int(instance.has_depot), instance.nodes)
    orders = [list(order) for size in range(len(nodes) + 1) for order in permutations(nodes, size)]
    if isinstance(instance, Deliveries):
        orders = [
            [
                stop
                for node, cut in zip(order, (False, *cuts), strict=True)
                for stop in ([0, node] if cut else [node])
            ]
            for order in orders[1:]
            for cuts in product((False, True), repeat=len(order) - 1)
        ]
    objective = instance[[0] * len(orders)].check(Routes.from_lists(orders)).objective
    if np.isnan(objective).all():
        raise NoSolution("no solution exists")
    return Routes.from_lists([orders[np.nanargmin(-objective if instance.maximise else objective)]])
