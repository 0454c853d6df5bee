"""Quality on the whole test sets, against published figures. It runs what the store lacks.

python benchmarks/full_sets.py [--results DIR] [--expected FOLDER]
"""

from pathlib import Path

import click
import pandas as pd
from measuring import conclude, hold

import routebench
from routebench import InstanceSet
from routebench.datasets.dataset import Source
from routebench.datasets.generated import PAPER_PROBLEMS, PAPER_SIZES
from routebench.problems import PROBLEMS
from routebench.reporting.published import counterpart

ROOT = Path(__file__).parents[1]
# What the paper's code gives on the first three instances of CVRP100.
LKH_VALUES = 14.6052, 14.0432, 14.5790


@click.command(help=__doc__)
@click.option("--results", type=Path, default=ROOT / "results/runs/table")
@click.option("--expected", type=Path, default=ROOT.parent / "shared/expected")
def main(results, expected):
    def solved(problem, n, solver, limit=10_000):
        frame = routebench.run(
            InstanceSet(problem, n), solver, limit=limit, results=results
        ).frame()
        assert len(frame) == limit and frame["objective"].notna().all()
        return frame

    def against_the_paper(problem, n, solver, target):
        frame = solved(problem, n, solver)
        theirs = counterpart(Source(problem, "", n, 1234), frame["solver"][0]).objective
        excess = 100 * (frame["objective"].mean() / theirs - 1)
        what = f"{problem}{n} {solver}, {frame['objective'].mean():.4f}: % worse than {theirs}"
        hold(what, -excess if PROBLEMS[problem].maximise else excess, "<=", target)

    for problem, n, theirs in pd.read_csv(expected / "am_greedy_means.csv").to_numpy():
        off = 100 * abs(solved(problem, n, "am-greedy")["objective"].mean() / theirs - 1)
        hold(f"{problem}{n} am-greedy: % from the authors' code", off, "<=", 0.02)
    for problem in PAPER_PROBLEMS[:-1]:
        against_the_paper(problem, 100, "am-sampling", 0.3)
    for n in PAPER_SIZES:
        against_the_paper("op", n, "ga", 0)
        against_the_paper("pctsp", n, "ils", 0)
    against_the_paper("spctsp", 100, "reopt", 0)
    strong = pd.read_csv(expected / "strong_solvers.csv")
    for n, theirs in strong.query("solver == 'concorde'").groupby("n")["objective"]:
        for solver in ("concorde", "gurobi"):
            off = abs(solved("tsp", n, solver, len(theirs))["objective"] - theirs.to_numpy()).max()
            hold(f"tsp{n} {solver}: largest difference from the known optima", off, "<=", 1e-5)
    ours = solved("cvrp", 100, "lkh:iterations=10000", 3)["objective"]
    for found, theirs in zip(ours, LKH_VALUES, strict=True):
        hold(f"cvrp100 lkh, {found:.4f}: difference from {theirs}", abs(found - theirs), "<=", 5e-5)
    conclude()


if __name__ == "__main__":
    main()
