import numpy as np
import pytest

import routebench
from routebench import InputError
from routebench.formats.instances import read_instances
from routebench.formats.loaded import ReadOptions
from support import require

STOPS = "name,x,y,demand\nDepot,0,0,0\nMüller,1.5,0,4\nB,1.5,2,5\nC,0,2.25,6\n"
SEARCH = "ruin-recreate:iterations=200"


@pytest.fixture
def read(write):
    return lambda text: read_instances(write("stops.csv", text), ReadOptions(capacity=10))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace(",", ";"),
        lambda t: t.replace(",", "\t"),
        lambda t: t.replace(",", ", "),
        lambda t: t.replace(",", ";").replace(".", ","),
        lambda t: t.replace("1.5", '"1,5"').replace("2.25", '"2,25"'),
        lambda t: t.replace("name,x,y,demand", "Name , X (km),Y [km],DEMAND"),
        lambda t: t.replace("\n", "\r\n"),
        lambda t: t.replace("\n", ",,\n,,,,,\n\n"),
        lambda t: "Monday's stops,,,\n\n" + t,
        lambda t: "\ufeff" + t,
        lambda t: "sep=;\n" + t.replace(",", ";"),
        lambda t: t.replace("Depot,0,0,0\n", "") + "Depot,0,0,\n",
    ],
)
def test_a_sheet_as_people_save_it(read, change):
    clean, changed = read(STOPS), read(change(STOPS))
    assert changed.instances.digests() == clean.instances.digests()
    assert changed.ids == ["Depot", "Müller", "B", "C"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (STOPS.replace("1.5,0", "1,5,0"), "row 3 has more cells"),
        (STOPS.replace("2.25", "two"), "row 5, column y: 'two' is not a number"),
        (STOPS.replace("2.25", ""), "row 5 has nothing in column y"),
        (STOPS.replace("Depot,0,0,0", "A,0,0,3"), "taken for the depot"),
        (STOPS.replace("name", "earliest pickup"), "time windows"),
        (STOPS.replace(",y", ",z"), "x and y"),
        (STOPS.encode("utf-16"), "save it as UTF-8"),
        ("x;y\n0;0\n1,234;5\n", "decimal or have a thousands"),
        ("lat,lon\n0,0\n139.7,35.7\n", "swapped"),
        ("", "no row has the headings"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_latitudes_and_longitudes_give_kilometres(write):
    path = write("a.csv", "stop,lat,lon\nA,0,179.5\nB,0,-179.5\n")
    assert routebench.solve(path, SEARCH).objective == pytest.approx(2 * 40_030 / 360, rel=1e-4)


@pytest.mark.parametrize(
    "matrix", ["0,9,1\n1,0,9\n9,1,0\n", ";C;A;B\nB;9,0;1;-\nA;1;;9\nC;0;9;1\n"]
)
def test_road_distances_may_be_one_way_and_in_any_order(write, matrix):
    path = write("a.csv", "name,x,y\nA,0,0\nB,1,0\nC,0,1\n")
    solution = routebench.solve(path, SEARCH, matrix=write("roads.csv", matrix))
    assert (solution.objective, solution.routes) == (3, [["A", "C", "B"]])


def test_prizes_make_an_orienteering_instance(write):
    path = write("a.csv", "x,y,prize\n0,0,2\n1,0,5\n9,0,50\n")
    assert routebench.solve(path, SEARCH, max_length=3).objective == 7


def test_a_model_gets_any_units_and_is_scored_in_them(write):
    points = routebench.InstanceSet("tsp", 20).first(1).coords[0]
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).max()
    require("am-greedy")
    lengths = []
    for scale, shift in ((1, 0), (1700, -400)):
        rows = "".join(f"{x},{y}\n" for x, y in points * scale + shift)
        lengths.append(routebench.solve(write("a.csv", f"x,y\n{rows}"), "am-greedy").objective)
    assert lengths[1] == pytest.approx(1700 * lengths[0])


def test_a_row_of_totals_is_no_stop(write):
    path = write("a.csv", "name,x,y\na,0,0\nb,3,4\nTotal,3,4\n")
    with pytest.raises(routebench.InputError, match="row 4 looks like totals"):
        routebench.solve(path)


def test_an_accent_may_be_written_in_either_way(write):
    stops = write("a.csv", "name,x,y\nMu\u0308ller,0,0\nb,3,4\n")
    tour = write("a.json", '{"routes": [["M\u00fcller", "b"]]}')
    assert routebench.check(stops, tour).objective == 10


def test_a_solution_of_another_problem_fails_and_is_named_as_such(write):
    stops = write("a.csv", "name,x,y,demand\nd,0,0,0\na,0,1,2\nb,0,1,2\nc,0,1,2\n")
    split = '"routes": [["a", "b"], ["b", "c"]], "quantities": [[2, 1], [1, 2]]'
    answer = write("a.json", f'{{"problem": "sdvrp", {split}}}')
    assert routebench.check(stops, answer, capacity=3, problem="sdvrp").objective == 4
    assert routebench.check(stops, answer, capacity=3).fault.endswith("for --problem sdvrp")


def test_repeated_ids_give_way_to_row_numbers_and_that_is_said(write, caplog):
    loaded = read_instances(write("a.csv", "id,x,y\n7,0,0\n7,1,0\n9,0,1\n"), ReadOptions())
    assert list(loaded.ids) == [1, 2, 3]
    assert "blank or repeated" in caplog.text
