"""A solver that misbehaves on one instance loses that instance alone."""

import os
import resource
from functools import partial
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

import routebench
from routebench import InstanceSet
from routebench.store.schema import SCHEMA
from support import cli

TSP = InstanceSet("tsp", 6)
SOLVER = """
import os, signal, subprocess, sys, time
import numpy as np
import routebench

class Moody(routebench.Solver):
    problems, batched = ("tsp",), {batched}

    def solve(self, instances):
        tours = np.tile(np.arange(instances.nodes), (len(instances), 1))
        for row in np.flatnonzero(instances.coords[:, 0, 0] == {mark!r}):
            {deed}
        return routebench.Routes(tours)
"""
HANG = "open('child', 'w').write(str(subprocess.Popen(['sleep', '600']).pid)); time.sleep(600)"


def moody(write, deed, batched=True):
    mark = TSP.first(8).coords[7, 0, 0].item()
    return f"{write('moody.py', SOLVER.format(deed=deed, mark=mark, batched=batched))}:Moody"


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize(
    ("deed", "status", "cause"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed", "SIGSEGV"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "crashed", "out of memory"),
        ("np.ones(10**15)", "error", "MemoryError"),
        ("sys.exit(3)", "error", "SystemExit"),
        ("1 / 0", "error", "ZeroDivisionError: division by zero (moody.py, line 12)"),
        ("raise routebench.NoSolution('too hard')", "no-solution", "too hard"),
        ("tours[row, 0] = 1", "infeasible", "node 1 is visited 2 times"),
        (HANG, "timeout", "stopped after 0.5 s"),
    ],
)
def test_one_instance_is_lost(write, deed, status, cause, batched):
    frame = routebench.run(TSP, moody(write, deed, batched), limit=12, timeout=0.5).frame()
    assert list(frame["status"]) == ["ok"] * 7 + [status] + ["ok"] * 4
    assert cause in frame["message"][7]
    assert list(frame["objective"].isna()) == [row == 7 for row in range(12)]
    if deed == HANG and psutil.pid_exists(child := int(Path("child").read_text())):
        assert psutil.Process(child).status() == "zombie"


def test_failures_are_counted_in_the_table_and_the_exit_status(write):
    solver = moody(write, "print('noise'); tours[row, 0] = 1")
    ended = cli("run", "--problem", "tsp", "--n", 6, "--solver", solver, status=1)
    assert "(1 failed)" in ended.stdout
    assert "noise" not in ended.stdout


def test_a_crash_is_tried_again_by_the_next_run(write):
    solver = moody(write, "os.path.exists('mended') or os._exit(9)")
    assert (routebench.run(TSP, solver, limit=9).frame()["status"] == "ok").sum() == 8
    write("mended", "")
    assert list(routebench.run(TSP, solver, limit=9).frame()["status"]) == ["ok"] * 9


def test_a_killed_guardian_takes_its_worker_along_and_the_next_one_tidies_up(write, monkeypatch):
    (scratch := Path("scratch").absolute()).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    solver = moody(write, "os.kill(os.getppid(), signal.SIGKILL); time.sleep(600)", batched=False)
    frame = routebench.run(TSP, solver, limit=12, workers=1, timeout=60).frame()
    assert list(frame["status"]) == ["ok"] * 7 + ["crashed"] + ["ok"] * 4
    assert not list(scratch.iterdir())


def test_a_cache_that_cannot_be_written_is_named_and_done_without(write):
    nowhere = os.environ | {"ROUTEBENCH_CACHE": str(write("file", "") / "cache")}
    ended = cli("run", "--problem", "tsp", "--n", 6, "--solver", "nearest-neighbor", env=nowhere)
    assert "Not a directory, so code is compiled anew" in ended.stderr


def test_a_store_that_takes_no_more_is_named_and_keeps_what_it_has():
    options = "run", "--problem", "tsp", "--n", 30, "--solver", "nearest-neighbor", "--limit"
    cli(*options, 5)
    small = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    ended = cli(*options, 50_000, status=2, preexec_fn=small)
    assert ended.stderr.endswith(".parquet: File too large\n")
    assert 5 < len(routebench.export()) < 50_000
    assert not list(Path("results").rglob(".*"))


@pytest.mark.parametrize(("deaths", "solved"), [(2, 5), (3, 0)])
def test_a_worker_that_dies_while_loading_is_replaced(write, caplog, deaths, solved):
    dying = f"""
import os, pathlib
if os.getpid() != {os.getpid()} and len(dead := list(pathlib.Path().glob("dead*"))) < {deaths}:
    pathlib.Path(f"dead{{len(dead)}}").touch()
    os.kill(os.getpid(), 9)

def solve(instance):
    return range(instance.n)
"""
    run = routebench.run(TSP, f"{write('dying.py', dying)}:solve", limit=5, workers=1)
    assert len(run.frame()) == solved
    assert ("loading it failed" in caplog.text) == (not solved)


def test_a_piece_that_is_damaged_in_one_column_is_computed_again():
    before = routebench.run(TSP, "nearest-neighbor", limit=3, workers=1).frame()["objective"]
    (piece,) = Path("results").rglob("*.parquet")
    column = pq.read_metadata(piece).row_group(0).column(SCHEMA.names.index("objective"))
    content = bytearray(piece.read_bytes())
    content[column.data_page_offset + column.total_compressed_size - 1] ^= 1
    piece.write_bytes(content)
    with pytest.raises(routebench.InputError, match="no results"):
        routebench.table()
    after = routebench.run(TSP, "nearest-neighbor", limit=3, workers=1).frame()["objective"]
    assert after.equals(before)


def test_the_time_of_a_crash_leaves_out_loading(write):
    write("slow.py", "import os, time\ntime.sleep(0.5)\ndef solve(i):\n    os._exit(1)\n")
    (row,) = routebench.run(TSP, "slow.py:solve", limit=1, workers=1).store.read()
    assert row["seconds"][0] < row["setup_seconds"][0] >= 0.5
