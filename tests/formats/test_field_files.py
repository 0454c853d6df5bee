"""The files that this field's data comes in. Each is read rightly, or refused by its cause."""

import gzip
import io
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import routebench
from routebench import TSP, Files, InputError, InstanceSet
from routebench.formats.instances import read_instances
from routebench.formats.loaded import ReadOptions
from support import brute_force, cli, copy_cases, objectives

SEARCH = "ruin-recreate:iterations=300"


@pytest.fixture(autouse=True)
def cases():
    copy_cases("files")


def read(name, **options):
    return read_instances(Path(name), ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "problem", "optima"),
    [
        ("demand-kg.csv", "cvrp", [240]),
        ("tours.txt", "tsp", [1.4, 2.8]),
        ("lehd.txt", "cvrp", [1.4, 1.4]),
        ("pomo.pt", "cvrp", [1.4, 1.4]),
        ("tsp.npy", "tsp", [1.4]),
        ("numpy.pkl", "tsp", [1.4]),
        ("routefinder.npz", "cvrp", [1.4]),
        ("box.tsp.gz", "tsp", [140]),
        ("matrix.csv", "tsp", [14]),
        ("osrm.json", "tsp", [14]),
        ("stop-lat.csv", "tsp", [35.915]),
        ("vrpl3_uniform.pkl", "vrpl", [1.8]),
        ("ovrp3_uniform.pkl", "ovrp", [1.0]),
        ("solomon.txt", "vrptw", [120]),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_a_file_gives_its_optimum(name, problem, optima, packed):
    if packed and not name.endswith(".gz"):
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
        name += ".gz"
    instances = read(name).instances
    assert instances.name == problem
    assert objectives(SEARCH, instances) == pytest.approx(optima, rel=2e-5)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("normalised.pkl", {}, "suit both cvrp and op"),
        ("too-few-prizes.csv", {"min_prize": 1000}, "no solution exists: the prizes total 15"),
    ],
)
def test_what_would_be_misread_is_refused(name, options, cause):
    with pytest.raises(InputError, match=cause):
        read(name, **options)


def test_solve_says_which_problem_it_solved():
    lines = cli("solve", "normalised.pkl", "--problem", "cvrp").stdout.splitlines()
    assert {"problem: cvrp", "objective: 1.4"} <= set(lines)


@pytest.mark.parametrize(
    ("instance", "solution", "options", "objective"),
    [
        ("float-cost/diag.vrp", "float-cost/diag.sol", {"distances": "exact"}, 72**0.5),
        ("one-vehicle.vrp", "one-vehicle.sol", {}, 140),
        ("three.vrp", "three.tour", {}, 60),
        ("box.tsp", "concorde.sol", {}, 140),
    ],
)
def test_other_programs_solutions_pass(instance, solution, options, objective):
    finding = routebench.check(instance, solution, **options)
    assert (finding.fault, finding.objective) == (None, pytest.approx(objective))


@pytest.mark.parametrize(
    ("instance", "text", "fault"),
    [
        ("three.vrp", "DIMENSION: 6\nTOUR_SECTION\n1 2 3 5 6 4 -1", "load 8"),
        ("three.vrp", "DIMENSION: 6\nTOUR_SECTION\n1 2 5 3 9 4 -1", "node 9 does not exist"),
        ("three.vrp", "DIMENSION: 8\nTOUR_SECTION\n5 2 1 7 3 6 4 8 -1", None),
        ("box.tsp", "Route #1: 2 1\nCost 140", "never visited"),
        ("box.tsp", "4\n0 2 1 2", "visited 2 times"),
        ("box.tsp", "Route #1: 2 1 3\nCost 140.00002", "it states"),
    ],
)
def test_those_forms_hide_no_fault(write, instance, text, fault):
    found = routebench.check(instance, write("mine.sol", text)).fault
    assert found is None if fault is None else fault in found


def references(*paths, **options):
    frame = routebench.run(Files(*paths, **options), SEARCH).frame()
    return list(frame["reference"]), list(frame["objective"])


def test_a_solution_in_the_file_is_its_known_value(write):
    write("poor.txt", "0 0 .3 .4 .3 0 0 .4 output 1 2 3 4 1\n0 0 .3 .4 .3 0 0 .4 output 1 2 2 4 1")
    assert read("poor.txt").known == pytest.approx([1.8, np.nan], nan_ok=True)
    assert references("tours.txt", "lehd.txt")[0] == pytest.approx([1.4, 2.8, 1.4, 1.4])


def test_a_known_solution_brings_the_convention_that_its_cost_fits():
    assert references("float-cost") == (pytest.approx([8.48528]), pytest.approx([8.48528]))
    Path("float-cost/diag.vrp").touch()
    assert routebench.table().cells[0].figures.objective == pytest.approx(8.48528)


def test_a_known_solution_is_never_rescored_against_its_stated_cost(write, caplog):
    write("float-cost/diag.sol", "Route #1: 1 2 3\nCost 5.5")
    assert references("float-cost") == (pytest.approx([np.nan], nan_ok=True), [7])
    assert "diag.sol is not used as a reference: it states 5.5" in caplog.text


@pytest.mark.parametrize("path", ["split", "split/Instances", "split/Instances/three.vrp"])
def test_a_librarys_folders_are_found(path):
    assert references(path)[0] == [60]
    assert routebench.table().cells[0].source.variant == "split/Instances"


def test_known_takes_a_folder_and_solve_keeps_its_solutions():
    with pytest.raises(InputError, match="holds known values"):
        routebench.solve("box.tsp", SEARCH, outputs=[Path("split/Solutions/three.sol")])
    shutil.move("split/Solutions", "elsewhere")
    assert references("split", known="elsewhere")[0] == [60]


def test_other_files_in_a_folder_are_passed_over(write):
    import torch

    write("split/Instances/README.txt", "Three customers,\nfrom 2019.\n")
    write("split/Instances/settings.json", '{"seed": 1}')
    np.save("split/Instances/tours.npy", np.arange(12).reshape(3, 4))
    torch.save({"model": torch.ones(3)}, "split/Instances/model.pt")
    finished = routebench.run(Files("split"), SEARCH)
    assert (len(finished.frame()), finished.refused) == (1, [])


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"Dear all,\nhello.\n", b""])
def test_an_unknown_file_gets_the_list_of_formats(write, content):
    with pytest.raises(InputError, match="routebench reads TSPLIB") as error:
        read(write("what.dat", content))
    assert "UTF-16" not in str(error.value)


@pytest.mark.parametrize(
    ("headings", "cause"),
    [
        ("x,y,Demand (kg),Capacity (t)", "same unit"),
        ("x,y,demand_lbs,capacity_kg", "same unit"),
        ("x,y,weight,capacity", "'capacity' would be ignored"),
        ("x,y,demand monday,other", "'demand monday' would be ignored"),
        ("x,y,note,max_length", "'max_length' would be ignored"),
        ("x,y,prize,min_prize", "'min_prize' would be ignored"),
        ("x,y,demand,capacity_volume", "'capacity_volume' would be ignored"),
        ("x,y,demand_kg,demand_m3", "more than one column could be demand"),
    ],
)
def test_a_column_that_would_be_ignored_stops_the_run(write, headings, cause):
    with pytest.raises(InputError, match=cause):
        read(write("a.csv", f"{headings}\n0,0,0,9\n3,4,5,9\n"))


@pytest.mark.parametrize(
    "headings",
    ["stop_x,stop_y,Order Demand,VehicleCapacity", "X (m),Y (m),demand_kgs,Capacity [kg]"],
)
def test_headings_may_say_whose_and_in_what_unit(write, headings):
    instances = read(write("a.csv", f"{headings}\n0,0,0,9\n3,4,5,9\n")).instances
    assert (instances.demand.tolist(), instances.capacity.tolist()) == ([[0, 5]], [9])


@pytest.mark.parametrize("protocol", range(2, 6))
@pytest.mark.parametrize("kind", ["<f4", ">f8", "<i2"])
def test_pickled_arrays_of_any_protocol_and_layout(write, protocol, kind):
    locs = np.asfortranarray(np.array([[3, 0], [3, 4], [0, 4]], kind))
    record = np.zeros(2, kind), locs, np.array([1, 2, 3], kind), np.dtype(kind).type(9)
    instances = read(write("vrp.pkl", pickle.dumps([record] * 2, protocol))).instances
    assert instances.coords.tolist() == [[[0, 0], *locs.tolist()]] * 2
    assert instances.capacity.tolist() == [9, 9]


def test_a_pickled_array_of_objects_is_not_loaded(write):
    with pytest.raises(InputError, match="safe to load"):
        read(write("a.pkl", pickle.dumps(np.array([None, 1]))))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("demand_backhaul", 0.1, "pickups among the deliveries"),
        ("time_windows", 3, "no solution exists|time_windows"),
        ("num_depots", 2, "num_depots"),
    ],
)
def test_routefinders_constraints_are_not_dropped(name, value, cause):
    arrays = dict(np.load("routefinder.npz"))
    np.savez("a.npz", **arrays | {name: np.full_like(arrays.get(name, [0]), value)})
    with pytest.raises(InputError, match=cause):
        read("a.npz")


def test_pomos_shares_of_the_capacity_become_whole_demands():
    import torch

    ours = InstanceSet("cvrp", 50).first(3)
    arrays = ours.coords[:, :1], ours.coords[:, 1:], ours.demand[:, 1:] / 40
    names = "depot_xy", "node_xy", "node_demand"
    torch.save({k: torch.tensor(a).float() for k, a in zip(names, arrays, strict=True)}, "a.pt")
    back = read("a.pt").instances
    assert (back.demand.tolist(), back.capacity.tolist()) == (ours.demand.tolist(), [40] * 3)


def as_matrix_text(matrix, form):
    names = [f"stop {k}" for k in range(len(matrix))]
    rows = [[f"{value:g}" for value in row] for row in matrix.tolist()]
    match form:
        case "a.json":
            return json.dumps({"distances": np.where(np.isinf(matrix), None, matrix).tolist()})
        case "a.atsp":
            head = f"DIMENSION: {len(rows)}\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n"
            return head + "\n".join(map(" ".join, rows))
        case "named.csv":
            rows = [["", *names], *([name, *row] for name, row in zip(names, rows, strict=True))]
            return "\n".join(map(",".join, [rows[0], *rows[:0:-1]]))
        case "commas.csv":
            return "\r\n".join(map(";".join, rows)).replace(".", ",")
    return "\n".join(map(" ".join, rows))


@pytest.mark.parametrize("form", ["a.json", "a.atsp", "named.csv", "commas.csv", "a.txt"])
@given(seed=st.integers(0, 2**31), n=st.integers(3, 7))
def test_a_missing_arc_is_never_taken(write, form, seed, n):
    rng = np.random.RandomState(seed)
    matrix = np.where(rng.rand(n, n) < 0.4, np.inf, rng.randint(1, 99, (n, n)) / 4)
    ring = rng.permutation(n)
    matrix[ring, np.roll(ring, 1)], matrix[ring, ring] = 30, 0
    instances = read(write(form, as_matrix_text(matrix, form))).instances
    assert np.array_equal(instances.matrix[0], matrix)
    assert objectives("ruin-recreate:iterations=2000", instances) == [brute_force(instances)]


def test_a_tour_over_a_missing_arc_is_infeasible(write):
    path = write("a.csv", ",A,B,C\nA,0,1,inf\nB,1,0,1\nC,inf,1,0\n")
    solution = routebench.solve(path, "nearest-neighbor")
    assert (solution.status, solution.message) == (
        "infeasible",
        "there is no arc from node C to node A",
    )
    with pytest.raises(InputError, match="not a finite number"):
        TSP(matrix=np.array([[[0, np.nan], [1, 0]]])).validate()


def test_a_small_file_that_declares_300_million_nodes_is_refused_unread():
    header = io.BytesIO()
    about = {"descr": "<f4", "fortran_order": False, "shape": (1, 300_000_000, 2)}
    np.lib.format.write_array_header_1_0(header, about)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("locs.npy", header.getvalue())
    with pytest.raises(InputError, match="passes the limits"):
        read("a.npz")


def test_a_billion_samples_are_refused():
    with pytest.raises(InputError, match="samples is limited to 10,000,000"):
        routebench.run(InstanceSet("tsp", 20), "am-sampling:samples=1000000000")
