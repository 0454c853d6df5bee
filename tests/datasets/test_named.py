"""The named sets, from the mirror and from a server."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import routebench
from routebench import Files, InputError, NamedSet, Selection
from routebench.datasets import catalogue
from routebench.datasets.named import read_member
from routebench.formats.judging import judge
from routebench.formats.known import solutions_of
from routebench.formats.loaded import ReadOptions
from support import cli, expected, shared

FAULTY = {"B-n50-k8.vrp", "B-n57-k7.vrp", "E-n30-k3.vrp"}
COUNTS = {"tsplib": 110, "tsplib-atsp": 19, "cvrplib-x": 100, "cvrplib-xxl": 10, "fu-tsp1000": 128}


@pytest.fixture
def mirror():
    return shared("mirror")


@pytest.mark.parametrize("name", catalogue.definitions())
def test_a_set_loads_and_its_published_solutions_have_the_shipped_values(mirror, name):
    definition, members = catalogue.definitions()[name], catalogue.members(name)
    datasets = NamedSet(name).datasets()
    assert sum(map(len, datasets)) == len(members) == COUNTS.get(name, len(members))
    home, options = mirror / definition.repository, ReadOptions(distances=definition.distances)
    if "*" not in definition.files and definition.published:
        inside = read_member(definition, home / definition.files).known
        assert inside == pytest.approx([member.published for member in members], rel=1e-12)
    for member in members if "*" in definition.files else ():
        path = home / definition.pinned(member.file).path
        assert solutions_of(path) or definition.is_optimal
        for solution in solutions_of(path):
            finding = judge(path, read_member(definition, path), solution, options)
            assert finding.valid == (member.file not in FAULTY), member.file
            assert not finding.valid or finding.objective == pytest.approx(member.published, 1e-12)


def test_tsplibs_values_are_its_optima():
    ours = {
        Path(m.file).stem: m.published
        for s in ("", "-atsp")
        for m in catalogue.members(f"tsplib{s}")
    }
    optima = expected("tsplib_optima").set_index("name")["optimum"].drop("linhp318")
    assert ours == optima.to_dict()


def test_the_means_are_the_published_ones():
    about = {each.name: each for each in routebench.sets()}
    assert not np.isnan([each.reference_mean for each in about.values()]).any()
    for name, mean in {
        "fu-tsp500": 16.5458,
        "lehd-tsp200": 10.7036,
        "lehd-tsp500": 16.5215,
    }.items():
        assert about[name].reference_mean == pytest.approx(mean, abs=5e-5)
    for name, optimum in {"fu-tsp200": 10.7191, "fu-tsp1000": 23.1182}.items():
        assert about[name].reference_mean == pytest.approx(optimum, rel=1e-4)
    for name, lkh in {"lehd-cvrp200": 20.1726, "lehd-cvrp500": 37.2292}.items():
        assert about[name].published_mean == pytest.approx(lkh, abs=1e-4)
        assert about[name].reference_mean < lkh


def test_savings_on_x(mirror):
    assert " 6.01%" in cli("run", "--set", "cvrplib-x", "--solver", "savings").stdout


def test_sizes_select_and_later_runs_join_the_same_set(mirror):
    cli("run", "--set", "cvrplib-x", "--n", "100-200", "--solver", "savings")
    first = routebench.export()
    assert (len(first), first["n"].min(), first["n"].max()) == (22, 100, 199)
    routebench.run(NamedSet("cvrplib-x", range(190, 211)), "savings")
    (cell,) = routebench.table(only=Selection(sets=["cvrplib-x"])).cells
    assert (cell.instances, cell.compared, cell.reference) == (24, 24, "best known")
    assert ",savings:samples=1,2," in cli("table", "--n", "100-105", "--csv").stdout
    with pytest.raises(InputError, match="its n is from 100 to 1,000"):
        routebench.run(NamedSet("cvrplib-x", [50]), "savings")


def test_a_member_is_recognised_under_any_name_and_spelling(mirror, write):
    golden = mirror / "vidalt/CVRPLIB/Golden"
    text = (golden / "Instances/Golden_9.vrp").read_text().replace("Golden_9", "mine")
    path = write("mine/renamed.vrp", text.replace("\n", "\r\n").replace(" ", "  "))
    shutil.copy(mirror / "PyVRP/Instances/TSP/pr1002.vrp", "mine")
    finished = routebench.run(Files("mine"), "ruin-recreate:iterations=10")
    assert list(finished.frame()["reference"]) == pytest.approx([259045, 579.70], abs=0.005)
    assert [cell.reference for cell in finished.table().cells] == ["optimal", "best known"]
    assert routebench.check(path, golden / "Solutions/Golden_9.sol").valid
    for options in ({"distances": "tsplib"}, {"capacity": 2000}):
        assert routebench.run(Files(path, **options), "savings").frame()["reference"].isna().all()


def test_a_folder_of_a_sets_name_is_another_set(mirror, write):
    write("cvrplib-f/a.csv", "x,y,demand,capacity\n0,0,0,9\n3,4,5,9\n")
    table = routebench.run([NamedSet("cvrplib-f"), Files("cvrplib-f")], "savings").table()
    assert sorted(cell.instances for cell in table.cells) == [1, 3]
    assert len({cell.source for cell in table.cells}) == 2


def test_the_published_reference_stands_beside_ours(mirror):
    table = routebench.run(NamedSet("lehd-cvrp200"), "savings", limit=4).table()
    (row,) = table.frame().itertuples()
    assert 0 < row.gap_to_published_percent < row.gap_percent
    assert "LKH-3" in table.text()


@pytest.fixture
def served(mirror, github):
    definition = catalogue.definitions()["cvrplib-f"]
    target = github / definition.repository / definition.commit / "F/Instances"
    target.mkdir(parents=True)
    for path in (mirror / definition.repository / "F/Instances").iterdir():
        shutil.copyfile(path, target / path.name)
    return target


def test_files_are_downloaded_once_and_again_if_the_copy_is_damaged(served):
    assert len(NamedSet("cvrplib-f").datasets()) == 3
    next(Path("cache").rglob("F-n72-k4.vrp")).write_text("")
    for name in ("F-n45-k4.vrp", "F-n135-k7.vrp"):
        (served / name).unlink()
    assert len(NamedSet("cvrplib-f").datasets()) == 3


def test_a_damaged_download_is_named_and_not_kept(served):
    (served / "F-n72-k4.vrp").write_text("<html>")
    with pytest.raises(InputError, match=r"F-n72-k4.vrp was damaged"):
        NamedSet("cvrplib-f").datasets()
    assert {path.name for path in Path("cache").rglob("*.*")} <= {"F-n45-k4.vrp", "F-n135-k7.vrp"}


def test_without_the_files_one_line_says_what_to_do(github):
    with pytest.raises(InputError, match=r"^tsplib is not to be had .*ROUTEBENCH_MIRROR[^\n]*$"):
        NamedSet("tsplib").datasets()


def test_a_damaged_mirror_is_not_believed(github, write, monkeypatch):
    write("mirror/vidalt/CVRPLIB/F/Instances/F-n45-k4.vrp", "other")
    monkeypatch.setenv("ROUTEBENCH_MIRROR", "mirror")
    with pytest.raises(InputError, match=r"F-n45-k4.vrp is damaged"):
        NamedSet("cvrplib-f").datasets()
