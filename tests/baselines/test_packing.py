"""Every registered packer, against the checker."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import routebench
from routebench import InstanceSet, Pack2D, Pack3D, Skip, Trait
from routebench.problems import PACKING
from routebench.solver.registry import find_solver, solver_names
from support import answer, any_boxes, bound, objectives, require

SETTINGS = {"gurobi": ":time=5", "skyline": ":samples=50", "mcts": ":simulations=20"}
PACKERS = [name for name in solver_names() if "pack3d" in find_solver(name).problems]
OWN = [name for name in PACKERS if name != "gurobi"]


def spec_of(name):
    require(name)
    return name + SETTINGS.get(name, "")


@pytest.mark.parametrize("name", OWN)
@given(any_boxes())
def test_any_boxes_are_packed_within_the_rules(name, instance):
    assert 0 < objectives(spec_of(name), instance)[0] <= 1


@pytest.mark.parametrize("problem", PACKING)
@pytest.mark.parametrize("name", OWN)
def test_a_result_depends_neither_on_the_batch_nor_on_the_units(name, problem):
    instances = InstanceSet(problem, 15, seed=3, bin=40).first(30)
    together = objectives(spec_of(name), instances)
    assert objectives(spec_of(name), instances[[27]]) == together[27]
    for factor in (1e-6, 0.1, 1e9):
        scaled = objectives(spec_of(name), replace(instances, sizes=instances.sizes * factor))
        assert scaled.mean() == pytest.approx(together.mean(), abs=0.02)


@pytest.mark.parametrize("name", PACKERS)
@pytest.mark.parametrize(
    ("instance", "best"),
    [
        (Pack2D(sizes=[[[3, 1]]]), 3**0.5 / 2),
        (Pack2D(sizes=[[[1, 1]] * 3]), 3**0.5 / 2),
        (Pack2D(sizes=[[[0.2, 0.1], [0.1, 0.2]]]), 1),
        (Pack2D(sizes=[[[2, 1], [1, 2]]], rotation=[[2, 2]]), 0.8),
        (Pack3D(sizes=[[[1, 1, 1]] * 8]), 1),
        (Pack3D(sizes=[[[2, 2, 1], [2, 1, 2]]], rotation=[[1, 1]]), 12 / 16),
    ],
)
def test_optima_that_are_plain_to_see(name, instance, best):
    assert objectives(spec_of(name), instance)[0] == pytest.approx(best)


@pytest.mark.parametrize("name", PACKERS)
@given(any_boxes(), st.sampled_from([0, 0.01, 0.2]))
def test_balance_is_honoured_or_refused_by_name(name, instance, share):
    limited = replace(instance, max_offset=share * instance.ideal_side())
    if Trait.BALANCE in find_solver(name).handles:
        assert objectives(spec_of(name), limited)[0] > 0
    else:
        with pytest.raises(Skip, match="off-centre"):
            bound(spec_of(name), limited)


@pytest.mark.parametrize("name", ["skyline", "mcts", "r2"])
def test_a_fair_limit_on_balance_costs_little(name):
    instances = InstanceSet("pack3d", 15, seed=3).first(10)
    weights = np.random.RandomState(0).uniform(size=(10, 15))
    limited = replace(instances, weight=weights, max_offset=np.full(10, 0.7))
    assert objectives(name, limited).mean() > 0.88


@pytest.mark.parametrize("problem", PACKING)
def test_the_integer_program_finds_perfect_packings_and_proves_only_true_optima(problem):
    require("gurobi")
    instances = InstanceSet(problem, 5, seed=3).first(4)
    assert (objectives("gurobi:warm_start=false,time=20", instances) == 1).all()
    odd = replace(instances, sizes=np.random.RandomState(0).uniform(1, 3, (4, 3, instances.axes)))
    found = answer("gurobi:time=20", odd)
    assert found.optimal == [problem == "pack2d"] * 4
    assert (odd.check(found.routes).objective >= objectives("skyline", odd) - 1e-6)[
        found.optimal
    ].all()


def test_constraints_beyond_the_licence_are_still_kept():
    require("gurobi")
    instance = InstanceSet("pack3d", 20, seed=3).first(1)
    assert objectives("gurobi:time=1", instance) >= objectives("lego", instance)


def test_the_table_holds_scores_against_1_and_counts_perfect_packings():
    sets = InstanceSet("pack2d", 10), InstanceSet("tsp", 20)
    run = routebench.run(sets, ["lego", "nearest-neighbor"], limit=40, workers=1)
    rows = run.frame(solutions=True).query("problem == 'pack2d'")
    cell = run.table().frame().set_index("solver").loc["lego"]
    assert cell["gap_percent"] == pytest.approx(100 * (1 - rows["objective"].mean()))
    assert 0 < cell["optimal_percent"] == 100 * (rows["status"] == "optimal").mean() < 100
    assert f" {cell['optimal_percent']:.1f}% " in run.table().text()
    stored = routebench.Placements(np.stack(rows["placements"]))
    assert list(sets[0].first(40).check(stored).objective) == list(rows["objective"])


def test_a_users_function_and_imported_packings_are_checked(write):
    def in_a_row(instance):
        ends = instance.sizes[:, 0].cumsum()
        return [[end - w, 0, w, h] for end, (w, h) in zip(ends, instance.sizes, strict=True)]

    chosen = InstanceSet("pack2d", 3)
    rows = routebench.run(chosen, in_a_row, limit=2, workers=1).frame(solutions=True)
    sizes = chosen.first(2).sizes
    assert list(rows["objective"]) == list(20 / (sizes[..., 0].sum(1) + sizes[..., 1].max(1)))
    lists = [rows["placements"][0].reshape(3, 4).tolist()] * 2
    path = write("mine.json", str([{"placements": p} for p in lists]).replace("'", '"'))
    imported = routebench.import_routes(path, chosen, "mine").frame()
    assert list(imported["status"]) == ["ok", "infeasible"]


def test_warming_gurobi_up_has_a_time_limit():
    assert find_solver("gurobi")().on_small_budget().time < 1


@pytest.mark.parametrize("problem", ["pack2d", "pack3d"])
def test_boxes_that_there_is_no_time_for_still_stand(problem):
    instances = InstanceSet(problem, 50, bin=100).first(3)
    assert (objectives("skyline:time=1e-9", instances) > 0.3).all()
