"""LKH-3 (Helsgaun): the user's own executable, or else the copy in the lkhpy wheel."""

import json
import os
import warnings
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from routebench.common.errors import NoSolution, Skip
from routebench.formats.sections import Sections
from routebench.formats.tsplib import numbered, tsplib_text
from routebench.problems import CVRP, TSP, Instances, Routes, Trait
from routebench.problems.routes import by_route, join_routes

from .adapter import Adapter, find_program, installed, program_version, run_program
from .scaling import fleet_size, scaled_lengths, scaled_loads
from .tsplib_input import as_matrix, distances_of, needs_matrix, refuse_large_matrix

# LKH multiplies distances by 100 in 32 bits. In the unit square these give the paper's scales.
_TOP, _CVRP_GRID = 1.5e7, 1.5e5
_DIRECTED_TOP = 1e6
_ENDLESS = 10**9
# The wheel returns no tour for these.
_BEYOND_THE_WHEEL = {Trait.ASYMMETRIC, Trait.LENGTH_LIMIT}


@dataclass(kw_only=True)
class LKH(Adapter[TSP | CVRP]):
    """`iterations` is MAX_TRIALS, by default one for each node. Like the paper, it starts with the
    fewest vehicles that could carry the demand, plus `spare`; if that fails it takes more.
    """

    problems = ("tsp", "cvrp")
    handles = frozenset(Trait)
    licence = "research and non-commercial use only"
    package, extra = "lkhpy", "lkh"

    iterations: int | None = None
    time: float | None = None
    runs: int = 1
    spare: int = 0
    seed: int = 1234

    program: Path | None = field(default=None, init=False)

    def bind(self, instances: TSP | CVRP) -> Self:
        refuse_large_matrix(instances)
        if not (program := find_program("ROUTEBENCH_LKH", "LKH", "lkh")):
            try:
                for trait in instances.traits() & _BEYOND_THE_WHEEL:
                    raise Skip(f"the lkhpy wheel does not handle {trait}; use another solver")
                return super().bind(instances)
            except Skip as skip:
                raise Skip(f"{skip}, or put your own LKH on PATH") from None
        if isinstance(instances, CVRP):
            installed("lkh", self.extra)
        bound = self.changed()
        bound.program, bound.build = program, program_version(program)
        return bound

    def solve_one(self, instance: TSP | CVRP) -> Routes:
        settings = self.settings(instance)
        if isinstance(instance, TSP):
            return Routes.from_lists([self._call(_tsp_text(instance), settings, instance)])
        demand, capacity = scaled_loads(instance, 2**31 / (instance.nodes + 1))
        fewest, ample = (
            max(ceil(demand.sum() / capacity), 1),
            fleet_size(instance, demand, capacity),
        )
        first = (
            ample
            if instance.traits() & {Trait.FLEET_LIMIT, Trait.LENGTH_LIMIT}
            else fewest + self.spare
        )
        # With one vehicle LKH solves a TSP, and ignores every limit.
        for fleet in dict.fromkeys((max(min(first, ample), 2), max(ample, 2))):
            free = (
                {"VEHICLES": fleet, "MTSP_MIN_SIZE": 0} if fleet != fewest or first == ample else {}
            )
            tour = self._call(_cvrp_text(instance, demand, capacity), settings | free, instance)
            routes = Routes.from_lists([join_routes(by_route(tour, tour))])
            if not instance.check(routes).faults:
                return routes
        raise NoSolution("LKH found no solution within the limits")

    def settings(self, instance: Instances) -> dict[str, Any]:
        trials = self.iterations or (self.time and _ENDLESS)
        chosen = {
            "SPECIAL": "" if isinstance(instance, CVRP) else None,
            "MAX_TRIALS": trials and min(trials, _ENDLESS),
            "TIME_LIMIT": self.time and self.time / self.runs,
            "RUNS": self.runs,
            "SEED": self.seed or 2**31 - 1,  # LKH takes 0 to mean the clock.
            "TRACE_LEVEL": 0,
        }
        return {key: value for key, value in chosen.items() if value is not None}

    def _call(self, problem: str, settings: dict[str, Any], instance: Instances) -> list[int]:
        """The tour from node 0 on, with 0 for each visit to the depot; empty if there is none."""
        with TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "problem").write_text(problem)
            # Through the package, a matrix crashes LKH and a service time does not parse.
            plain = not needs_matrix(instance) and Trait.LENGTH_LIMIT not in instance.traits()
            if self.program and "SPECIAL" in settings and plain:
                return _through_package(self.program, folder, settings)
            files = {"PROBLEM_FILE": "problem", "TOUR_FILE": "tour"}
            lines = (f"{key} = {value}".strip("= ") for key, value in (settings | files).items())
            (folder / "settings").write_text("\n".join([*lines, ""]))
            if self.program:
                return _directly(self.program, folder, instance)
            tour = _through_wheel(folder)
        if isinstance(instance, TSP) or 0 not in tour:
            return tour[: instance.nodes]
        return tour[tour.index(0) :] + tour[: tour.index(0)]


def _directly(program: Path, folder: Path, instance: Instances) -> list[int]:
    # LKH writes no tour that breaks a limit, so only for TSP is its absence an error.
    result = folder / "tour"
    run_program([program, "settings"], folder, None if instance.has_depot else result)
    tour = Sections(result.read_text()).listed("TOUR_SECTION") if result.exists() else []
    return [node - 1 if node <= instance.nodes else 0 for node in tour]


def _through_package(program: Path, folder: Path, settings: dict[str, Any]) -> list[int]:
    import lkh

    # The package writes SPECIAL itself.
    rest = {key.lower(): value for key, value in settings.items() if key != "SPECIAL"}
    try:
        routes = lkh.solve(
            str(program), problem_file=folder / "problem", tour_file=folder / "tour", **rest
        )
    except FileNotFoundError:  # LKH writes no tour that breaks a limit.
        return []
    return join_routes([[node - 1 for node in route] for route in routes])


def _through_wheel(folder: Path) -> list[int]:
    """LKH keeps state in globals and exits on errors, so each solve gets a process of its own."""
    import LKHpy

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            os.chdir(folder)
            printed = os.open("printed", os.O_WRONLY | os.O_CREAT)
            os.dup2(printed, 1)
            os.dup2(printed, 2)
            Path("answer").write_text(json.dumps(np.ravel(LKHpy.par_file("settings")).tolist()))
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not (folder / "answer").exists():
        last = " ".join((folder / "printed").read_text(errors="replace").split()[-30:])
        raise RuntimeError(f"LKH ended with status {status}: {last}")
    tour: list[int] = json.loads((folder / "answer").read_text())
    return tour


def _tsp_text(instance: TSP) -> str:
    directed = Trait.ASYMMETRIC in instance.traits()
    headers, sections, _ = distances_of(instance, _DIRECTED_TOP if directed else _TOP)
    return tsplib_text(
        {"NAME": "problem", "TYPE": "ATSP" if directed else "TSP", **headers}, sections
    )


def _cvrp_text(instance: CVRP, demand: np.ndarray, capacity: int) -> str:
    limits: dict[str, Any] = {"CAPACITY": capacity}
    if instance.max_length is None:
        headers, sections, _ = distances_of(instance, _DIRECTED_TOP, grid=_CVRP_GRID)
    else:
        lengths = scaled_lengths(instance, _DIRECTED_TOP)
        headers, sections, _ = as_matrix(lengths.matrix, lengths.scale)
        limits |= {"DISTANCE": lengths.limit, "SERVICE_TIME": lengths.service_time}
    kind = "ACVRP" if Trait.ASYMMETRIC in instance.traits() else "CVRP"
    sections |= {"DEMAND_SECTION": numbered(demand), "DEPOT_SECTION": [1, -1]}
    return tsplib_text({"NAME": "problem", "TYPE": kind, **headers, **limits}, sections)
