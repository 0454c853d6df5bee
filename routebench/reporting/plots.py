"""Figures at the width of a paper's column. `rows` are those of `instance_frame`."""

from collections.abc import Sequence
from math import ceil, floor, log10
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from routebench.common.arrays import Floats
from routebench.common.wording import duration
from routebench.problems import PROBLEMS
from routebench.reporting.notes import grouped
from routebench.reporting.plain import printable
from routebench.reporting.summary import Cell

COLUMN_INCHES = 3.25

_FONT = 7
_MOMENTS = 100
_MOST_TRACES = 500
# Okabe and Ito's colours, which stay apart for the colour-blind.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
_MARKERS, _DASHES = "osD^vPX", ("-", "--", ":", "-.")


class Looks:
    """A family of rows keeps its colour and marker from figure to figure."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        families = grouped(sorted(cells, key=lambda c: c.order or 0), lambda cell: cell.family)
        self._places = {family: place for place, family in enumerate(families)}
        self._dashes = {
            name: _DASHES[k % len(_DASHES)]
            for own in families.values()
            for k, name in enumerate(dict.fromkeys(cell.name for cell in own))
        }

    def of(self, cell: Cell) -> dict[str, Any]:
        place = self._places[cell.family]
        marker = _MARKERS[(place + place // len(_COLOURS)) % len(_MARKERS)]
        return {"color": _COLOURS[place % len(_COLOURS)], "marker": marker}

    def line(self, cell: Cell) -> dict[str, Any]:
        return {"color": self.of(cell)["color"], "linestyle": self._dashes[cell.name]}


def pareto_front(cells: Sequence[Cell]) -> list[Cell]:
    """The solvers that no other beats in both time and gap, from fast to slow."""
    front: list[Cell] = []
    for cell in sorted(cells, key=_point):
        if not front or cell.figures.gap_percent < front[-1].figures.gap_percent:
            front.append(cell)
    return front


def gap_against_time(cells: Sequence[Cell], looks: Looks) -> Figure | None:
    """A method's budgets are joined."""
    if not (timed := [c for c in _complete(cells) if c.figures.seconds_per_instance > 0]):
        return None
    axes = _blank("Time for an instance", "Gap (%)")
    for family, own in grouped(timed, lambda cell: cell.family).items():
        label = _plain(family if len(own) > 1 else own[0].name)
        points = np.array(sorted(map(_point, own))).T
        axes.plot(*points, label=label, markersize=4, linewidth=1, **looks.of(own[0]))
    front = np.array([_point(cell) for cell in pareto_front(timed)])
    # Above the grid, which would hide a step that falls on it, and below the markers.
    axes.step(*front.T, where="post", color="0.75", linewidth=0.8, zorder=1.6, label="Pareto front")
    _time_axis(axes)
    _gap_axis(axes, "y", [cell.figures.gap_percent for cell in timed])
    return _finished(axes)


def gap_against_size(points: Sequence[tuple[float, Cell]], looks: Looks) -> Figure | None:
    """Each cell comes with its instances' mean size."""
    shown = [(n, cell) for n, cell in points if _has_gap(cell)]
    if len(sizes := sorted({n for n, _ in shown})) < 2:
        return None
    axes = _blank("n", "Gap (%)")
    ordered = sorted(shown, key=lambda point: point[1].order or 0)
    for name, own in grouped(ordered, lambda point: point[1].name).items():
        line = np.array(sorted((n, cell.figures.gap_percent) for n, cell in own)).T
        style = looks.of(own[0][1]) | looks.line(own[0][1])
        axes.plot(*line, label=_plain(name), markersize=3.5, linewidth=1, **style)
    axes.set_xscale("log")
    axes.set_xticks(ticks := sizes[:: ceil(len(sizes) / 6)], [f"{n:,.0f}" for n in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    _gap_axis(axes, "y", [cell.figures.gap_percent for _, cell in shown])
    return _finished(axes)


def gap_distribution(rows: pd.DataFrame, cells: Sequence[Cell]) -> Figure | None:
    gaps = {cell.name: _own(rows, cell)["gap_percent"].dropna() for cell in reversed(cells)}
    if not (gaps := {name: own[np.isfinite(own)] for name, own in gaps.items() if len(own)}):
        return None
    axes = _blank("Gap of an instance (%)", "", 0.6 + 0.22 * len(gaps))
    labels = [fill(_plain(name), 26, max_lines=2) for name in gaps]
    axes.boxplot(
        list(gaps.values()), orientation="horizontal", whis=(0, 100), tick_labels=labels, widths=0.6
    )
    _gap_axis(axes, "x", np.concatenate(list(gaps.values())))
    return _finished(axes)


def performance_profile(rows: pd.DataFrame, cells: Sequence[Cell], looks: Looks) -> Figure | None:
    """After Dolan and Moré (2002), on the instances that all have tried. Failures never count."""
    own = [_own(rows, cell) for cell in cells]
    shared = set.intersection(*(set(each["instance"]) for each in own))
    if len(cells) < 2 or len(shared) < 2:
        return None
    problem = PROBLEMS[cells[0].source.problem]
    best = rows.groupby("instance")["objective"].agg("max" if problem.maximise else "min")
    own = [each[each["instance"].isin(shared)] for each in own]
    behind = [
        np.sort(problem.gap(e["objective"].to_numpy(), best[e["instance"]].to_numpy())) for e in own
    ]
    finite = np.concatenate([values[np.isfinite(values)] for values in behind])
    axes, end = (
        _blank("Gap to the best of these methods (%)", "Share of instances"),
        finite.max(initial=0),
    )
    for cell, values in zip(cells, behind, strict=True):
        at = np.unique(
            [0, *values[np.isfinite(values)][:: len(values) // _MOMENTS + 1], end * 1.05]
        )
        shares = values.searchsorted(at + 1e-9, "right") / len(values)
        axes.step(
            at, shares, where="post", label=_plain(cell.name), linewidth=1, **looks.line(cell)
        )
    _gap_axis(axes, "x", finite)
    return _finished(axes)


def incumbents(rows: pd.DataFrame, cells: Sequence[Cell], looks: Looks) -> Figure | None:
    """The mean gap over time, from when every instance has a solution."""
    axes, means = _blank("Time", "Gap of the incumbent (%)"), []
    for cell in cells:
        if (shown := _traced(_own(rows, cell))[:_MOST_TRACES]).empty:
            continue
        first = max(max(trace[0][0] for trace in shown["trace"]), 1e-6)
        moments = np.geomspace(first, max(shown["seconds"].max(), first), _MOMENTS)
        gaps = []
        for trace, reference in zip(shown["trace"], shown["reference"], strict=True):
            times, values = np.stack(trace).T
            latest = values[np.maximum(times.searchsorted(moments, "right") - 1, 0)]
            gaps.append(PROBLEMS[cell.source.problem].gap(latest, reference))
        means.append(np.mean(gaps, axis=0))
        axes.plot(moments, means[-1], label=_plain(cell.name), linewidth=1, **looks.line(cell))
    if not means:
        return None
    _time_axis(axes)
    _gap_axis(axes, "y", np.concatenate(means))
    return _finished(axes)


def primal_integrals(rows: pd.DataFrame, cells: Sequence[Cell]) -> dict[str, float]:
    """Each solver's mean, in seconds, up to the longest time that any of them took.

    An instance that it failed on has a gap of 1 all that time.
    """
    traced, integrals = _traced(rows), {}
    horizon = traced["seconds"].max()
    for cell in cells:
        own = _own(traced, cell)[["trace", "reference"]].to_numpy()
        if areas := [primal_integral(np.stack(trace), best, horizon) for trace, best in own]:
            integrals[cell.solver] = float(np.mean(areas + [horizon] * cell.failed))
    return integrals


def primal_integral(trace: Floats, reference: float, horizon: float) -> float:
    """The area under the primal gap, which is 1 until there is a solution (Berthold 2013)."""
    times, values = trace.T
    gaps = np.abs(values - reference) / np.maximum(np.maximum(values, reference), 1e-300)
    return float(np.append(1, gaps) @ np.diff(np.clip([0, *times, horizon], 0, horizon)))


def _has_gap(cell: Cell) -> bool:
    return bool(np.isfinite(cell.figures.gap_percent)) and not cell.failed


def _complete(cells: Sequence[Cell]) -> list[Cell]:
    """On files, a row that lacks some has had the easier ones."""
    most = max(cell.instances for cell in cells)
    return [c for c in cells if _has_gap(c) and (c.source.is_generated or c.instances == most)]


def _own(rows: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    return rows[rows["solver"].isin(cell.runs)]


def _traced(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["trace"].str.len().gt(0) & rows["gap_percent"].abs().lt(np.inf)]


def _point(cell: Cell) -> tuple[float, float]:
    return cell.figures.seconds_per_instance, cell.figures.gap_percent


def _plain(label: str) -> str:
    """matplotlib reads maths between dollars, and hides a label that starts with an underscore."""
    return " " + printable(label).replace("$", r"\$")


def _blank(across: str, up: str, height: float = 2.1) -> Axes:
    axes = Figure(figsize=(COLUMN_INCHES, height), layout="constrained").subplots()
    axes.set_xlabel(across, fontsize=_FONT + 1)
    axes.set_ylabel(up, fontsize=_FONT + 1)
    axes.tick_params(labelsize=_FONT)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _time_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 5) if high < 50 * low else (1,), numticks=7)
    )
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda s, _: duration(s).replace(".0 ", " ")))


def _gap_axis(axes: Axes, which: str, gaps: Sequence[float] | Floats) -> None:
    """Logarithmic above a linear part around zero, so that strong methods stay apart."""
    sizes = np.abs(np.asarray(gaps))
    if not len(sizes) or sizes.max() < 0.1:
        return
    linear = 10.0 ** floor(log10(max(float(np.quantile(sizes, 0.2)), sizes.max() / 300, 0.01)))
    if sizes.max() > 10 * max(float(sizes.min()), linear):
        getattr(axes, f"set_{which}scale")("symlog", linthresh=linear, linscale=0.5)
        getattr(axes, f"{which}axis").set_major_formatter(FuncFormatter(lambda gap, _: f"{gap:g}"))
        low = min(float(np.min(gaps)) * 1.5, -0.1 * linear)
        getattr(axes, f"set_{which}lim")(low, float(np.max(gaps)) * 1.4)


def _finished(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        columns = 2 if max(map(len, labels)) <= 26 else 1
        labels = [fill(label, 56, max_lines=2, drop_whitespace=False) for label in labels]
        figure.legend(
            handles, labels, loc="outside lower center", ncols=columns, frameon=False,
            fontsize=_FONT, columnspacing=0.8, handletextpad=0.3, labelspacing=0.3,
        )  # fmt: skip
        figure.set_figheight(figure.get_figheight() + 0.13 * ceil(len(labels) / columns))
    return figure
