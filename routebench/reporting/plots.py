"""The report's plots, each for one set of instances. `rows` are those of `instance_frame`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from routebench.common.arrays import Floats
from routebench.common.wording import duration
from routebench.problems import PROBLEMS
from routebench.reporting.plain import printable
from routebench.reporting.summary import Cell

_MOMENTS = 200
_MOST_TRACES = 500


def pareto_front(cells: Sequence[Cell]) -> list[Cell]:
    """The solvers that no other beats in both time and gap, from fast to slow."""
    front: list[Cell] = []
    for cell in sorted(
        cells, key=lambda c: (c.figures.seconds_per_instance, c.figures.gap_percent)
    ):
        if not front or cell.figures.gap_percent < front[-1].figures.gap_percent:
            front.append(cell)
    return front


def _has_gap(cell: Cell) -> bool:
    return bool(np.isfinite(cell.figures.gap_percent)) and not cell.failed


def gap_against_time(cells: Sequence[Cell]) -> Figure | None:
    timed = [c for c in cells if c.figures.seconds_per_instance > 0 and _has_gap(c)]
    if not timed:
        return None
    figure, axes = _blank("solver time for an instance", "gap, %")
    for place, cell in enumerate(sorted(timed, key=lambda cell: -cell.figures.gap_percent)):
        marker, (x, y) = "osD^v"[place // 10 % 5], _point(cell)
        margin = np.nan_to_num(cell.figures.gap_ci95)
        axes.errorbar(x, y, margin, fmt=marker, label=_plain(cell.solver), markersize=7)
    front = np.array([_point(cell) for cell in pareto_front(timed)])
    axes.step(*front.T, where="post", color="0.5", zorder=0, label="Pareto front")
    return _with_time_axis(figure, axes)


def gap_distribution(rows: pd.DataFrame) -> Figure | None:
    gaps = rows[np.isfinite(rows["gap_percent"])].groupby("solver")["gap_percent"]
    if not (order := gaps.mean().sort_values(ascending=False).index.tolist()):
        return None
    figure, axes = _blank("gap of an instance, % (whiskers: all; box: the middle half)", "")
    figure.set_figheight(1 + 0.3 * len(order))
    values = [gaps.get_group(solver) for solver in order]
    labels = list(map(_plain, order))
    axes.boxplot(values, orientation="horizontal", whis=(0, 100), tick_labels=labels, widths=0.6)
    return figure


def incumbents(rows: pd.DataFrame) -> Figure | None:
    """The mean gap over time, from when every instance has a solution."""
    figure, axes = _blank("time", "mean gap of the incumbent, %")
    for solver, traced in _traced(rows).groupby("solver"):
        shown = traced[:_MOST_TRACES]
        first = max(max(trace[0][0] for trace in shown["trace"]), 1e-6)
        moments = np.geomspace(first, max(shown["seconds"].max(), first), _MOMENTS)
        gaps = []
        for trace, reference in zip(shown["trace"], shown["reference"], strict=True):
            times, values = np.stack(trace).T
            latest = values[np.maximum(times.searchsorted(moments, "right") - 1, 0)]
            gaps.append(PROBLEMS[shown["problem"].iloc[0]].gap(latest, reference))
        axes.plot(moments, np.mean(gaps, axis=0), label=_plain(str(solver)))
    return _with_time_axis(figure, axes) if axes.lines else None


def primal_integrals(rows: pd.DataFrame, cells: Sequence[Cell]) -> dict[str, float]:
    """Each solver's mean, in seconds, up to the longest time that any of them took.

    An instance that it failed on has a gap of 1 all that time.
    """
    traced, integrals = _traced(rows), {}
    horizon = traced["seconds"].max()
    for cell in cells:
        own = traced.loc[traced["solver"].isin(cell.runs), ["trace", "reference"]].to_numpy()
        if areas := [primal_integral(np.stack(trace), best, horizon) for trace, best in own]:
            integrals[cell.solver] = float(np.mean(areas + [horizon] * cell.failed))
    return integrals


def primal_integral(trace: Floats, reference: float, horizon: float) -> float:
    """The area under the primal gap, which is 1 until there is a solution (Berthold 2013)."""
    times, values = trace.T
    gaps = np.abs(values - reference) / np.maximum(np.maximum(values, reference), 1e-300)
    return float(np.append(1, gaps) @ np.diff(np.clip([0, *times, horizon], 0, horizon)))


def _traced(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["trace"].str.len().gt(0) & rows["gap_percent"].abs().lt(np.inf)]


def _point(cell: Cell) -> tuple[float, float]:
    return cell.figures.seconds_per_instance, cell.figures.gap_percent


def _plain(label: str) -> str:
    """matplotlib reads maths between dollars, and hides a label that starts with an underscore."""
    return " " + printable(label).replace("$", r"\$")


def _blank(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _with_time_axis(figure: Figure, axes: Axes) -> Figure:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: duration(seconds)))
    figure.legend(loc="outside right upper", frameon=False, fontsize=8)
    return figure
