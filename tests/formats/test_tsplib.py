import tracemalloc

import numpy as np
import pytest

import routebench
from routebench import InputError
from routebench.formats.instances import read_instances
from routebench.formats.loaded import ReadOptions

VRP = """NAME : small
TYPE : CVRP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 10
NODE_COORD_SECTION
1 30 0
2 30 40
3 0 0
4 0 2.5
DEMAND_SECTION
1 5
2 5
3 0
4 7
DEPOT_SECTION
3
-1
EOF
"""
SEARCH = "ruin-recreate:iterations=200"


@pytest.fixture
def read(write):
    return lambda text, **options: read_instances(write("a.vrp", text), ReadOptions(**options))


def tsp(kind, body, nodes=3):
    return f"TYPE: TSP\nDIMENSION: {nodes}\nEDGE_WEIGHT_TYPE: {kind}\n{body}\nEOF\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace("_SECTION", "_SECTION :"),
        lambda t: t.replace(" : ", ":"),
        lambda t: t.replace(" ", "\t"),
        lambda t: t.replace("\n", "\r\n"),
        lambda t: t.replace("\n", "\r"),
        lambda t: t.replace("\n", " \n\n "),
        lambda t: "\ufeff" + t,
        lambda t: t.lower(),
        lambda t: t.replace("\nEOF\n", ""),
        lambda t: "CAPACITY : 10\nAUTHOR : me\n" + t.replace("CAPACITY : 10\n", ""),
        lambda t: t.replace("CVRP", "CVRP (a remark)"),
        lambda t: t.replace("1 30 0\n2 30 40", "2 3.0e+01 40.0\n1 30 0"),
        lambda t: "COMMENT : Grötschel\n".encode("latin-1") + t.encode(),
    ],
)
def test_spelling_changes_nothing(read, change):
    assert read(change(VRP)).instances.digests() == read(VRP).instances.digests()


def test_the_depot_may_be_anywhere_and_halves_round_up(write):
    solution = routebench.solve(write("a.vrp", VRP), SEARCH)
    assert sorted(map(sorted, solution.routes)) == [[1, 2], [4]]
    assert solution.objective == 120 + 2 * 3
    assert routebench.solve("a.vrp", SEARCH, distances="exact").objective == 125


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("DIMENSION : 4", "DIMENSION : 5", "DIMENSION is 5, but NODE_COORD_SECTION has 4"),
        ("DIMENSION : 4", "DIMENSION : 99999", "DIMENSION is 99999"),
        ("DIMENSION : 4", "DIMENSION : 4000000000", "more than the limit"),
        ("EUC_2D", "EUC_9D", "EUC_9D"),
        ("3\n-1", "3\n4\n-1", "several depots"),
        ("EOF", "TIME_WINDOW_SECTION\n1 0 9\n", "TIME_WINDOW_SECTION has 1 nodes"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n-1\n", "fixed edges"),
        ("EOF", "STRANGE_SECTION\n1 2\n", "STRANGE_SECTION"),
        ("4 7", "4 11", "no solution exists"),
        ("4 7", "4 -7", "negative"),
        ("4 0 2.5", "4 0 2,5", "decimal point"),
        ("4 0 2.5", "4 0 nan", "finite"),
        ("4 0 2.5", "2 0 2.5", "repeated"),
        ("CAPACITY : 10", "", "--capacity"),
        ("CAPACITY : 10", "CAPACITY : 10\nVEHICLES : 1", "the fleet cannot carry"),
    ],
)
def test_faults_are_named_without_allocating_for_them(read, old, new, cause):
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        read(VRP.replace(old, new))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_a_length_limit_is_honoured(write):
    path = write("a.vrp", VRP.replace("CAPACITY : 10", "CAPACITY : 10\nDISTANCE : 110"))
    assert routebench.solve(path, SEARCH).objective == 60 + 100 + 6


def test_rounding_that_would_flatten_the_instance_is_refused(read):
    text = tsp("EUC_2D", "NODE_COORD_SECTION\n1 0 0\n2 0.3 0\n3 0.3 0.4")
    with pytest.raises(InputError, match="--distances exact"):
        read(text)
    assert read(text, distances="exact").instances.distance_matrix()[0, 0, 2] == 0.5


@pytest.mark.parametrize(
    ("kind", "other", "length"),
    [
        ("EUC_2D", "3 4.7", 6),
        ("CEIL_2D", "3 4.1", 6),
        ("MAN_2D", "3 -4", 7),
        ("MAX_2D", "3 -4", 4),
        ("ATT", "30 40", 16),
        ("GEO", "0 1.30", 167),
        ("EUC_3D", "2 3 6", 7),
        ("MAN_3D", "2 3 6", 11),
        ("MAX_3D", "2 3 6", 6),
        ("XRAY1", "350 3 6", 1000),
        ("XRAY2", "350 3 6", 800),
    ],
)
def test_distance_types(read, kind, other, length):
    body = f"NODE_COORD_SECTION\n1 {' '.join('0' * len(other.split()))}\n2 {other}"
    assert read(tsp(kind, body, 2)).instances.distance_matrix()[0, 0, 1] == length


@pytest.mark.parametrize(
    ("layout", "values"),
    [
        ("FULL_MATRIX", "0 1 2 3 1 0 4 5 2 4 0 6 3 5 6 0"),
        ("UPPER_ROW", "1 2 3 4 5 6"),
        ("LOWER_ROW", "1 2 4 3 5 6"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_COL", "1 2 4 3 5 6"),
        ("LOWER_COL", "1 2 3 4 5 6"),
        ("UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
        ("LOWER_DIAG_COL", "0 1 2 3 0 4 5 0 6 0"),
    ],
)
def test_matrix_layouts(read, layout, values):
    text = tsp("EXPLICIT", f"EDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{values}", 4)
    matrix = read(text).instances.distance_matrix()[0]
    assert list(matrix[np.triu_indices(4, 1)]) == [1, 2, 3, 4, 5, 6]
    assert (matrix == matrix.T).all()


def test_an_asymmetric_tour_keeps_its_direction(write):
    body = "EDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n9999 9 1\n1 9999 9\n9 1 9999"
    solution = routebench.solve(
        write("a.atsp", tsp("EXPLICIT", body).replace("TSP", "ATSP")), SEARCH
    )
    assert (solution.objective, solution.routes) == (3, [[1, 3, 2]])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Route #1: 0 1\nRoute #2: 3\nCost 126", None),
        ("route 1 : 1 2\r\nroute 2 : 4\r\n", None),
        ("Route #1: 0\nRoute #2: 1\nRoute #3: 3\nCost 166", None),
        ("Route #1: 0 1 3", "route 1 has load 17, above the limit of 10"),
        ("Route #1: 0 1\nRoute #2: 3\nCost 120", "it states 120, but its objective is 126"),
        ("Route #1: 0 1\nRoute #2: 9", "node 9 does not exist"),
        ('{"routes": [[1, 2]]}', "node 4 is never visited"),
    ],
)
def test_solution_files(write, text, fault):
    assert routebench.check(write("a.vrp", VRP), write("a.sol", text)).fault == fault
