"""TSPLIB's ways to state distances (Reinelt 1995), with LKH's EXACT_2D, FLOOR_2D and GEOM."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError, unknown
from routebench.formats.loaded import require_size
from routebench.formats.sections import Sections
from routebench.problems import Metric
from routebench.problems.metrics import EARTH_RADIUS_KM, between

DIMACS_CONVENTION = "cut to one decimal, as DIMACS does"

_METRICS = {
    "EUC_2D": Metric.ROUNDED,
    "CEIL_2D": Metric.CEILING,
    "ATT": Metric.ATT,
    "GEO": Metric.GEO,
    "EXACT_2D": Metric.EXACT,
}


def _nearest(values: Floats) -> Floats:
    return np.floor(values + 0.5)


def _xray(speeds: tuple[float, float, float]) -> Callable[[Floats, Floats], Floats]:
    def turning_time(a: Floats, b: Floats) -> Floats:
        angles = np.abs(a - b)
        angles[:, 0] = np.minimum(angles[:, 0], np.abs(angles[:, 0] - 360))
        return 100 * np.max(angles / speeds, axis=1)

    return turning_time


def _norm(order: float) -> Callable[[Floats, Floats], Any]:
    return lambda a, b: np.linalg.norm(a - b, order, axis=1)


def _metres(a: Floats, b: Floats) -> Any:
    return between(Metric.SPHERE, *a, *b.T) * 6378388 / EARTH_RADIUS_KM + 1


# The rarer types become a matrix: their number of coordinates, a row of it, and its rounding.
_BY_MATRIX: dict[str, tuple[int, Callable[[Floats, Floats], Any], Callable[[Floats], Any]]] = {
    "EUC_3D": (3, _norm(2), _nearest),
    "MAN_2D": (2, _norm(1), _nearest),
    "MAN_3D": (3, _norm(1), _nearest),
    "MAX_2D": (2, _norm(np.inf), _nearest),
    "MAX_3D": (3, _norm(np.inf), _nearest),
    "FLOOR_2D": (2, _norm(2), np.floor),
    "GEOM": (2, _metres, np.floor),
    "XRAY1": (3, _xray((1, 1, 1)), _nearest),
    "XRAY2": (3, _xray((1.25, 1.5, 1.15)), _nearest),
}
# Whether a layout lists the upper triangle row by row, and whether with the diagonal.
_TRIANGLES = {
    f"{half}{diagonal}_{way}": ((half == "UPPER") == (way == "ROW"), bool(diagonal))
    for half in ("UPPER", "LOWER")
    for diagonal in ("", "_DIAG")
    for way in ("ROW", "COL")
}


class Flattened(InputError):
    """Rounding would make most distances 0 or 1."""


class Geometry(NamedTuple):
    ids: list[int] | None
    arrays: dict[str, Floats]
    metric: Metric
    convention: str


def read_geometry(file: Sections, nodes: int, distances: str | None) -> Geometry:
    kind = file.word("EDGE_WEIGHT_TYPE") or ("EXPLICIT" if "EDGE_WEIGHT_SECTION" in file else "")
    if not kind:
        raise InputError("EDGE_WEIGHT_TYPE is missing")
    if kind not in (types := [*_METRICS, *_BY_MATRIX, "EXPLICIT"]):
        raise InputError(f"EDGE_WEIGHT_TYPE {kind} is not known; choose from: {', '.join(types)}")
    require_size(nodes, matrix=kind not in _METRICS)
    if kind == "EXPLICIT":
        return _explicit(file, nodes)
    if "EDGE_WEIGHT_SECTION" in file:
        raise InputError(f"there is an EDGE_WEIGHT_SECTION, but EDGE_WEIGHT_TYPE is {kind}")
    ids, coords = file.by_node("NODE_COORD_SECTION", nodes, _BY_MATRIX.get(kind, (2,))[0])
    exact = distances == "exact" or kind == "EXACT_2D"
    if distances is None and not exact and not kind.startswith(("GEO", "XRAY")):
        _refuse_flattening(coords, kind)
    if distances == "dimacs":
        if kind not in ("EUC_2D", "EXACT_2D"):
            raise InputError(f"--distances dimacs is for EUC_2D, not {kind}")
        return Geometry(ids, {"coords": coords}, Metric.DIMACS, f"{kind}, {DIMACS_CONVENTION}")
    convention = f"{kind}, {'not rounded' if exact else 'rounded as TSPLIB does'}"
    if kind in _BY_MATRIX:
        _, row, rounded = _BY_MATRIX[kind]
        rows = (row(point, coords) for point in coords)
        matrix = np.fromiter(rows if exact else map(rounded, rows), (float, nodes), nodes)
        np.fill_diagonal(matrix, 0)
        arrays = {"coords": coords[:, :2], "matrix": matrix}
        return Geometry(ids, arrays, Metric.MATRIX, convention)
    if exact and kind in ("ATT", "GEO"):
        raise InputError(f"{kind} distances are whole by definition; leave out --distances exact")
    return Geometry(ids, {"coords": coords}, Metric.EXACT if exact else _METRICS[kind], convention)


def _refuse_flattening(coords: Floats, kind: str) -> None:
    spacing = np.linalg.norm(np.ptp(coords, axis=0)) / np.sqrt(len(coords))
    if 0 < spacing < 1 and (coords != np.trunc(coords)).any():
        raise Flattened(
            f"{kind} rounds distances to whole numbers, but these points are about {spacing:.2g} "
            "apart; use --distances exact (or --distances tsplib to round all the same)"
        )


def _explicit(file: Sections, nodes: int) -> Geometry:
    layout = file.word("EDGE_WEIGHT_FORMAT")
    if layout not in (layouts := [*_TRIANGLES, "FULL_MATRIX"]):
        raise unknown("EDGE_WEIGHT_FORMAT", layout, layouts)
    upper, diagonal = _TRIANGLES.get(layout, (False, False))
    due = nodes * (nodes - 1) // 2 + nodes * diagonal if layout in _TRIANGLES else nodes**2
    values, count = np.empty(due), 0
    for stretch in file.stretches("EDGE_WEIGHT_SECTION", finite=False):
        values[count : count + len(stretch)] = stretch[: max(due - count, 0)]
        count += len(stretch)
    if count != due:
        raise InputError(
            f"a {layout} of DIMENSION {nodes} has {due} numbers, "
            f"but EDGE_WEIGHT_SECTION has {count}"
        )
    if layout in _TRIANGLES:
        matrix, lower = np.zeros((nodes, nodes)), np.tri(nodes, k=diagonal - 1, dtype=bool)
        listed = lower.T if upper else lower
        matrix[listed] = matrix.T[listed] = values
    else:
        matrix = values.reshape(nodes, nodes)
    np.fill_diagonal(matrix, 0)
    ids, arrays = None, {"matrix": matrix}
    if sections := [s for s in ("NODE_COORD_SECTION", "DISPLAY_DATA_SECTION") if s in file]:
        ids, arrays["coords"] = file.by_node(sections[0], nodes, 2)
    return Geometry(ids, arrays, Metric.MATRIX, "the file's matrix")
