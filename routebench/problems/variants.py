"""The 15 presets of `VRP`, drawn as RouteFinder draws them (Berto et al. 2024)."""

from itertools import product
from typing import Any, ClassVar

import numpy as np

from routebench.common.arrays import Floats
from routebench.problems.generators import Draw, with_depot
from routebench.problems.vrp import VRP, variant_name

# Stands for all 15 where a problem is asked for. Training adds CVRP to them.
ALL_VARIANTS = "variants"
HORIZON = 4.6
_BACKHAUL_SHARE = 0.2
_SERVICE, _WIDTH = (0.15, 0.18), (0.18, 0.2)
_LONGEST_LIMIT, _MARGIN = 2.8, 1e-6
# In the order of RouteFinder's table.
_ORDER = (
    "ovrp vrpb vrpl vrptw ovrptw ovrpb ovrpl vrpbl vrpbtw vrpltw ovrpbl ovrpbtw ovrpltw vrpbltw "
    "ovrpbltw"
)


class Preset(VRP):
    """A name with a generator. Its instances are plain `VRP`."""

    is_open: ClassVar[bool] = False
    backhauls: ClassVar[bool] = False
    limit: ClassVar[bool] = False
    has_windows: ClassVar[bool] = False

    def __new__(cls, **fields: Any) -> Any:
        return VRP(**fields)

    @classmethod
    def generate(cls, draw: Draw) -> Any:
        rng, shape = draw.rng, (draw.count, draw.n)
        coords = draw.points_at_once()
        away = np.linalg.norm(coords[:, :1] - coords[:, 1:], axis=2)
        data = {"coords": coords, "demand": with_depot(rng.randint(1, 10, shape).astype(float))}
        if cls.backhauls:
            chosen = with_depot(draw.per_customer()) < _BACKHAUL_SHARE
            chosen[:, 0] = False
            data["backhaul"] = np.zeros(chosen.shape)
            data["backhaul"][chosen], data["demand"][chosen] = rng.randint(1, 10, chosen.sum()), 0
        if cls.has_windows:
            data["time_windows"], data["service_duration"] = _time_windows(draw, away)
        if cls.limit:
            least = 2 * away.max(axis=1) + _MARGIN
            data["max_length"] = rng.uniform(least, np.maximum(_LONGEST_LIMIT, least + _MARGIN))
        singles: Any = {name: values.astype(np.float32) for name, values in data.items()}
        capacity = np.full(draw.count, draw.capacity or _capacity(draw.n))
        return VRP(**singles, capacity=capacity, open_routes=np.full(draw.count, cls.is_open))


def _capacity(n: int) -> float:
    return 30 + (n > 20) * (min(n, 1000) // 5) + max(n - 1000, 0) // 33.3


def _time_windows(draw: Draw, away: Floats) -> tuple[Floats, Floats]:
    service, width = (low + (high - low) * draw.per_customer() for low, high in (_SERVICE, _WIDTH))
    away = np.maximum(away, 1e-100)
    most = (HORIZON - service - width) / away - 1
    opens = (1 + (most - 1) * draw.per_customer()) * away
    windows = np.dstack([with_depot(opens), with_depot(opens + width)])
    windows[:, 0, 1] = HORIZON
    return windows, with_depot(service)


def _presets() -> dict[str, type[Preset]]:
    found = {}
    for is_open, backhauls, limit, windows in product((False, True), repeat=4):
        name = variant_name(is_open=is_open, backhauls=backhauls, limit=limit, windows=windows)
        settings = {"is_open": is_open, "backhauls": backhauls, "limit": limit}
        found[name] = type(
            name.upper(), (Preset,), settings | {"has_windows": windows, "name": name}
        )
    return {name: found[name] for name in _ORDER.split()}


VARIANTS = _presets()
