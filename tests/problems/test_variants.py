"""The VRP variants' sets and checker, against their authors' values and against brute force."""

import hashlib
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebench import VRP, InputError, InstanceSet, NamedSet, Routes
from routebench.problems import VARIANTS
from support import brute_force, expected, objectives, ordered_cost, shared

SETS = [(variant, n) for variant in ("cvrp", *VARIANTS) for n in (50, 100)]


def routefinder_set(variant, n):
    if variant == "cvrp":
        return NamedSet(f"routefinder-cvrp{n}").datasets()[0].instances
    return InstanceSet(variant, n).first(1000)


@pytest.mark.parametrize(("variant", "n"), SETS)
def test_a_set_is_its_authors_and_so_are_the_verdicts_on_their_routes(variant, n):
    instances = routefinder_set(variant, n)
    ours = instances.arrays()
    ours |= {name: ours[name][:, 1:] for name in ("demand", "backhaul") if name in ours}
    ours["service_time"] = ours.get("service_duration")
    sums = json.loads(shared("expected/variant_set_sha256.json").read_text())[f"{variant}{n}"]
    for name, due in sums.items():
        assert hashlib.sha256(ours[name].astype("<f8").tobytes()).hexdigest() == due["sha256"], name

    chosen = "variant == @variant and n == @n and instance < 20"
    visits = expected("variant_pyvrp_routes").query(chosen)["visits"]
    theirs = expected("variant_pyvrp").query(chosen)
    verdict = instances[:20].check(Routes.from_lists([list(map(int, v.split())) for v in visits]))
    feasible = theirs["excess"].isna().to_numpy()
    assert sorted(verdict.faults) == np.flatnonzero(~feasible).tolist()
    assert verdict.objective[feasible] == pytest.approx(theirs["objective"][feasible], abs=1e-6)


@st.composite
def any_vrp(draw, most=6):
    """Any constraints together, loose enough that some solutions keep them and others do not."""
    n, rng = draw(st.integers(1, most)), np.random.RandomState(draw(st.integers(0, 2**31)))
    has = lambda: draw(st.booleans())  # noqa: E731
    coords, amounts = rng.rand(1, n + 1, 2), rng.randint(1, 6, (1, n + 1)) * (np.arange(n + 1) > 0)
    fields = {"coords": coords, "demand": amounts, "capacity": [9], "open_routes": [has()]}
    if has():
        fields["matrix"] = rng.uniform(0.1, 1, (1, n + 1, n + 1)) * (1 - np.eye(n + 1))
    if has():
        picks = rng.rand(1, n + 1) < 0.4
        fields |= {"demand": amounts * ~picks, "backhaul": amounts * picks}
        fields["linehaul_required"] = [has()]
    if has():
        fields["max_length"] = [rng.uniform(1, 2.5)]
    if has():
        fields["vehicles"] = [rng.randint(1, n + 1)]
    if has():
        opens = rng.uniform(0, 2, (1, n + 1))
        windows = np.dstack([opens, opens + rng.uniform(0.3, 2, opens.shape)])
        windows[0, 0] = rng.uniform(0, 0.3), rng.uniform(3, 5)
        service = rng.uniform(0, 0.3, opens.shape) * (amounts > 0)
        fields |= {"time_windows": windows, "service_duration": service}
        if has():
            fields["duration_matrix"] = rng.uniform(0.1, 1, (1, n + 1, n + 1))
        elif has():
            fields["pace"] = [rng.uniform(0.5, 1.5)]
    return VRP(**fields), rng


def plain_cost(instance, routes):
    data = {name: rows[0].tolist() for name, rows in instance.arrays().items()}
    lengths = instance.distance_matrix()[0].tolist()
    amounts = [data[name] for name in ("demand", "backhaul") if name in data]
    loads = [sum(each[node] for node in route) for each in amounts for route in routes]
    if max(loads) > data["capacity"] or len(routes) > data.get("vehicles", math.inf):
        return math.inf
    return sum(ordered_cost(data, lengths, route) for route in routes)


@given(any_vrp())
def test_the_checker_agrees_with_plain_python_on_any_routes(drawn):
    instance, rng = drawn
    for _ in range(20):
        order = rng.permutation(instance.n) + 1
        routes = [r.tolist() for r in np.split(order, np.flatnonzero(rng.rand(instance.n) < 0.5))]
        routes = list(filter(None, routes))
        visits = [node for route in routes for node in (0, *route)][1:]
        objective = instance.check(Routes.from_lists([visits])).objective[0]
        assert np.nan_to_num(objective, nan=math.inf) == pytest.approx(plain_cost(instance, routes))


@given(any_vrp())
def test_the_search_finds_the_optimum_and_no_solvable_instance_is_refused(drawn):
    instance, _ = drawn
    if (best := brute_force(instance)) < math.inf:
        instance.validate()
        assert objectives("ruin-recreate:iterations=4000", instance) == pytest.approx([best])


LINE = VRP(coords=[[[0, 0], [1, 0], [2, 0], [3, 0]]], demand=[[0, 2, 2, 2]], capacity=[6])
WINDOWS = [[[0, 9], [0, 9], [4, 5], [0, 4.5]]]
PICKUPS = {"demand": [[0, 2, 0, 0]], "backhaul": [[0, 0, 4, 2]]}


@pytest.mark.parametrize(
    ("fields", "visits", "fault"),
    [
        (
            {"time_windows": WINDOWS},
            [1, 2, 3],
            "node 3 is reached at time 5, but closes at",
        ),
        ({"time_windows": WINDOWS, "service_duration": [[0, 4, 0, 0]]}, [3, 2, 1], "the depot is"),
        (PICKUPS, [2, 1, 3], "node 1 gets its delivery after a pickup"),
        (PICKUPS | {"capacity": [5]}, [1, 2, 3], "route 1 has pickups of 6"),
        (PICKUPS | {"linehaul_required": [1]}, [1, 2, 0, 3], "node 3 starts a route that has pick"),
        ({"max_length": [3.5], "open_routes": [1]}, [1, 3, 2], "route 1 has length 4"),
        ({"open_routes": [1], "vehicles": [1]}, [1, 2, 0, 3], "2 routes"),
        ({"open_routes": [1]}, [1, 2], "node 3 is never visited"),
    ],
)
def test_a_fault_names_the_stop_and_the_rule(fields, visits, fault):
    assert fault in replace(LINE, **fields).check(Routes.from_lists([visits])).faults[0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"time_windows": [[[0, 9], [0, 9], [0, 1], [0, 9]]]}, "node 2 closes at time 1, and cann"),
        ({"time_windows": [[[0, 9], [0, 9], [0, 9], [7, 9]]]}, "node 3 keeps a vehicle out until"),
        ({"max_length": [2.5], "open_routes": [1]}, "node 3 needs a route of 3"),
        (PICKUPS | {"capacity": [3]}, "node 2 has a pickup of 4"),
    ],
)
def test_a_stop_that_cannot_be_served_is_named(fields, cause):
    with pytest.raises(InputError, match=f"no solution exists: {cause}"):
        replace(LINE, **fields).validate()
