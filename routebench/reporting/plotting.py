"""Pictures of solutions."""

from collections.abc import Iterator
from functools import singledispatch
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.patches import Rectangle

from routebench.common.errors import InputError
from routebench.common.files import replacing
from routebench.problems import VRP, Batch, Instances, Pack2D, Pack3D, Placements, Routes, Solutions
from routebench.problems.routes import by_route

_ISOMETRIC = np.array([[-(3**0.5) / 2, -0.5], [3**0.5 / 2, -0.5], [0, 1]])
# A box's corners count in binary over its axes. Each face that shows has its own brightness.
_SEEN_FACES = {(1, 3, 7, 5): 1.0, (4, 5, 7, 6): 0.85, (2, 3, 7, 6): 0.7}


def draw(figure: Figure, at: SubplotSpec, instance: Batch, solution: Solutions, title: str) -> None:
    axes = _drawn(instance, solution, figure, at)
    axes.set_title(title, parse_math=False, fontsize=10)
    axes.set_aspect("equal")


@singledispatch
def _drawn(instance: Batch, solution: Any, figure: Figure, at: SubplotSpec) -> Axes:
    raise InputError(f"{instance.name} cannot be drawn")


@_drawn.register
def _(instance: Instances, solution: Routes, figure: Figure, at: SubplotSpec) -> Axes:
    axes, visits = figure.add_subplot(at), solution.to_lists()[0]
    points = _from_distances(instance) if instance.coords is None else instance.plane()[0]
    weight = float(np.clip(12 / np.sqrt(instance.nodes), 0.25, 1.5))
    axes.scatter(points[:, 0], points[:, 1], s=8 * weight**2, color="0.6", linewidths=0)
    routes = by_route(visits, visits, instance.has_depot)
    for number, route in enumerate(routes):
        home, colour = 0 if instance.has_depot else route[0], colormaps["tab10"](number % 10)
        # With many routes, their legs to and from the depot would hide everything else.
        faint = 0.25 if len(routes) > 3 else 1
        ends = [route[-1], home, route[0]][isinstance(instance, VRP) and instance.is_open :]
        axes.plot(*points[ends].T, color=colour, linewidth=weight, alpha=faint)
        axes.plot(*points[route].T, "o-", color=colour, linewidth=weight, markersize=2.5 * weight)
    if instance.has_depot:
        axes.scatter(*points[0], marker="s", color="black", zorder=3)
    axes.set_axis_off()
    return axes


@_drawn.register
def _(instance: Pack2D, solution: Placements, figure: Figure, at: SubplotSpec) -> Axes:
    axes, ((corners,), (extents,)) = figure.add_subplot(at), instance.boxes(solution)
    for box, (corner, size) in enumerate(zip(corners, extents, strict=True)):
        colour = colormaps["tab20"](box % 20)
        axes.add_patch(Rectangle(corner, *size, facecolor=colour, edgecolor="0.2", linewidth=0.5))
    axes.margins(0)
    axes.autoscale_view()
    return axes


@_drawn.register
def _(instance: Pack3D, solution: Placements, figure: Figure, at: SubplotSpec) -> Axes:
    """Seen from above a corner. matplotlib's 3D axes would draw large faces in a wrong order."""
    axes, ((low,), (extents,)) = figure.add_subplot(at), instance.boxes(solution)
    high = low + extents
    for box in _from_back_to_front(low, high):
        corners = np.array(list(product(*zip(low[box], high[box], strict=True)))) @ _ISOMETRIC
        for face, light in _SEEN_FACES.items():
            colour = np.multiply(colormaps["tab20"](box % 20)[:3], light)
            axes.fill(*corners[list(face)].T, facecolor=colour, edgecolor="0.2", linewidth=0.5)
    outer = " × ".join(f"{edge:.6g}" for edge in high.max(axis=0) - low.min(axis=0))
    axes.text(0.5, 0, outer, transform=axes.transAxes, ha="center", va="top", fontsize=9)
    axes.set_axis_off()
    return axes


def _from_back_to_front(low: np.ndarray, high: np.ndarray) -> Iterator[int]:
    """A box goes after those that it hides. Where three hide each other, one of them gives way."""
    slack = 1e-6 * (high - low).min()
    hides = (low[None] < high[:, None] - slack).all(axis=2) & ~np.eye(len(low), dtype=bool)
    for a, b in ((0, 1), (1, 2), (2, 0)):  # The outlines are hexagons, and must overlap.
        start, end = low[:, a] - high[:, b], high[:, a] - low[:, b]
        hides &= (start[:, None] < end - slack) & (start < end[:, None] - slack)
    waiting = hides.sum(axis=1).astype(float)
    for _ in range(len(low)):
        yield (box := int(waiting.argmin()))
        waiting -= hides[:, box]
        waiting[box] = np.inf


def save_drawing(path: Path, instance: Batch, solution: Solutions, title: str) -> None:
    figure = Figure(figsize=(7, 7), layout="constrained")
    draw(figure, figure.add_gridspec()[0], instance, solution, title)
    save_figure(figure, path)


def image_format(path: Path) -> str:
    formats = sorted({"png", "pdf", "svg", "jpg"} & set(FigureCanvasBase.get_supported_filetypes()))
    if path.suffix.lower()[1:] not in formats:
        raise InputError(f"{path} must end in one of {', '.join('.' + f for f in formats)}")
    return path.suffix.lower()[1:]


def save_figure(figure: Figure, path: Path) -> None:
    # Conferences refuse the Type 3 fonts that matplotlib embeds by default.
    with replacing(path) as draft, rc_context({"pdf.fonttype": 42}):
        figure.savefig(
            draft, format=image_format(path), dpi=300 if figure.get_figwidth() < 4 else 150
        )


def _from_distances(instance: Instances) -> np.ndarray:
    """Points whose distances are roughly the matrix's, by classical multidimensional scaling."""
    from scipy.linalg import eigh

    matrix = instance.distance_matrix()[0]
    squares = ((matrix + matrix.T) / 2) ** 2
    centred = squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()
    values, vectors = eigh(centred / 2, subset_by_index=(max(len(matrix) - 2, 0), len(matrix) - 1))
    return np.resize(vectors * np.sqrt(np.abs(values)), (len(matrix), 2))
