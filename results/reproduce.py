"""Our reproduction of the table: run what the store lacks, and write results/table.*.

python results/reproduce.py [STORE]
"""

import logging
import sys
from pathlib import Path

import routebench
from routebench import InstanceSet
from routebench.datasets.generated import PAPER_PROBLEMS
from routebench.problems import PACKING

HERE = Path(__file__).parent
ALL = 10_000
# Problems, SPEC, and the instances at n = 20, 50 and 100.
ROWS = [
    (PAPER_PROBLEMS, "am-greedy", (ALL, ALL, ALL)),
    (PAPER_PROBLEMS, "am-greedy:weights=bundled", (ALL, ALL, ALL)),
    (["sdvrp"], "am-multistart:weights=bundled,symmetries=1", (0, 0, ALL)),
    (["tsp", "cvrp"], "am-multistart:weights=bundled,symmetries=2", (0, 0, ALL)),
    (["pctsp"], "am-multistart:weights=bundled,symmetries=3", (0, 0, ALL)),
    (["op"], "am-multistart:weights=bundled,symmetries=4", (0, 0, ALL)),
    (["tsp"], "r2", (200, 0, 0)),
    (["tsp"], "mcts", (200, 0, 0)),
    (PAPER_PROBLEMS[:-1], "am-sampling", (1000, 1000, ALL)),
    (["op"], "ga", (ALL, ALL, ALL)),
    (["pctsp"], "ils", (ALL, ALL, ALL)),
    (["spctsp"], "reopt", (1000, 1000, ALL)),
    (["cvrp"], "lkh:iterations=10000", (4, 4, 4)),
    (["tsp"], "nearest-neighbor", (ALL, ALL, ALL)),
    (["tsp"], "nearest-insertion", (ALL, ALL, ALL)),
    (["tsp"], "random-insertion", (ALL, ALL, ALL)),
    (["tsp"], "farthest-insertion", (ALL, ALL, ALL)),
    (["op"], "tsiligirides", (ALL, ALL, ALL)),
    (["op"], "tsiligirides:samples=1280", (1000, 1000, 1000)),
    (["cvrp"], "savings", (ALL, ALL, ALL)),
    (["cvrp"], "savings:samples=100", (1000, 1000, 1000)),
    (["cvrp"], "sweep:samples=10", (ALL, ALL, ALL)),
    (["tsp"], "christofides:polish=2opt", (1000, 1000, 1000)),
    (["tsp"], "concorde", (200, 200, 200)),
    (["tsp"], "gurobi", (200, 200, 200)),
    (["tsp"], "lkh", (100, 100, 100)),
    (["tsp", "cvrp"], "ortools", (100, 100, 100)),
    (["cvrp"], "hgs:time=0.25", (20, 20, 100)),
    (["op", "pctsp"], "gurobi", (100, 0, 0)),
    (["op", "pctsp"], "gurobi:time=1", (0, 20, 0)),
    (["op", "pctsp"], "gurobi:time=10/30", (0, 4, 0)),
    (["cvrp"], "gurobi:time=10", (4, 0, 0)),
    (["op", "pctsp"], "ortools:time=10", (4, 4, 4)),
    (["op"], "compass", (100, 100, 100)),
    (["spctsp"], "reopt:execute=all", (1000, 1000, 1000)),
    (["spctsp"], "reopt:execute=first", (100, 100, 100)),
    (PAPER_PROBLEMS[:-1], "ruin-recreate:iterations=20000", (100, 100, 100)),
]
PACKERS = "lego", "skyline", "r2:simulations=0/10", "mcts:simulations=10"


def reproduce(store, rows=ROWS):
    for problems, solver, limits in rows:
        for n, limit in zip((20, 50, 100), limits, strict=True):
            if limit:
                sets = [InstanceSet(problem, n) for problem in problems]
                routebench.run(sets, solver, limit=limit, results=store)
    boxes = [
        InstanceSet(name, n, bin=side)
        for name, problem in PACKING.items()
        for side in (10, 100)
        for n in problem.usual_sizes
    ]
    routebench.run(boxes, PACKERS, limit=200, results=store)
    twenties = [chosen for chosen in boxes if chosen.n == 20]
    routebench.run(twenties, "gurobi:time=0.2", limit=200, results=store)
    routebench.run(twenties, "gurobi:time=3", limit=10, results=store)
    table = routebench.table(store, paper=True)
    for ending, form in (("md", table.markdown), ("tex", table.latex), ("csv", table.csv)):
        (HERE / f"table.{ending}").write_text(form())


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    reproduce(sys.argv[1] if sys.argv[1:] else HERE / "runs/table")
