"""Checking a solution file against an instance file."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import nan
from pathlib import Path
from typing import Any

from routebench.common.errors import InputError
from routebench.formats.instances import SHEET_SUFFIXES, TSPLIB_SUFFIXES, read_instances
from routebench.formats.loaded import Loaded, NodeId, ReadOptions, in_labels, suffix_of
from routebench.formats.packings import read_packing
from routebench.formats.solutions import Statement, Written, read_solution
from routebench.problems import PROBLEMS, Placements, Routes, Solutions


@dataclass(frozen=True)
class Finding:
    """`objective` is NaN if the solution breaks a rule. `fault` is None if all is as stated."""

    objective: float
    convention: str
    fault: str | None = None
    # The value of --distances under which the solution is as stated, if not under this one.
    fits: str | None = None
    # Whether the solution states its cost.
    is_stated: bool = False

    @property
    def valid(self) -> bool:
        return self.fault is None


def judge(instance: Path, loaded: Loaded[Any], solution: Path, options: ReadOptions) -> Finding:
    return _JUDGES[loaded.instances.form](instance, loaded, solution, options)


def _judge_packing(_: Path, loaded: Loaded[Any], solution: Path, options: ReadOptions) -> Finding:
    try:
        return _held(loaded, *read_packing(solution, loaded), loaded.ids)
    except KeyError as error:
        return Finding(nan, loaded.convention, f"box {error.args[0]} does not exist")


def _judge_routes(
    instance: Path, loaded: Loaded[Any], solution: Path, options: ReadOptions
) -> Finding:
    written = _read_routes(solution)
    finding = _judge(loaded, written)
    if not finding.valid and written.numbering == "places":
        # Some programs write the instance's own numbers. As all are visited, only one way can fit.
        other = _judge(loaded, replace(written, numbering="numbers"))
        finding = other if other.objective >= 0 else finding
    if not finding.valid and written.problem in PROBLEMS.keys() - {loaded.instances.name}:
        hint = f"it was checked as {loaded.instances.name}, but is for --problem {written.problem}"
        return replace(finding, fault=f"{finding.fault}; {hint}")
    has_windows = "time_windows" in loaded.instances.arrays()
    if finding.valid or suffix_of(instance) not in (*TSPLIB_SUFFIXES, *[".txt"] * has_windows):
        return finding
    for distances in ("exact", "tsplib", *["dimacs"] * has_windows):
        with suppress(InputError):
            chosen = replace(options, distances=distances)
            is_other = distances != (options.distances or "tsplib")
            if is_other and _judge(read_instances(instance, chosen), written).valid:
                fault = f"{finding.fault}; it fits --distances {distances}"
                return replace(finding, fault=fault, fits=distances)
    return finding


_JUDGES: dict[type, Callable[..., Finding]] = {Routes: _judge_routes, Placements: _judge_packing}


def _read_routes(path: Path) -> Written:
    if suffix_of(path) not in SHEET_SUFFIXES:
        return read_solution(path)
    from routebench.formats.route_sheets import read_route_sheet
    from routebench.formats.sheets import NoHeadings

    with suppress(NoHeadings):
        return read_route_sheet(path)
    return read_solution(path)


def _judge(loaded: Loaded[Any], written: Written) -> Finding:
    try:
        routes = written.as_routes(loaded)
    except KeyError as error:
        return Finding(nan, loaded.convention, f"node {error.args[0]} does not exist")
    return _held(loaded, routes, written, written.labels(loaded))


def _held(
    loaded: Loaded[Any], solution: Solutions, written: Statement, labels: Sequence[NodeId]
) -> Finding:
    verdict = loaded.instances.check(solution)
    finding = Finding(
        float(verdict.objective[0]), loaded.convention, is_stated=bool(written.stated)
    )
    if verdict.faults:
        return replace(
            finding, fault=in_labels(verdict.faults[0], labels, is_clock=loaded.is_clock)
        )
    if not written.agrees(finding.objective):
        fault = f"it states {written.stated}, but its objective is {finding.objective:.12g}"
        return replace(finding, fault=fault)
    return finding
