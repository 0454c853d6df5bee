"""The command that trains a model."""

from pathlib import Path
from typing import Any

import click

from routebench.cli import options
from routebench.cli.output import deliver


@click.command()
@click.option("--problem", required=True, metavar="P")
@click.option("--n", type=int, required=True, help="Customers or boxes.")
@click.option("--smallest-n", type=int, help="Train on all sizes from this one to --n.")
@click.option("--skew", type=float, help="Above 0, draw small sizes more often.  [default: 0]")
@click.option("-o", "--output", type=Path, metavar="DIR", help="[default: results/models/<P><N>]")
@click.option("--model", metavar="attention|pointer")
@click.option("--layers", type=int, help="Of the encoder.  [default: 3]")
@click.option(
    "--hidden", type=int, help="The feed-forward width, a multiple of 64.  [default: 512]"
)
@click.option("--norm", metavar="batch|instance|layer")
@click.option("--distance", is_flag=True, default=None, help="Give attention a distance term.")
@click.option("--exact-loads", is_flag=True, default=None, help="Count whole loads exactly.")
@click.option("--shortcut", is_flag=True, default=None, help="Add the query to its glimpse.")
@click.option("--centred", is_flag=True, default=None, help="Show nodes as seen from the depot.")
@click.option("--algorithm", metavar="reinforce|imitation|r2")
@click.option("--baseline", metavar="rollout|exponential|critic|mean|shared|multistart")
@click.option("--samples", type=int, help="That share a baseline.  [default: n]")
@click.option("--moves", type=int, help="Learn from this many moves an instance.  [default: all]")
@click.option("--entropy", type=float, help="The entropy bonus's weight.  [default: 0]")
@click.option("--simulations", type=int, help="r2: for each move.  [default: 64]")
@click.option("--percentile", type=float, help="r2: of recent returns, to beat.  [default: 75]")
@click.option("--buffer", type=int, help="r2: how many returns are recent.  [default: 250]")
@click.option("--rank-free", is_flag=True, default=None, help="r2: learn returns, not their ranks.")
@click.option("--bin", type=int, help="r2: the side of what is cut into boxes.  [default: 10]")
@click.option("--smallest-bin", type=int, help="r2: train on this side as well as on --bin.")
@click.option("--epochs", type=int, help="[default: 100]")
@click.option("--steps", type=int, help="In an epoch.  [default: 2500]")
@click.option("--batch", type=int, help="[default: 512]")
@click.option("--optimiser", metavar="adam|muon")
@click.option("--rate", type=float, help="The learning rate.  [default: 0.0001]")
@click.option("--decay", type=float, help="The share of steps over which the rate falls to 0.")
@click.option("--precision", metavar="float32|bf16")
@click.option("--evaluation", type=int, help="Instances for the t-test.  [default: 10000]")
@click.option("--validation", type=int, help="Instances for the gap.  [default: 200]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option(
    "--init", metavar="PATH|paper|bundled", help="Start from these weights, and their shape."
)
@click.option("--time", type=float, metavar="SECONDS", help="Stop after this long.")
@options.workers
@options.device
def train(problem: str, n: int, output: Path | None, **chosen: Any) -> None:
    """Train a model. The same command again resumes.

    The defaults shown are those of Kool et al.; of listed choices, the first. Packing is learned
    by r2, which has 20 epochs of 20 steps of 32 games, a rate of 0.003 and a width of 64.
    """
    from routebench.api.training import train
    from routebench.common.values import is_weights_name

    output = output or Path("results", "models", f"{problem}{n}")
    train(problem, n, output, **{key: value for key, value in chosen.items() if value is not None})
    deliver(f"weights=./{output}\n" if is_weights_name(str(output)) else f"weights={output}\n")
