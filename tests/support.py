"""What the tests share: outside files, solving in this process, and answers by brute force."""

import math
import os
import shutil
import subprocess
import sys
from functools import cache
from itertools import combinations, pairwise, permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import routebench
from routebench import Answer, InstanceSet, Pack2D, Pack3D, Skip
from routebench.datasets.generated import tiny_instances
from routebench.solver.spec import parse_specs

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("ROUTEBENCH_SHARED") or ROOT.parent / "shared")
PROBLEMS = "tsp", "cvrp", "sdvrp", "op", "pctsp", "spctsp"
SIZES = 20, 50, 100
_optima = {}


def lacking(reason):
    """Skip, unless this is a run in which nothing may be missing."""
    (pytest.fail if os.environ.get("ROUTEBENCH_REQUIRE_ALL") else pytest.skip)(reason)


def shared(name):
    if not (SHARED / name).exists():
        lacking(f"{name} is other people's, and is not in {SHARED}")
    return SHARED / name


@cache
def expected(name):
    return pd.read_csv(shared(f"expected/{name}.csv"))


@cache
def paper_set(problem, n):
    return InstanceSet(problem, n).first()


def bound(text, instances):
    (spec,) = parse_specs(text)
    return spec.bind(instances)


def require(text):
    """The solver must be installed here."""
    try:
        bound(text, tiny_instances(parse_specs(text)[0].solver.problems[0]))
    except Skip as skip:
        if text.startswith("compass"):
            pytest.skip(f"no registry has Compass: {skip}")
        lacking(f"{text}: {skip}")


def answer(text, instances):
    spec = bound(text, instances)
    if spec.solver.batched or len(instances) == 1:
        return spec.solve(instances)
    parts = [spec.solve(instances[[row]]) for row in range(len(instances))]
    optimal = [bool(part.optimal and part.optimal[0]) for part in parts]
    return Answer(instances.form.concatenate([part.routes for part in parts]), optimal)


def objectives(text, instances):
    verdict = instances.check(answer(text, instances).routes)
    assert not verdict.faults
    return verdict.objective


def command(*arguments):
    return [sys.executable, "-m", "routebench", *map(str, arguments)]


def cli(*arguments, status=0, **options):
    ended = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert ended.returncode == status, ended.stderr
    assert "Traceback" not in ended.stderr
    return ended


def cells(*arguments, **options):
    """The table as a frame, by its rows' labels."""
    return routebench.table(*arguments, **options).frame().set_index("solver")


def copy_cases(name):
    shutil.copytree(ROOT / "tests/cases" / name, ".", dirs_exist_ok=True)


def rectangle(width, height):
    return f"x,y\n0,0\n{width},0\n{width},{height}\n0,{height}\n"


def brute_force(instance):
    """The optimum of one tiny instance, in plain Python and without the checkers."""
    data = {name: rows[0].tolist() for name, rows in instance.arrays().items()}
    lengths = data.get("matrix") or [
        [math.dist(a, b) for b in data["coords"]] for a in data["coords"]
    ]
    customers = tuple(range(1, len(lengths)))

    @cache
    def tour(members):
        return min(
            sum(lengths[a][b] for a, b in pairwise((0, *o, 0))) for o in permutations(members)
        )

    def subsets(members):
        return (s for size in range(len(members) + 1) for s in combinations(members, size))

    def total(name, members):
        return sum(data[name][node] for node in members)

    @cache
    def route_cost(members):
        amounts = (name for name in ("demand", "backhaul") if name in data)
        if any(total(name, members) > data["capacity"] * (1 + 1e-12) for name in amounts):
            return math.inf
        return min(ordered_cost(data, lengths, order) for order in permutations(members))

    @cache
    def deliveries(members, vehicles):
        if not members or not vehicles:
            return math.inf if members else 0.0
        routes = ((members[0], *rest) for rest in subsets(members[1:]))
        others = ((r, tuple(node for node in members if node not in r)) for r in routes)
        return min(route_cost(r) + deliveries(o, vehicles - 1) for r, o in others)

    if instance.name == "tsp":
        return tour(customers)
    if "demand" in data:
        return deliveries(customers, data.get("vehicles", len(customers)))
    if instance.name == "op":
        within = (s for s in subsets(customers) if tour(s) <= data["max_length"] * (1 + 1e-12))
        return max(total("prize", (0, *s)) for s in within)
    due = min(data["min_prize"], total("prize", customers))
    enough = (s for s in subsets(customers) if total("prize", s) >= due)
    return min(tour(s) + total("penalty", customers) - total("penalty", s) for s in enough)


def ordered_cost(data, lengths, stops):
    """The length of one route in this order, or infinity if it breaks a rule other than load."""
    path = (0, *stops) if data.get("open_routes") else (0, *stops, 0)
    length = sum(lengths[a][b] for a, b in pairwise(path))
    span = length + data.get("service_time", 0) * len(stops)
    if span > data.get("max_length", math.inf) * (1 + 1e-12):
        return math.inf
    if "backhaul" in data:
        pickups = [data["backhaul"][node] > 0 for node in stops]
        if pickups != sorted(pickups) or (pickups[0] and data.get("linehaul_required")):
            return math.inf
    if windows := data.get("time_windows"):
        clock, times = windows[0][0], data.get("duration_matrix", lengths)
        for a, b in pairwise(path):
            clock += times[a][b] * data.get("pace", 1)
            if clock > windows[b][1] * (1 + 1e-12):
                return math.inf
            clock = max(clock, windows[b][0]) + data.get("service_duration", [0] * len(times))[b]
    return length


def optima(instances):
    """Many solvers are held to the same instances, so each is worked out once."""
    for row, digest in enumerate(
        keys := [(instances.name, d) for d in instances.digests().tolist()]
    ):
        if digest not in _optima:
            _optima[digest] = brute_force(instances[[row]])
    return np.array([_optima[key] for key in keys])


@st.composite
def any_boxes(draw):
    """One packing instance, with whole or fractional edges, repeats and limited rotations."""
    kind, n = draw(st.sampled_from([Pack2D, Pack3D])), draw(st.integers(1, 14))
    rng = np.random.RandomState(draw(st.integers(0, 2**31)))
    sizes = rng.uniform(1, draw(st.sampled_from([2, 6, 50])), (1, n, kind.axes))
    sizes = sizes.round(draw(st.sampled_from([0, 1, 15])))[:, rng.randint(n, size=n)]
    rotation = rng.randint(draw(st.integers(1, 3)), size=(1, n))
    return kind(sizes=sizes, rotation=rotation, weight=rng.randint(1, 4, (1, n)))
