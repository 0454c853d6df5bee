import runpy
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from distributed import Client, LocalCluster

import routebench
from routebench import InputError, InstanceSet
from routebench.running import gpus
from routebench.store import Store
from support import ROOT

SOLVER = """
import time

def solve(instance):
    time.sleep(600 if instance.coords[0, 0] == {mark!r} else 0.03)
    return instance.coords[:, 0].argsort()
"""


@pytest.fixture
def cluster(tmp_path):
    """A scheduler, and two workers in folders of their own."""
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        start = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        start += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        workers = []
        for name in "ab":
            (tmp_path / name).mkdir()
            workers.append(subprocess.Popen(start, cwd=tmp_path / name, stderr=subprocess.DEVNULL))
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers, local
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_killed_worker_loses_and_doubles_nothing(cluster, write):
    (address, workers, _), instances = cluster, InstanceSet("tsp", 12)
    path = write("mine.py", SOLVER.format(mark=instances.first(60).coords[59, 0, 0].item()))
    options = {"solvers": [f"{path}:solve", "farthest-insertion"], "limit": 100, "timeout": 1}
    local = routebench.run(instances, **options, results="local").frame()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(routebench.run, instances, **options, scheduler=address)
        while sum(map(len, Store("results").read(()))) < 10 and not running.done():
            time.sleep(0.01)
        path.unlink()  # The workers need no shared disk.
        assert not running.done()
        workers[0].kill()
        remote = running.result(300).frame()
    columns = ["instance", "solver", "status", "objective"]
    assert remote[columns].equals(local[columns])
    assert list(remote.query("status != 'ok'")["instance"]) == [59]
    assert len(remote) == 200


def test_the_slurm_example_runs_on_any_cluster(cluster):
    reproduce = runpy.run_path(ROOT / "examples/slurm.py")["reproduce"]
    frame = reproduce(SimpleNamespace(scheduler_address=cluster[0]), limit=2).frame()
    assert list(frame["status"]) == ["ok", "ok"]


def test_the_workers_gpus_count_and_not_the_clients(cluster, write, monkeypatch):
    card = gpus.Card(0, "5", "a", "Stand-in", 1)

    def add_card():
        from routebench.running import cluster, gpus

        gpus.find_cards = cluster.find_cards = lambda: [card]
        gpus._trouble = lambda *_, **__: None

    source = """
import os, routebench
class Where(routebench.Solver):
    problems, uses_device = ("tsp",), True
    def solve(self, instances):
        assert self.device == "cpu" or os.environ["CUDA_VISIBLE_DEVICES"] == "5"
        return routebench.Routes.from_lists([range(instances.n)])
"""

    def devices(**options):
        given = InstanceSet("tsp", 5), f"{write('where.py', source)}:Where"
        run = routebench.run(*given, limit=4, scheduler=cluster[0], **options)
        assert list(run.frame()["status"]) == ["ok"] * 4
        return run.table().text()

    with monkeypatch.context() as patch:
        patch.setattr(gpus, "find_cards", lambda: [card])
        assert "Stand-in" not in devices()
    with pytest.raises(InputError, match="on the cluster's workers, there is no CUDA GPU"):
        devices(device="cuda")
    with Client(cluster[0], set_as_default=False) as client:
        client.run(add_card, workers=list(client.nthreads())[:1])
    assert "1 × Stand-in" in devices()


def test_a_lost_scheduler_is_named_and_loses_no_result(cluster, write):
    path = write("mine.py", SOLVER.format(mark=-1))
    with ThreadPoolExecutor() as pool:
        given = InstanceSet("tsp", 12), f"{path}:solve"
        running = pool.submit(routebench.run, *given, limit=5000, scheduler=cluster[0])
        while not Store("results/runs").read(()) and not running.done():
            time.sleep(0.01)
        cluster[2].close()
        with pytest.raises(InputError, match=r"scheduler at .* was lost"):
            running.result(120)
    assert 0 < len(routebench.export()) < 5000
