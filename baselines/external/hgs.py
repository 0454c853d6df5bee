"""Hybrid genetic search for CVRP (Vidal 2022), through hygese."""

import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np

from routebench.common.errors import NoSolution
from routebench.problems import CVRP, Routes, Trait
from routebench.problems.routes import join_routes

from .adapter import Adapter, seconds_until
from .scaling import Scale, fleet_size, scaled_loads, useful_distances
from .wheels import Wheel

WHEEL = Wheel("hgs", "hygese", "0.1.0", python="3.13")
# HGS takes real numbers, but only from 0.1 to 100,000, and ignores an excess below 1e-5.
_LONGEST, _LOAD_TOP, _LOAD_UNITS = 2000.0, 1e5, 4e6


def import_hygese() -> Any:
    """It is plain Python, which calls a C library through ctypes."""
    if str(WHEEL.folder) not in sys.path:
        sys.path.insert(0, str(WHEEL.folder))
    return import_module("hygese")


@dataclass(kw_only=True)
class HGS(Adapter[CVRP]):
    """After `iterations` without improvement it stops, or restarts if it has `time` left."""

    problems = ("cvrp", "vrpl")
    handles = frozenset({Trait.NO_COORDINATES, Trait.LENGTH_LIMIT, Trait.FLEET_LIMIT})
    max_n = 10_000

    time: float | None = None
    iterations: int | None = None
    seed: int = 1

    @classmethod
    def install(cls) -> Path:
        return WHEEL.install()

    def bind(self, instances: CVRP) -> Self:
        bound = self.changed()
        bound.build = WHEEL.require()
        return bound

    def solve_one(self, instance: CVRP, deadline: float) -> Routes:
        hygese, matrix = import_hygese(), useful_distances(instance)
        factor = Scale.fitting(matrix.max(), _LONGEST).factor
        demand, capacity = scaled_loads(instance, _LOAD_UNITS)
        unit = (
            1.0 if demand.max() <= _LOAD_TOP else 2.0 ** np.ceil(np.log2(demand.max() / _LOAD_TOP))
        )
        data = {
            # If all distances or all demands are zero, one that is just above it changes nothing.
            "distance_matrix": matrix * factor if matrix.any() else 1 - np.eye(instance.nodes),
            "demands": demand / unit if demand.any() else np.eye(instance.nodes)[1],
            "vehicle_capacity": capacity / unit,
            "num_vehicles": fleet_size(instance, demand, capacity),
        }
        if instance.coords is not None:  # SWAP* looks at the customers' directions from the depot.
            points = instance.plane()[0]
            data["x_coordinates"], data["y_coordinates"] = (points - points.min(axis=0)).T
        if instance.max_length is not None:
            data["duration_limit"] = instance.max_length[0] * factor
            data["service_times"] = instance.stop_time() * factor * (np.arange(instance.nodes) > 0)
        seconds = seconds_until(deadline) if self.time else 0.0
        settings = hygese.AlgorithmParameters(timeLimit=seconds, seed=self.seed)
        settings.nbIter = min(self.iterations or settings.nbIter, 2**31 - 1)
        settings.useSwapStar = instance.coords is not None
        routes = hygese.Solver(settings, verbose=False).solve_cvrp(data, rounding=False).routes
        if not routes:
            raise NoSolution("HGS found no solution within the limits")
        return Routes.from_lists([join_routes(routes)])
