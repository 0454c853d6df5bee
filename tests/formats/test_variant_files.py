"""Time windows, open routes and backhauls in the files that people have."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import routebench
from routebench import InputError, InstanceSet
from routebench.formats.instances import read_instances
from routebench.formats.loaded import ReadOptions
from routebench.problems import VARIANTS
from support import cli, copy_cases

SEARCH = "ruin-recreate:iterations=300"
STOPS = "name,x,y,{}\nDepot,0,0,{}\nBaker,30,40,{}\nMill,30,0,{}\n"


def read(path, **options):
    return read_instances(Path(path), ReadOptions(**options)).instances


@pytest.mark.parametrize("suffix", [".npz", ".csv"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_generated_variant_is_read_back(variant, suffix):
    chosen = InstanceSet(variant, 20, seed=2)
    routebench.generate(chosen, f"a{suffix}", limit=1)
    options = {"problem": variant} if variant == "vrpl" else {}  # Or it is a CVRP with a limit.
    assert read(f"a{suffix}", **options).digests() == chosen.first(1).digests()


@pytest.mark.parametrize(
    "columns",
    [
        ("opens,closes,service minutes", "8:00,17:00,", "9:30,13:00,15", "12:00,13:30,5"),
        (
            "Open,Close,Service (s)",
            "08:00:00,17:00:00,0",
            "09:30:00,13:00:00,900",
            "12:00,13:30,300",
        ),
        (
            "tw_start,tw_end,service_time",
            "8 AM,5 PM,",
            "9:30 AM,1:00 pm,15 min",
            "12 PM,1.30 p.m.,5",
        ),
        ("Time window,service", "8:00-17:00,", "9:30 to 13:00,0:15:00", "12h00 - 13h30,0:05:00"),
        (
            "earliest,latest,service",
            "2027-01-08 08:00,2027-01-08 17:00,",
            "2027-01-08T09:30,2027-01-08T13:00,15",
            "2027-01-08 12:00,2027-01-08 13:30,5",
        ),
    ],
)
def test_times_are_read_as_people_write_them(write, columns):
    instance = read(write("a.csv", STOPS.format(*columns)), speed=60)
    assert instance.time_windows.tolist() == [[[480, 1020], [570, 780], [720, 810]]]
    assert instance.service_duration.tolist() == [[0, 15, 5]]


def test_solve_prints_each_arrival_and_check_names_a_late_one(write):
    write(
        "a.csv",
        STOPS.format("opens,closes,service", "8:00,17:00,", "8:00,9:00,15", "10:00,12:00,5"),
    )
    printed = cli("solve", "a.csv", "--speed", 60, "--solver", SEARCH, "-o", "routes.csv").stdout
    assert "route 1:\n  08:50    Baker\n  09:45    Mill, waits until 10:00\n" in printed
    assert routebench.check("a.csv", "routes.csv", speed=60).objective == 120
    write("late.json", json.dumps({"routes": [["Mill", "Baker"]]}))
    fault = routebench.check("a.csv", "late.json", speed=60).fault
    assert fault == "node Baker is reached at 10:45, but closes at 09:00"


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (("8:00,17:00", "8:00,8:30", ","), {"speed": 60}, "node Baker closes at 08:30, and cannot"),
        (("8:00,17:00", "9:00,12:00", ","), {}, "give --speed"),
        (("8:00,17:00", "9:00,noonish", ","), {"speed": 60}, "row 3, column closes: 'noonish'"),
        (("8:00,17:00", "9:00,2:00", ","), {"speed": 60}, "closes at 02:00, before it opens"),
    ],
)
def test_what_cannot_be_read_or_served_is_named(write, rows, options, cause):
    with pytest.raises(InputError, match=cause):
        read(write("a.csv", STOPS.format("opens,closes", *rows)), **options)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        (("opens,Deliver by", "8:00,17:00", "9:00,12:00", "9:00,"), {}, "'Deliver by' seems"),
        (("From,Until", "8 AM,5 PM", "9 AM,1 PM", ","), {}, "'From' seems"),
        (
            ("closes,Minutes at stop", "17:00,0", "12:00,5", "12:00,5"),
            {},
            "'Minutes at stop' seems",
        ),
        (("closes,Boxes", "17:00,0", "12:00,5", "12:00,5"), {"capacity": 6}, "called demand"),
    ],
)
def test_a_column_that_would_be_passed_over_stops_the_plan(write, columns, options, cause):
    with pytest.raises(InputError, match=cause):
        read(write("a.csv", STOPS.format(*columns)), speed=60, **options)


def test_travel_times_may_be_a_matrix_of_their_own(write):
    path = write("a.csv", STOPS.format("opens,closes", "8:00,17:00", "8:00,8:10", "8:00,8:30"))
    times = write("times.csv", "0,90,5\n9,0,9\n9,4,0\n")
    solution = routebench.solve(path, SEARCH, durations=times)
    assert (solution.routes, solution.arrivals) == ([["Mill", "Baker"]], [["08:05", "08:09"]])
    assert solution.objective == 120


def test_solomons_distances_are_exact_unless_cut(write):
    copy_cases("files")
    path = write("a.txt", Path("solomon.txt").read_text().replace("30 40", "31 40"))
    exact = 30 + np.hypot(31, 40) + np.hypot(1, 40)
    assert routebench.solve(path, SEARCH).objective == pytest.approx(exact)
    assert routebench.solve(path, SEARCH, distances="dimacs").objective == pytest.approx(120.6)


def test_mvmoes_windows_are_read_and_its_backhauls_refused(write):
    start = [0, 0], [[0.3, 0.4], [0.3, 0]]
    record = *start, [2, 3], 10, [0.2, 0.2], [0, 1], [0.6, 2]
    instance = read(write("vrptw2.pkl", pickle.dumps([record])))
    assert instance.time_windows.tolist() == [[[0, 3], [0, 0.6], [1, 2]]]
    with pytest.raises(InputError, match="MVMoE's backhauls"):
        read(write("vrpb2.pkl", pickle.dumps([(*start, [2, -3], 10)])))
