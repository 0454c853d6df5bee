"""Text with a line for each instance and its solution, as in the data of Fu et al. and LEHD."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats.loaded import Loaded, ReadOptions, build, numbered_from_zero
from routebench.formats.sections import to_numbers
from routebench.problems import Instances, Routes

log = logging.getLogger(__name__)

TSP_LINE = re.compile(r"^[-+.,\deE \t]*\d[, \t]+output\b", re.M | re.I)
CVRP_LINE = re.compile(r"^[ \t]*depot[, \t]+[-+.\d].*\bcustomer\b", re.M | re.I)

_CVRP_WORDS = re.compile(r"\b(depot|customer|capacity|demand|cost|node_flag)\b")
# LEHD's costs are LKH's, whose distances are rounded.
_COST_PRECISION = 1e-3

# An instance's arrays, its solution's visits, and the cost that is stated for them.
_Record = tuple[dict[str, Any], Floats, float]


def read_tsp_lines(text: str, options: ReadOptions) -> Loaded[Instances]:
    """The coordinates, the word `output`, and a tour that counts from 1."""
    return _read(text, _tsp_record, options.choose_problem("tsp"), options)


def read_cvrp_lines(text: str, options: ReadOptions) -> Loaded[Instances]:
    return _read(text, _cvrp_record, options.choose_problem("cvrp", "sdvrp"), options)


def _tsp_record(line: str) -> _Record:
    points, word, tour = line.partition("output")
    if not word:
        raise InputError("the word 'output' is missing")
    return {"coords": _points(points)}, _numbers(tour, "the tour") - 1, np.nan


def _cvrp_record(line: str) -> _Record:
    _, *pieces = _CVRP_WORDS.split(line)
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    if missing := [w for w in ("depot", "customer", "capacity", "demand") if w not in parts]:
        raise InputError(f"the word '{missing[0]}' is missing")
    coords = _points(f"{parts['depot']} {parts['customer']}")
    demand, capacity, cost, flagged = (
        _numbers(parts.get(word, ""), word) for word in ("demand", "capacity", "cost", "node_flag")
    )
    if len(demand) == len(coords) - 1:  # Training sets state the depot's too.
        demand = np.append(0, demand)
    if len(demand) != len(coords) or len(capacity) != 1 or len(flagged) % 2:
        raise InputError("it needs one capacity, and a demand and a flag for each customer")
    order, from_the_depot = flagged.reshape(2, -1)
    visits = np.insert(order, np.flatnonzero(from_the_depot[1:]) + 1, 0)
    return {"coords": coords, "demand": demand, "capacity": capacity[0]}, visits, [*cost, np.nan][0]


def _numbers(text: str, what: str) -> Floats:
    return to_numbers(text.replace(",", " ").split(), what)


def _points(text: str) -> Floats:
    values = _numbers(text, "the coordinates")
    if len(values) % 2:
        raise InputError("there is an x without a y")
    return values.reshape(-1, 2)


def _read(
    text: str, parse: Callable[[str], _Record], problem: str, options: ReadOptions
) -> Loaded[Instances]:
    records: list[_Record] = []
    for number, line in enumerate(text.lower().splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            records.append(parse(line))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from error
        if len(sizes := {len(records[k][0]["coords"]) for k in (0, -1)}) > 1:
            raise InputError(f"line {number}: a file's instances are of one size, not {sizes}")
    arrays, tours, stated = zip(*records, strict=True)
    data = {name: np.array([each[name] for each in arrays]) for name in arrays[0]}
    instances = build(problem, data, options)
    # Whatever is no node's number becomes one that does not exist.
    lists = [np.where((t >= 0) & (t < 2**30) & (t % 1 == 0), t, 2**30).astype(int) for t in tours]
    routes = instances.complete(Routes.from_lists(lists))
    known = _objectives(instances, routes, np.array(stated))
    return replace(numbered_from_zero(instances), known=known, routes=routes)


def _objectives(instances: Instances, routes: Routes, stated: Floats) -> Floats:
    verdict, lengths = instances.check(routes), routes.lengths()
    objective = verdict.objective
    for row in np.flatnonzero(np.abs(objective - stated) > _COST_PRECISION * objective).tolist():
        verdict.faults[row] = f"it states {stated[row]:.8g}, but costs {objective[row]:.8g}"
        objective[row] = np.nan
    if faulty := [row for row in sorted(verdict.faults) if lengths[row]]:
        log.warning(
            f"{len(faulty):,} of a file's solutions are not used as references; "
            f"in that of instance {faulty[0]}, {verdict.faults[faulty[0]]}"
        )
    return objective
