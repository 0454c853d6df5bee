"""POMO, LEHD or BQ beside its authors' code, on one core in float32, with the same checkpoint.

python benchmarks/learned.py MODEL CHECKOUT CHECKPOINT [--n N]...

CHECKOUT is the authors' repository, with what it imports installed. POMO runs on one symmetry.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from measuring import conclude, hold, measured

from routebench import InstanceSet
from routebench.neural.weights import load_weights

# Nothing was tuned on this seed.
SEED = 9001
RATIOS = {"pomo": 8, "lehd": 2, "bq": 2, "bq-perceiver": 2}
SETTINGS = {"pomo": ",symmetries=1", "bq": ",nearest=100000"}


@click.command(help=__doc__)
@click.argument("model", type=click.Choice(list(RATIOS)))
@click.argument("checkout", type=click.Path(exists=True))
@click.argument("checkpoint", type=click.Path(exists=True, path_type=Path))
@click.option("--n", "sizes", type=int, multiple=True, default=[100])
def main(model, checkout, checkpoint, sizes):
    problem = load_weights(checkpoint).architecture.problem
    for n in sizes:
        batches = [1, 4, 16, 64] if model == "pomo" else [1, 4, 16] if n <= 200 else [1, 2]
        instances = InstanceSet(problem, n, SEED)
        with TemporaryDirectory() as folder:
            np.savez(file := Path(folder, "a.npz"), **instances.first(batches[-1]).arrays())
            side = Path(__file__).with_name("authors_side.py"), model, checkout, checkpoint, file
            printed = subprocess.check_output([sys.executable, *map(str, [*side, *batches])])
        theirs = json.loads(printed.splitlines()[-1])
        spec = f"{model}:weights='{checkpoint.absolute()}'{SETTINGS.get(model, '')}"
        ours = measured(instances, spec, batches[-1], device="cpu")
        seconds = ours["seconds"].mean()
        print(
            f"{model} on {problem}{n}: {seconds:.3g} s an instance; "
            f"its authors' code {theirs['seconds']:.3g} s in batches of {theirs['batch']}"
        )
        same = abs(ours["objective"] - theirs["objectives"]) < 1e-4
        hold("    % with their objective", 100 * same.mean(), ">=", 95)
        hold("    times as fast", theirs["seconds"] / seconds, ">=", RATIOS[model])
    conclude()


if __name__ == "__main__":
    main()
