"""Every command, on small input and on ten times the usual, with seeds that nothing was tuned on.

python benchmarks/commands.py
"""

import json
import subprocess
import sys
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import conclude, hold, show

import routebench
from routebench import InstanceSet
from routebench.common.paths import cache_folder
from routebench.datasets.dataset import Dataset
from routebench.reporting import references, summary
from routebench.running.job import Job
from routebench.running.scoring import score
from routebench.running.task import Done, Part
from routebench.solver.spec import parse_specs
from routebench.store import Results, Store

SEED = 9002
PROGRAM = str(Path(sys.executable).with_name("routebench"))
READ = f"""
import pathlib, pandas
columns = {["digest", "status", "finished", "n", *references.COLUMNS, *summary.COLUMNS]}
[pandas.read_parquet(path, columns=columns) for path in pathlib.Path("{{}}").rglob("*.parquet")]
"""
# From a small process, since a child's peak memory starts at its parent's.
WATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print([time.perf_counter() - started, peak / 1024])
"""
TOURS = "--solver nearest-neighbor --solver random-insertion:seed="
# Each is the store's name, what fills it, and the size of the single instance.
SCALES = [
    ("small", f"--problem tsp --n 20 --limit 100 {TOURS}1", 20),
    ("usual", f"--problem tsp --n 100 --limit 10000 {TOURS}1", 100),
    (
        "large",
        f"--problem tsp --n 20 --limit 100000 {TOURS}{'/'.join(map(str, range(1, 20)))}",
        1000,
    ),
]


def spent(arguments, repeats=1):
    """The least seconds, and the most megabytes of any one process."""
    watched = [sys.executable, "-c", WATCH, *arguments]
    return min(tuple(json.loads(subprocess.check_output(watched))) for _ in range(repeats))


def command(text, call=None, repeats=1):
    seconds, memory = spent([PROGRAM, *text.split()], repeats)
    inside = f", {timed(call, 2 if seconds < 3 else 1):.3f} s in Python" if call else ""
    show(f"{text[:44]}: {memory:.0f} MB{inside}", seconds)
    return seconds


def timed(call, repeats=3):
    def once():
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


def stores(name, options):
    first = f"run --results {name} {options} --seed {SEED}"
    command(first)
    table = command(f"table --results {name}", lambda: routebench.table(name).text(), 3)
    hold("  over pandas", table / spent([sys.executable, "-c", READ.format(name)], 3)[0], "<=", 2)
    hold("  the same run again, over that", command(first, repeats=3) / table, "<=", 1.5)
    command(f"export --results {name}", lambda: routebench.export(name))
    pair = "nearest-neighbor", "random-insertion:seed=1"
    command(f"compare --results {name} {' '.join(pair)}", lambda: routebench.compare(*pair, name))
    command(f"report --results {name}")


def files(n):
    chosen, solver = f"--problem cvrp --n {n} --seed {SEED}", "savings"
    for name in (f"a{n}.vrp", f"a{n}.csv"):
        command(f"generate -o {name} {chosen}")
        command(
            f"solve {name} --solver {solver} -o a.sol", lambda x=name: routebench.solve(x, solver)
        )
        command(f"check {name} a.sol", lambda x=name: routebench.check(x, "a.sol"))
    command(f"solve a{n}.vrp --solver {solver} --plot a.png")
    command(f"generate -o b{n}.csv --problem pack3d --n {n} --bin 100 --seed {SEED}")
    command(f"solve b{n}.csv --solver skyline:samples=1 -o b.csv")
    command(f"check b{n}.csv b.csv", lambda: routebench.check(f"b{n}.csv", "b.csv"))


def many(count):
    chosen = f"--problem tsp --n 100 --seed {SEED}"
    command(f"generate --limit {count} -o c.npz {chosen}")
    command(f"run --limit {count} --files c.npz --solver farthest-insertion --results f{count}")
    Path("tours.json").write_text(json.dumps([list(range(100))] * count))
    command(f"import --results i{count} tours.json {chosen}")


def plain_farthest_insertion(points):
    lengths = np.linalg.norm(points[:, None] - points, axis=2)
    tour, outside = [lengths.max(axis=1).argmax()], np.ones(len(points), bool)
    for _ in range(len(points) - 1):
        outside[tour] = False
        node = np.where(outside, lengths[:, tour].min(axis=1), -1).argmax()
        following = np.roll(tour, -1)
        detours = lengths[tour, node] + lengths[node, following] - lengths[tour, following]
        tour.insert(detours.argmin() + 1, node)
    return tour


def overhead():
    dataset = Dataset.generated(InstanceSet("tsp", 100, SEED), 10_000)
    job = Job.whole(parse_specs("farthest-insertion")[0], dataset)
    spec, header, answer = job.spec, job.header, job.spec.solve(dataset.instances)
    making = timed(lambda: spec.solve(dataset.instances))

    def keep():
        hashed = replace(dataset, digests=dataset.instances.digests())
        rows = score(hashed, Done([Part(10_000, 1, answer)], 1), 1, "")
        Store("kept").add(Results(header, rows))

    hold("checking and storing 10,000 TSP100 tours, over making them", timed(keep) / making, "<", 1)
    points = dataset.instances.coords[:100]
    assert [plain_farthest_insertion(p) for p in points] == answer.routes.to_lists()[:100]
    plain = 100 * timed(lambda: [plain_farthest_insertion(p) for p in points])
    hold("farthest insertion in plain NumPy, over ours", plain / making, ">=", 100)


def compiled_files():
    return {(path, path.stat().st_mtime_ns) for path in cache_folder().glob("kernels/*/*.nbc")}


def recompiling():
    solvers = "ruin-recreate:iterations=50 am-beam:weights=bundled,width=2 lego r2:simulations=2"
    options = [word for spec in solvers.split() for word in ("--solver", spec)]
    seen = []
    for n, limit in ((9, 1), (33, 5)):
        sets = f"run --problem all --n {n} --limit {limit} --seed {SEED}"
        spent([PROGRAM, *sets.split(), *options])
        seen.append(compiled_files())
    assert seen[0]
    hold("kernels compiled again for other instances", len(seen[1] - seen[0]), "<=", 0)


def main():
    click = spent([sys.executable, "-c", "import click"], 10)[0]
    hold("  over importing click", command("--help", repeats=10) / click, "<=", 3)
    for name, options, n in SCALES:
        stores(name, options)
        files(n)
    for count in (1000, 100_000):
        many(count)
    command("references", routebench.check_references)
    overhead()
    recompiling()
    conclude()


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        main()
