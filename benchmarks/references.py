"""How good the shipped references are.

python benchmarks/references.py [--limit 1000] [--workers 1] [--published CSV]

The CSV is that of results/build_variant_references.py.
"""

import click
import pandas as pd
from measuring import conclude, hold, measured

import routebench
from routebench import InstanceSet, NamedSet
from routebench.datasets.generated import PAPER_PROBLEMS, PAPER_SIZES
from routebench.reporting.summary import SAME_PERCENT

OPTIMA = {"fu-tsp200": 10.7191, "fu-tsp1000": 23.1182}
# In percent of LKH-3's mean, as copies of LEHD's table report it.
HGS_BELOW_LKH = {"lehd-cvrp200": 1.126, "lehd-cvrp500": 1.794}


@click.command(help=__doc__)
@click.option("--limit", default=1000)
@click.option("--workers", default=1)
@click.option("--published", type=click.Path(exists=True))
def main(limit, workers, published):
    means = (
        pd.read_csv(published).groupby(["variant", "n"])["objective"].mean() if published else {}
    )
    for (variant, n), theirs in means.items():
        given = NamedSet(f"routefinder-cvrp{n}") if variant == "cvrp" else InstanceSet(variant, n)
        above = 100 * (routebench.load(given, limit=1000).objective.mean() / theirs - 1)
        hold(f"{variant}{n}: % above the published mean", above, "<=", 0.05)
    about = {each.name: each for each in routebench.sets()}
    for name, optimum in OPTIMA.items():
        above = 100 * (about[name].reference_mean / optimum - 1)
        hold(f"{name}: % above the published optimum", above, "<=", 0.01)
    for name, below in HGS_BELOW_LKH.items():
        hgs = about[name].published_mean * (1 - below / 100)
        hold(f"{name}: % above HGS", 100 * (about[name].reference_mean / hgs - 1), "<=", 0.1)
    for problem in PAPER_PROBLEMS[1:-1]:  # TSP's are proven, and SPCTSP's are a policy's.
        for n in PAPER_SIZES:
            frame = measured(InstanceSet(problem, n), "ruin-recreate:time=0.01", limit, workers)
            beaten = 100 * (frame["gap_percent"] < -SAME_PERCENT).mean()
            hold(f"{problem}{n}: % of the references that 10 ms beat", beaten, "<=", 0.5)
    conclude()


if __name__ == "__main__":
    main()
