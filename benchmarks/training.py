"""Training throughput beside rl4co's: the paper's model, rollout baseline and batch, as by default.

python benchmarks/training.py [--n N]...
"""

import time
from statistics import median

import click
import torch
from measuring import conclude, hold
from peer import RL4CO

from routebench.kernels.processor import WIDE_REGISTERS
from routebench.neural.training.distributed import ProcessGroup
from routebench.neural.training.recipe import Recipe
from routebench.neural.training.routing import RoutingTrainer
from routebench.running.machine import usable_cores

BATCH = 512
# By n: the rounds in which both sides take turns, and the steps that are timed after a first one.
ROUNDS = {20: (7, 4), 100: (1, 1)}


def ours(n, steps, threads, cards=(), problem="tsp"):
    torch.set_num_threads(threads)
    # Only the first epoch goes without the rollout baseline, and here it has one step.
    trainer = RoutingTrainer(
        Recipe(problem=problem, n=n, batch=BATCH, steps=1), ProcessGroup(cards)
    )
    trainer.step(1)
    started = time.perf_counter()
    return sum(trainer.step(2 + step) for step in range(steps)) / (time.perf_counter() - started)


def theirs(peer, n, steps, threads):
    request = {"problem": "tsp", "n": n, "batch": BATCH, "steps": steps, "threads": threads}
    return 1 / peer.ask("train", **request)["seconds"]


@click.command(help=__doc__)
@click.option("--n", "sizes", type=click.Choice(list(ROUNDS)), multiple=True)
def main(sizes):
    peer = RL4CO()
    for n in sizes or ROUNDS:
        rounds, steps = ROUNDS[n]
        target = 2.5 if n == 20 and not WIDE_REGISTERS else 3
        for threads in sorted({1, usable_cores()}):
            pairs = [
                (ours(n, steps, threads), theirs(peer, n, steps, threads)) for _ in range(rounds)
            ]
            rate, peers = map(median, zip(*pairs, strict=True))
            ratios = sorted(a / b for a, b in pairs)
            name = (
                f"tsp{n}, {threads} threads: {rate:.0f} instances a second over rl4co's {peers:.0f}"
            )
            hold(f"{name} ({ratios[0]:.2f} to {ratios[-1]:.2f})", median(ratios), ">=", target)
    conclude()


if __name__ == "__main__":
    main()
