"""Distance formulas, as TSPLIB defines them.

Each works on NumPy arrays, for the checkers, and compiles for scalars, for the kernels.
"""

from enum import IntEnum
from typing import Any

import numpy as np

EARTH_RADIUS_KM = 6371.0088


class Metric(IntEnum):
    EXACT = 0
    ROUNDED = 1
    CEILING = 2
    ATT = 3
    GEO = 4
    MATRIX = 5
    # Kilometres along the surface, between latitudes and longitudes in degrees.
    SPHERE = 6
    # Cut to one decimal, as in the DIMACS challenge.
    DIMACS = 7


def euclidean(dx: Any, dy: Any) -> Any:
    return np.sqrt(dx * dx + dy * dy)


def geo_radians(angle: Any) -> Any:
    """Read degrees.minutes, with the short pi that the published optima rest on."""
    degrees = np.trunc(angle)
    return 3.141592 * (degrees + 5.0 * (angle - degrees) / 3.0) / 180.0


def between(metric: int, xa: Any, ya: Any, xb: Any, yb: Any) -> Any:
    """The distance between two different nodes with coordinates."""
    if metric == Metric.GEO:
        q1 = np.cos(geo_radians(ya) - geo_radians(yb))
        q2 = np.cos(geo_radians(xa) - geo_radians(xb))
        q3 = np.cos(geo_radians(xa) + geo_radians(xb))
        cosine = np.minimum(0.5 * ((1.0 + q1) * q2 - (1.0 - q1) * q3), 1.0)
        return np.floor(6378.388 * np.arccos(cosine) + 1.0)
    dx, dy = xa - xb, ya - yb
    if metric == Metric.SPHERE:
        across = np.cos(np.radians(xa)) * np.cos(np.radians(xb)) * np.sin(np.radians(dy) / 2) ** 2
        half_chord = np.sqrt(np.sin(np.radians(dx) / 2) ** 2 + across)
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(half_chord, 1.0))
    if metric == Metric.ATT:
        return np.ceil(np.sqrt((dx * dx + dy * dy) / 10.0))
    if metric == Metric.ROUNDED:
        return np.floor(euclidean(dx, dy) + 0.5)
    if metric == Metric.DIMACS:
        return np.floor(10 * euclidean(dx, dy)) / 10
    if metric == Metric.CEILING:
        return np.ceil(euclidean(dx, dy))
    return euclidean(dx, dy)
