"""LKH-3 (Helsgaun): the user's own executable, or else the copy in the lkhpy wheel."""

import logging
from dataclasses import dataclass, field
from math import ceil, inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from routebench.common.errors import NoSolution, Skip
from routebench.formats.tsplib import numbered, tsplib_text
from routebench.problems import CVRP, TSP, VRP, Instances, Routes, Trait
from routebench.problems.routes import by_route, join_routes
from routebench.solver.interface import ANY_GEOMETRY

from .adapter import Adapter, find_program, installed, program_version
from .lkh_library import WHEEL
from .lkh_process import PROBLEM, run_lkh, through_package
from .scaling import Scale, fleet_size, scaled_lengths, scaled_loads, scaled_times
from .tsplib_input import (
    MAX_MATRIX_NODES,
    as_matrix,
    distances_of,
    needs_matrix,
    refuse_large_matrix,
)

log = logging.getLogger(__name__)

# LKH multiplies distances by 100 in 32 bits. In the unit square these give the paper's scales.
_TOP, _CVRP_GRID = 1.5e7, 1.5e5
_DIRECTED_TOP, _TIMES_TOP = 1e6, 1e5
_ENDLESS = 10**9
_MOST_IN_THE_WHEEL = 5100
# For each pair of nodes, the budgets of which these ascents take about a quarter.
_SECONDS_FOR_FULL_ASCENT, _SECONDS_FOR_SHORT_ASCENT = 5e-6, 1.5e-6
# Above this size a symmetric TSP gets the candidates that Helsgaun recommends for large ones, if
# there is this much time for each node.
_LARGE, _SECONDS_FOR_POPMUSIC = 1000, 2e-3


@dataclass(kw_only=True)
class LKH(Adapter[TSP | CVRP]):
    """`iterations` is MAX_TRIALS, by default one for each node. Like the paper, it starts with the
    fewest vehicles that could carry the demand, plus `spare`; if that fails it takes more.
    A `time` leaves room for one attempt only, which has an ample fleet.
    """

    problems = ("tsp", "cvrp", "vrpl", "ovrp", "vrptw", "ovrptw")
    handles = ANY_GEOMETRY | {Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT}
    licence = "research and non-commercial use only"

    iterations: int | None = None
    time: float | None = None
    runs: int = 1
    spare: int = 0
    seed: int = 1234

    program: Path | None = field(default=None, init=False)
    is_large: bool = field(default=False, init=False)

    def version(self) -> str:
        return f"{super().version()}, POPMUSIC" if self.is_large else super().version()

    @classmethod
    def install(cls) -> Path:
        log.warning("LKH, by Keld Helsgaun, is for research and non-commercial use only.")
        return WHEEL.install()

    def bind(self, instances: TSP | CVRP) -> Self:
        refuse_large_matrix(instances)
        if _is_variant(instances) and instances.nodes > MAX_MATRIX_NODES:
            raise Skip(f"on {instances.name} it is limited to {MAX_MATRIX_NODES:,} nodes")
        bound = self.changed()
        bound.is_large = _is_large(instances)
        if program := find_program("ROUTEBENCH_LKH", "LKH", "lkh"):
            if isinstance(instances, CVRP):
                installed("lkh", "lkh")
            bound.program, bound.build = program, program_version(program)
            return bound
        try:
            if Trait.LENGTH_LIMIT in instances.traits():  # It stalls on solutions that break it.
                raise Skip(f"the lkhpy wheel does not handle {Trait.LENGTH_LIMIT}; use hgs")
            if _lkh_nodes(instances) > _MOST_IN_THE_WHEEL:
                raise Skip(f"the lkhpy wheel is limited to {_MOST_IN_THE_WHEEL:,} nodes")
            bound.build = WHEEL.require()
        except Skip as skip:
            raise Skip(f"{skip}, or put your own LKH on PATH") from None
        if self.runs > 1 and isinstance(
            instances, CVRP
        ):  # LKH's own program breeds the runs' tours.
            bound.build += ", runs merged"
        return bound

    def solve_one(self, instance: TSP | CVRP, deadline: float) -> Routes:
        settings = self.settings(instance)
        if isinstance(instance, TSP):
            tour = self._call(_tsp_text(instance), settings, instance, deadline)
            return Routes.from_lists([tour])
        demand, capacity = scaled_loads(instance, 2**31 / (instance.nodes + 1))
        fewest = max(ceil(demand.sum() / capacity), 1)
        first = ample = fleet_size(instance, demand, capacity)
        is_limited = instance.traits() & {Trait.FLEET_LIMIT, Trait.LENGTH_LIMIT}
        if not self.time and not is_limited and not _is_variant(instance):
            first = min(fewest + self.spare, ample)
        elif _is_variant(instance) and not is_limited:
            first = ample = _enough_routes(instance)
        # With one vehicle LKH solves a TSP, and ignores every limit.
        fleets = list(dict.fromkeys((max(first, 2), max(ample, 2))))
        problem = _cvrp_text(instance, demand, capacity)
        for fleet in fleets:
            is_tight = fleet == fewest and first != ample
            free = {} if is_tight else {"VEHICLES": fleet, "MTSP_MIN_SIZE": 0}
            tour = self._call(problem, settings | free, instance, deadline)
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
            **_candidate_settings(instance, self.time or inf),
        }
        return {key: value for key, value in chosen.items() if value is not None}

    def _call(
        self, problem: str, settings: dict[str, Any], instance: Instances, deadline: float
    ) -> list[int]:
        with TemporaryDirectory() as name:
            folder = Path(name)
            (folder / PROBLEM).write_text(problem)
            # Through the package, a matrix crashes LKH and a service time does not parse.
            plain = not needs_matrix(instance) and Trait.LENGTH_LIMIT not in instance.traits()
            plain &= not _is_variant(instance)
            if self.program and "SPECIAL" in settings and plain and not self.time:
                return through_package(self.program, folder, settings)
            return run_lkh(
                self.program, folder, settings, instance, deadline, _is_variant(instance)
            )


def _lkh_nodes(instances: TSP | CVRP) -> int:
    """LKH adds a node for each vehicle, and doubles them all if distances are asymmetric."""
    nodes = instances.nodes
    if isinstance(instances, CVRP):
        loads = (instances.demand.sum(axis=1) / instances.capacity).max()
        nodes += nodes if _is_variant(instances) else min(int(2 * loads) + 3, nodes)
    return nodes * (1 + (Trait.ASYMMETRIC in instances.traits() or _is_variant(instances)))


def _is_variant(instance: Instances) -> bool:
    """Whether it has open routes or windows, which LKH takes as an asymmetric matrix."""
    return isinstance(instance, VRP) and (instance.is_open or instance.time_windows is not None)


def _enough_routes(instance: CVRP) -> int:
    """Each spare vehicle slows LKH down."""
    from ..construction.sequential_insertion import construct

    try:
        routes = np.count_nonzero(construct(instance).visits == 0) + 1
    except NoSolution:
        return instance.n
    return min(int(1.3 * routes) + 3, instance.n)


def _is_large(instance: Instances) -> bool:
    is_symmetric_tsp = not instance.has_depot and Trait.ASYMMETRIC not in instance.traits()
    return instance.nodes > _LARGE and is_symmetric_tsp


def _candidate_settings(instance: Instances, seconds: float) -> dict[str, Any]:
    """LKH cannot be stopped while it chooses its candidate edges, so that has to fit the time."""
    per_pair, traits = seconds / instance.nodes**2, instance.traits()
    is_plain = not traits & {Trait.ASYMMETRIC, Trait.LENGTH_LIMIT} and not _is_variant(instance)
    # From savings, a short run ends better than from LKH's usual random walk.
    settings = {"INITIAL_TOUR_ALGORITHM": "CVRP"} if instance.has_depot and is_plain else {}
    if seconds == inf:
        settings = {}
    if _is_large(instance) and seconds >= _SECONDS_FOR_POPMUSIC * instance.nodes:
        return settings | {"CANDIDATE_SET_TYPE": "POPMUSIC", "INITIAL_PERIOD": 100}
    if per_pair >= _SECONDS_FOR_FULL_ASCENT:
        return settings
    if per_pair >= _SECONDS_FOR_SHORT_ASCENT:
        return settings | {"INITIAL_PERIOD": 100}
    if is_plain and not needs_matrix(instance):
        settings = {"CANDIDATE_SET_TYPE": "QUADRANT", "INITIAL_TOUR_ALGORITHM": "GREEDY"} | settings
    return settings | {"SUBGRADIENT": "NO"}


def _tsp_text(instance: TSP) -> str:
    directed = Trait.ASYMMETRIC in instance.traits()
    headers, sections, _ = distances_of(instance, _DIRECTED_TOP if directed else _TOP)
    return tsplib_text(
        {"NAME": "problem", "TYPE": "ATSP" if directed else "TSP", **headers}, sections
    )


def _cvrp_text(instance: CVRP, demand: np.ndarray, capacity: int) -> str:
    limits: dict[str, Any] = {"CAPACITY": capacity}
    kind = "ACVRP" if Trait.ASYMMETRIC in instance.traits() or _is_variant(instance) else "CVRP"
    if isinstance(instance, VRP) and instance.time_windows is not None:
        # LKH has one matrix for both, and travel times are in proportion to distances.
        matrix, opens, closes, service = scaled_times(instance, _TIMES_TOP)
        (headers, sections, _), kind = as_matrix(matrix, Scale(1)), "CVRPTW"
        sections["TIME_WINDOW_SECTION"] = numbered(np.column_stack([opens, closes]))
        sections["SERVICE_TIME_SECTION"] = numbered(service)
    elif _is_variant(instance):
        headers, sections, _ = as_matrix(*scaled_lengths(instance, _TIMES_TOP)[:2])
    elif instance.max_length is None:
        headers, sections, _ = distances_of(instance, _DIRECTED_TOP, grid=_CVRP_GRID)
    else:
        lengths = scaled_lengths(instance, _DIRECTED_TOP)
        headers, sections, _ = as_matrix(lengths.matrix, lengths.scale)
        limits |= {"DISTANCE": lengths.limit, "SERVICE_TIME": lengths.service_time}
    sections |= {"DEMAND_SECTION": numbered(demand), "DEPOT_SECTION": [1, -1]}
    return tsplib_text({"NAME": "problem", "TYPE": kind, **headers, **limits}, sections)
