"""The bundled attention models beside the paper's, on the test sets.

python benchmarks/bundled.py [STORE]
"""

import sys
from tempfile import TemporaryDirectory

from measuring import conclude, hold

import routebench
from routebench import InstanceSet
from routebench.datasets.generated import PAPER_PROBLEMS, PAPER_SIZES
from routebench.problems import PROBLEMS

# Fewer than the default of 8, to save time. The others can only add solutions to choose from.
SYMMETRIES = {"tsp": 2, "cvrp": 2, "sdvrp": 1, "op": 4, "pctsp": 3}
# The set, our solver and the paper's row.
MATCHES = [
    *(
        (InstanceSet(problem, n), "am-greedy:weights=bundled", "am-greedy")
        for problem in PAPER_PROBLEMS
        for n in PAPER_SIZES
    ),
    *(
        (InstanceSet(problem, 100), f"am-multistart:weights=bundled,symmetries={k}", "am-sampling")
        for problem, k in SYMMETRIES.items()
    ),
]


def main(store):
    for chosen, *solvers in MATCHES:
        ours, theirs = (
            routebench.run(chosen, spec, limit=10_000, results=store).table().cells[0].figures
            for spec in solvers
        )
        gaps = f"{ours.gap_percent:.2f}% against {theirs.gap_percent:.2f}%"
        relation = ">" if PROBLEMS[chosen.problem].maximise else "<"
        what = f"{chosen.problem}{chosen.n} {solvers[0]}: gap {gaps}"
        hold(what, ours.objective, relation, theirs.objective)
    conclude()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)
