"""The attention model's decoding beside rl4co's: equal weights, instances and threads.

python benchmarks/decoding.py [--n N] [--problem P]
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import psutil
from measuring import conclude, hold, measured, show
from peer import RL4CO, handed_over

from routebench import InstanceSet
from routebench.datasets.generated import PAPER_PROBLEMS
from routebench.kernels.processor import HAS_BFLOAT16
from routebench.neural.decoding.cpu.backend import CompiledBackend
from routebench.neural.decoding.rules import rules_for

# Nothing was tuned on this seed.
SEED = 9001
# At n = 500, rl4co needs minutes and gigabytes for one instance's 1,280 samples.
SAMPLES = {20: 1280, 100: 1280, 500: 128}


@click.command(help=__doc__)
@click.option("--n", "sizes", type=click.Choice(list(SAMPLES)), multiple=True)
@click.option("--problem", "problems", type=click.Choice(PAPER_PROBLEMS), multiple=True)
def main(sizes, problems):
    peer = RL4CO()
    for n in sizes or SAMPLES:
        for problem in problems or PAPER_PROBLEMS:
            with TemporaryDirectory() as folder:
                beside_rl4co(peer, InstanceSet(problem, n, SEED), Path(folder))
    if 100 in (sizes or SAMPLES):
        scaling_and_memory()
    conclude()


def each(instances, solver, count, **options):
    frame = measured(instances, solver, count, **{"device": "cpu"} | options)
    return frame["wall_seconds"].mean(), frame["objective"].to_numpy()


def beside_rl4co(peer, instances, folder):
    problem, n = instances.problem, instances.n
    count = min(100_000 // n, 2048)
    weights, files = handed_over(instances, count, folder)
    sampled = () if problem == "spctsp" else (SAMPLES[n],)
    for samples in (1, *sampled):
        sizes = [4**k * max(1, 3200 // (n * samples)) for k in range(7)]
        request = {"samples": samples, "batches": [size for size in sizes if size <= count]}
        theirs = peer.ask(
            "decode", problem=problem, n=n, threads=1, device="cpu", **files, **request
        )
        solver = "am-greedy" if samples == 1 else f"am-sampling:samples={samples}"
        ours, found = each(instances, solver, count if samples == 1 else count // 10)
        what = f"{problem}{n} {solver}"
        both = min(len(found), len(theirs["objectives"]))
        print(
            f"{what}: {1e3 * ours:.3g} ms; rl4co {1e3 * theirs['seconds']:.4g} ms in batches of "
            f"{theirs['batch']}; means of {both}: {found[:both].mean():.3f} and "
            f"{np.mean(theirs['objectives'][:both]):.3f}"
        )
        greedy_target = 2.5 if problem in ("tsp", "cvrp", "sdvrp") else None
        target = greedy_target if samples == 1 else 50 if problem == "tsp" else 20
        if n == 100 and target:
            hold("    times as fast as rl4co", theirs["seconds"] / ours, ">=", target)
        else:
            show("    times as fast as rl4co", theirs["seconds"] / ours)
        if (n, samples) == (100, 1):
            hold(
                "    time over our encoder's", ours / encoder_seconds(weights, instances), "<=", 1.3
            )
            if greedy_target:
                half_precision(instances, theirs["seconds"], found)


def encoder_seconds(weights, instances):
    model, features = (
        CompiledBackend(weights),
        rules_for(instances.first(300), weights.architecture).features,
    )
    model.encode(features[:1])
    started = time.perf_counter()
    for first in range(0, len(features), 10):
        model.encode(features[first : first + 10])
    return (time.perf_counter() - started) / len(features)


def half_precision(instances, theirs, exact):

    native = HAS_BFLOAT16
    ours, found = each(instances, "am-greedy:precision=bf16", len(exact) if native else 50)
    show(
        "    bfloat16: change of the mean in %", 100 * (found.sum() / exact[: len(found)].sum() - 1)
    )
    if native:
        hold("    bfloat16: times as fast as rl4co", theirs / ours, ">=", 4)


def scaling_and_memory():
    instances = InstanceSet("cvrp", 100, SEED)
    for solver, count in (("am-greedy", 3000), ("am-sampling", 200)):
        one, two = (each(instances, solver, count, workers=workers)[0] for workers in (1, 2))
        hold(f"cvrp100 {solver}: two threads over one", one / two, ">=", 1.8)
    few, many = peak_megabytes(50), peak_megabytes(500)
    hold("cvrp100 am-sampling: MB in all processes, 500 instances", many, "<", 1000)
    hold("    over that for 50 instances", many / few, "<", 1.15)


def peak_megabytes(count):
    options = f"--problem cvrp --n 100 --seed {SEED} --solver am-sampling --limit {count}"
    with TemporaryDirectory() as store:
        command = [sys.executable, "-m", "routebench", "run", *options.split(), "--results", store]
        run, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
        while run.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children(True)]))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
    return peak / 2**20


if __name__ == "__main__":
    main()
