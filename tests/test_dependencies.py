"""A user's solver is solved anew when anything that it used has changed, and only then."""

import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import routebench
from routebench import InstanceSet, Selection
from support import cells, cli, copy_cases

TSP = InstanceSet("tsp", 9)
# Each starts its tour at the node `k`, which it finds in a way of its own.
TEMPLATE = """
import glob, json, os, subprocess, sys
from pathlib import Path
{}
def solve(instance, ckpt=None):
    k = int({})
    return [k, *set(range(9)) - {{k}}]
"""


def started_at(spec="my.py:solve", limit=2, **options):
    """The first node of its tours, and their times, which tell a stored result from a new one."""
    rows = routebench.run(TSP, spec, limit=limit, workers=1, **options).frame(solutions=True)
    (start,) = {visits[0] for visits in rows["visits"]}
    return start, list(rows["seconds"])


def text(name, form="{}"):
    def put(k, _):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(form.format(k))

    return put


def linked(k, _):
    Path(f"epoch{k}").write_text(str(k))
    Path("best").unlink(missing_ok=True)
    Path("best").symlink_to(f"epoch{k}")


def in_parquet(k, _):
    Path("d").mkdir(exist_ok=True)
    pd.DataFrame({"k": [k]}).to_parquet("d/k.parquet")


WAYS = {
    "a file that it opens": ("", "open('k.txt').read()", text("k.txt")),
    "a file read on import": ("K = Path(__file__).with_name('k').read_text()", "K", text("k")),
    "a module beside it": ("import helper", "helper.k", text("helper.py", "k = {}")),
    "a module imported late": ("", "__import__('kit.part').part.k", text("kit/part.py", "k = {}")),
    "a module under src": (
        "sys.path.insert(0, 'src')\nfrom net import model",
        "model.k",
        text("src/net/model.py", "k = {}"),
    ),
    "safetensors": (
        "from safetensors.numpy import load_file",
        "load_file('w' + str(instance.n) + '.safetensors')['k'][0]",
        lambda k, _: save_file({"k": np.array([k])}, "w9.safetensors"),
    ),
    "a file that appears": (
        "",
        "3 + 2 * os.path.exists('best')",
        lambda k, _: k == 5 and Path("best").touch(),
    ),
    "the latest checkpoint": (
        "",
        "max(glob.glob('*.ckpt'))[0]",
        lambda k, _: Path(f"{k}.ckpt").touch(),
    ),
    "a folder's listing": ("", "max(os.listdir('runs'))", lambda k, _: text(f"runs/{k}")(k, _)),
    "a variable": ("", "os.environ['START']", lambda k, patch: patch.setenv("START", str(k))),
    "a child's input": ("", "subprocess.check_output(['cat', 'k.txt'])", text("k.txt")),
    "a child's option": (
        "",
        "subprocess.check_output(['grep', '--file=my k'], input=b'3\\n5\\n', cwd='d')",
        text("d/my k"),
    ),
    "a variable, through a helper": (
        "def setting(name): return os.getenv(name)",
        "setting('START') + '' * len(dict(os.environ))",
        lambda k, patch: patch.setenv("START", str(k)),
    ),
    "a link that it resolves": ("", "Path('best').resolve().read_text()", linked),
    "a file that it may read": (
        "",
        "3 + 2 * os.access('best', os.R_OK)",
        lambda k, _: k == 5 and Path("best").touch(),
    ),
    "a module that appears": (
        "try: from fast import K\nexcept ImportError: K = 3",
        "K",
        lambda k, _: k == 5 and text("fast.py", "K = {}")(k, _),
    ),
    "a database by its URI": (
        "import sqlite3\nbase = sqlite3.connect('file:k.db?mode=ro', uri=True)",
        "base.execute('pragma user_version').fetchone()[0]",
        lambda k, _: sqlite3.connect("k.db").execute(f"pragma user_version = {k}"),
    ),
    "Parquet in a subfolder": (
        "import pyarrow.parquet as pq",
        "pq.read_table(str(Path('d') / 'k.parquet'))['k'][0].as_py()",
        in_parquet,
    ),
    "a file in the folder that it moves to": ("os.chdir('d')", "open('k').read()", text("d/k")),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_change_is_noticed_and_nothing_else_is(way, write, monkeypatch):
    setup, expression, put = WAYS[way]
    write("my.py", TEMPLATE.format(setup, expression))
    put(3, monkeypatch)
    first = started_at()
    write("notes.txt", "has nothing to do with it")
    assert first[0] == 3 and started_at() == first
    put(5, monkeypatch)
    assert started_at(limit=3)[0] == 5
    assert list(cells(only=Selection(history=True))["instances"]) == [3, 2]


def test_a_checkpoint_that_is_retrained_in_place(write):
    copy_cases("tables")
    spec, tours = "net.py:solve:ckpt=model.json", InstanceSet("tsp", 20)
    runs = []
    for good, limit, gap in ((0, 10, 183.58), (1, 10, 19.64), (1, 20, 19.10), (0, 10, 183.58)):
        write("model.json", json.dumps({"good": good}))
        runs.append(routebench.run(tours, spec, limit=limit))
        for table in (runs[-1].table(), routebench.table()):
            assert table.frame()["gap_percent"].item() == pytest.approx(gap, abs=0.005)
    assert runs[3].frame()["seconds"].equals(runs[0].frame()["seconds"])
    assert runs[2].table().frame()["gap_percent"].item() == pytest.approx(19.10, abs=0.005)
    assert "Older revisions of net.py:solve" in cli("table").stdout
    assert "19.10%" in cli("table", "--history").stdout


@pytest.mark.parametrize("named", ["models/k", "models"])
def test_a_parameter_names_what_only_native_code_reads(write, named):
    native = "import ctypes\nc = ctypes.CDLL(None)\nc.fopen.restype = ctypes.c_void_p"
    write(
        "my.py",
        TEMPLATE.format(native, "c.fgetc(ctypes.c_void_p(c.fopen(b'models/k', b'r'))) - 48"),
    )
    for k in (3, 5):
        write("models/k", str(k))
        assert started_at(f"my.py:solve:ckpt={named}")[0] == k


def test_an_edit_that_python_would_miss_is_run(write):
    write("my.py", TEMPLATE.format("import helper", "helper.k"))
    for k in (3, 5):
        os.utime(write("helper.py", f"k = {k}"), (1e9, 1e9))
        if k == 3:
            os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-m", "py_compile", "helper.py")
        assert started_at()[0] == k


def test_what_a_solver_writes_itself_is_no_dependency(write):
    chatty = """
def start(log):
    print("called", file=open(log, "a"))
    count = Path("count")
    count.write_text(str(int(count.read_text()) + 1) if count.exists() else "1")
    subprocess.run("date +%N > out.txt", shell=True)
    return 3 * bool(open("out.txt").read())
"""
    write("my.py", TEMPLATE.format(chatty, "start(ckpt)"))
    first = started_at("my.py:solve:ckpt=log.txt", limit=40)
    assert len(first[1]) == 40 and started_at("my.py:solve:ckpt=log.txt", limit=40) == first


def test_what_a_class_reads_before_the_workers_start_counts(write):
    write(
        "my.py",
        """
import dataclasses, routebench
@dataclasses.dataclass
class Start:
    k: int
class Mine(routebench.Solver):
    problems = ("tsp",)
    def bind(self, instances):
        self.start = Start(int(open("k").read()))
        return self
    def solve(self, instances):
        return routebench.Routes([[self.start.k, *set(range(9)) - {self.start.k}]])
""",
    )
    for k in (3, 5):
        write("k", str(k))
        assert started_at("my.py:Mine")[0] == k


def test_a_function_from_python_is_traced_too(write):
    def solve(instance):
        k = int(Path("k").read_text())
        return [k, *set(range(9)) - {k}]

    for k in (3, 5):
        write("k", str(k))
        assert started_at(solve)[0] == k


def test_functions_that_look_alike_get_a_row_each():
    def starting_at(k):
        return lambda instance: [k, *set(range(9)) - {k}]

    rows = routebench.run(TSP, [starting_at(3), starting_at(5)], limit=1).frame(solutions=True)
    assert {row.solver: row.visits[0] for row in rows.itertuples()} == {
        "<lambda>": 3,
        "<lambda> #2": 5,
    }


def test_solvers_of_the_same_name_keep_their_own_modules_and_rows(write):
    for k in (3, 5):
        write(f"try{k}/helper.py", f"k = {k}")
        write(f"try{k}/my.py", TEMPLATE.format("import helper", "helper.k"))
    specs = ["try3/my.py:solve", "try5/my.py:solve"]
    rows = routebench.run(TSP, specs, limit=1, workers=1).frame(solutions=True)
    assert {row.solver: row.visits[0] for row in rows.itertuples()} == dict(
        zip(specs, (3, 5), strict=True)
    )
    assert list(cells(only=Selection(solvers=specs[1:])).index) == specs[1:]


def test_another_working_folder_has_other_files(write, monkeypatch):
    solver, store = (
        write("my.py", TEMPLATE.format("", "open('k').read()")),
        Path("store").absolute(),
    )
    for k in (3, 5):
        monkeypatch.chdir(write(f"in{k}/k", str(k)).parent)
        assert started_at(f"{solver}:solve", results=store)[0] == k


def test_a_model_that_is_overwritten_during_the_run_stops_it(write):
    # A hard link's name is not the one that the solver reads, so the write is as if by another.
    retrain = """
def start(instance):
    if instance.coords[0, 0] == {}:
        Path("link").write_text("5")
    return open("k").read()
"""
    write("my.py", TEMPLATE.format(retrain.format(TSP.first(4).coords[3, 0, 0]), "start(instance)"))
    os.link(write("k", "3"), "link")
    options = "run", "--problem", "tsp", "--n", 9, "--solver", "my.py:solve", "--workers", 1
    assert "k changed during the run" in cli(*options, status=1).stderr
    assert {visits[0] for visits in routebench.export(solutions=True)["visits"]} == {3}
    cli(*options, "--limit", 3)
    assert [visits[0] for visits in routebench.export(solutions=True)["visits"]] == [5] * 3


MODEL = """
import torch
class Net(torch.nn.Linear): pass
net = Net(1, 1, bias=False)
def solve(instance, sizes=[64, 64]):
    k = int(net.weight.item())
    return [k, *set(range(9)) - {k}]
"""
SCRIPT = """
import sys, model, routebench
model.net.weight.data.fill_(int(sys.argv[1]))
run = routebench.run(routebench.InstanceSet("tsp", 9), model.solve, limit=1, workers=1)
(row,) = run.frame(solutions=True).itertuples()
print(row.visits[0], row.seconds)
"""


def test_a_model_is_solved_with_as_it_is_in_memory(write):
    write("model.py", MODEL)
    command = sys.executable, write("script.py", SCRIPT)
    first, again, trained = (subprocess.check_output([*command, k]).split() for k in "335")
    assert (first[0], trained[0]) == (b"3", b"5")
    assert again == first


def test_a_forced_run_that_finds_a_change_outdates_every_seed(write):
    hidden = "subprocess.check_output('cat $PWD/k', shell=True)"
    write("my.py", TEMPLATE.format("", hidden).replace("ckpt=None", "seed=0"))
    write("k", "3")
    started_at(repeats=3)
    write("k", "5")
    started_at(force=True)
    assert [visits[0] for visits in routebench.export(solutions=True)["visits"]] == [5, 5]
    assert started_at(repeats=3)[0] == 5
