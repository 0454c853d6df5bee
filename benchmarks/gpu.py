"""The attention model on one GPU, beside rl4co on that GPU and our decoder on all CPU cores.

python benchmarks/gpu.py [--n N]... [--problem P]... [--no-training]
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import training
from measuring import conclude, hold, measured, show
from peer import RL4CO, handed_over

from routebench import InstanceSet
from routebench.datasets.generated import PAPER_PROBLEMS
from routebench.running.gpus import usable_cards
from routebench.running.machine import usable_cores

# Nothing was tuned on this seed.
SEED = 9001
# By n: instances, and samples of each.
WORK = {20: (10_000, 1280), 100: (10_000, 1280), 500: (1000, 128)}
CVRP100_SECONDS = {1: 0.5, 1280: 60}


@click.command(help=__doc__)
@click.option("--n", "sizes", type=click.Choice(list(WORK)), multiple=True)
@click.option("--problem", "problems", type=click.Choice(PAPER_PROBLEMS[:-1]), multiple=True)
@click.option("--no-training", is_flag=True)
def main(sizes, problems, no_training):
    print(usable_cards("cuda:0")[0].name)
    peer = RL4CO()
    for problem in problems or ("tsp", "cvrp"):
        for n in sizes or WORK:
            with TemporaryDirectory() as folder:
                decoding(peer, InstanceSet(problem, n, SEED), Path(folder))
    for n in () if no_training else (20, 100):
        request = {"problem": "tsp", "n": n, "batch": training.BATCH, "steps": 10, "threads": 1}
        theirs = 1 / peer.ask("train", **request, device="cuda")["seconds"]
        ours, on_cpu = training.ours(n, 10, 1, cards=[0]), training.ours(n, 3, usable_cores())
        rates = f"{ours:,.0f} a second; CPU {on_cpu:,.0f}; rl4co {theirs:,.0f}"
        hold(f"training on tsp{n}: {rates}", ours / theirs, ">=", 2)
    conclude()


def decoding(peer, instances, folder):
    count, most_samples = WORK[instances.n]
    _, files = handed_over(instances, count, folder)
    for samples in 1, most_samples:
        solver = "am-greedy" if samples == 1 else f"am-sampling:samples={samples}"
        ours, on_cpu = (
            measured(instances, solver, count, workers=None, device=device)
            for device in ("cuda:0", "cpu")
        )
        batches = [count // 4, count] if samples == 1 else [4, 16, 64, 256]
        request = {"samples": samples, "batches": batches, "threads": 1, "device": "cuda"}
        theirs = peer.ask("decode", problem=instances.problem, n=instances.n, **files, **request)
        seconds, cpu_seconds = (frame["wall_seconds"].sum() for frame in (ours, on_cpu))
        print(
            f"{count:,} of {instances.problem}{instances.n}, {solver}: {seconds:.3g} s; "
            f"{usable_cores()} cores {cpu_seconds:.3g} s; rl4co {count * theirs['seconds']:.3g} s "
            f"in batches of {theirs['batch']}"
        )
        same = abs(ours["objective"] - on_cpu["objective"]) < 1e-4
        show("    % with the objective that the CPU gives", 100 * same.mean())
        hold("    times as fast as rl4co", count * theirs["seconds"] / seconds, ">=", 2)
        if (instances.problem, instances.n) == ("cvrp", 100):
            hold("    seconds", seconds, "<", CVRP100_SECONDS[samples])


if __name__ == "__main__":
    main()
