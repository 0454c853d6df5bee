"""An instance's distances as a TSPLIB file states them, in a solver's integer range."""

from typing import Any, NamedTuple

import numpy as np

from routebench.common.errors import Skip
from routebench.formats.tsplib import numbered
from routebench.problems import Instances, Metric

from .scaling import Scale, Wholes, scaled_lengths

MAX_MATRIX_NODES = 3000

_NATIVE = {
    Metric.ROUNDED: "EUC_2D",
    Metric.CEILING: "CEIL_2D",
    Metric.ATT: "ATT",
    Metric.GEO: "GEO",
}


class Distances(NamedTuple):
    headers: dict[str, Any]
    sections: dict[str, Any]
    scale: Scale


def as_matrix(matrix: Wholes, scale: Scale) -> Distances:
    headers = {"EDGE_WEIGHT_TYPE": "EXPLICIT", "EDGE_WEIGHT_FORMAT": "FULL_MATRIX"}
    return Distances({"DIMENSION": len(matrix), **headers}, {"EDGE_WEIGHT_SECTION": matrix}, scale)


def needs_matrix(instance: Instances) -> bool:
    return instance.metric in (Metric.MATRIX, Metric.SPHERE, Metric.DIMACS)


def refuse_large_matrix(instance: Instances) -> None:
    if needs_matrix(instance) and instance.nodes > MAX_MATRIX_NODES:
        raise Skip(f"with a distance matrix it is limited to {MAX_MATRIX_NODES:,} nodes")


def distances_of(
    instance: Instances, top: float, *, grid: float | None = None, up: bool = False
) -> Distances:
    """With `grid`, points are moved to whole coordinates within that range, as Kool et al. do."""
    if needs_matrix(instance):
        return as_matrix(*scaled_lengths(instance, top / 1.5)[:2])
    points = instance.geometry[0]
    diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))
    if instance.metric == Metric.GEO:
        kind, scale = "GEO", Scale(1.0, exact=True)
    elif instance.metric in _NATIVE and diagonal <= top:
        kind, scale = _NATIVE[instance.metric], Scale(1.0, exact=True)
    else:
        kind, scale = "CEIL_2D" if up else "EUC_2D", Scale.fitting(diagonal, grid or top)
        low = points.min(axis=0)
        points = (points - np.where((low >= 0) & (low <= diagonal), 0, low)) * scale.factor
        points = points / np.sqrt(10) if instance.metric == Metric.ATT else points
        points = np.floor(points + 0.5) if grid else points
    headers = {"DIMENSION": instance.nodes, "EDGE_WEIGHT_TYPE": kind}
    return Distances(headers, {"NODE_COORD_SECTION": numbered(points)}, scale)
