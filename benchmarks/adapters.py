"""What the adapters and the runner add to a direct call of each outside solver.

python benchmarks/adapters.py

Both sides do the same work: the solver's own calls are recorded in one pass and timed alone, and
`routebench run` then solves the same instances under the same budget.
"""

import time
from unittest.mock import patch

import gurobipy
import pyvrp
from measuring import conclude, hold, measured, show
from ortools.constraint_solver import pywrapcp

from routebench import InstanceSet
from routebench.baselines.external import concorde, lkh
from routebench.baselines.external.hgs import import_hygese
from routebench.solver.spec import parse_specs

# The solver's own entry point, and a long and a short solve: problem, n, SPEC and instances.
CASES = [
    (concorde, "run_program", ("tsp", 280, "concorde", 3), ("tsp", 20, "concorde", 100)),
    (lkh, "run_lkh", ("cvrp", 100, "lkh:time=1.5", 3), ("tsp", 20, "lkh", 100)),
    (gurobipy.Model, "optimize", ("cvrp", 40, "gurobi:time=1.5", 3), ("tsp", 20, "gurobi", 100)),
    (
        pywrapcp.RoutingModel,
        "SolveWithParameters",
        ("cvrp", 100, "ortools:time=1.5", 3),
        ("tsp", 20, "ortools", 100),
    ),
    (
        import_hygese().Solver,
        "solve_cvrp",
        ("cvrp", 100, "hgs:time=1.5", 3),
        ("cvrp", 20, "hgs:time=0.02", 50),
    ),
    (pyvrp, "solve", ("cvrp", 100, "pyvrp:time=1.5", 3), ("cvrp", 20, "pyvrp:time=0.02", 50)),
]


def seconds_each(owner, name, problem, n, text, count):
    """Inside the solver, and on the wall clock of a run."""
    instances, inside, call = InstanceSet(problem, n, 9001), [], getattr(owner, name)
    batch = instances.first(count)
    spec = parse_specs(text)[0].bind(batch)
    spec.warm_up(batch)

    def timed(*arguments, **keywords):
        started, answer = time.perf_counter(), call(*arguments, **keywords)
        inside.append(time.perf_counter() - started)
        return answer

    with patch.object(owner, name, timed):
        for row in range(count):
            spec.solve(batch[[row]])
    return sum(inside) / count, measured(instances, text, count)["wall_seconds"].mean()


def main():
    for owner, name, long, short in CASES:
        direct, run = seconds_each(owner, name, *long)
        hold(f"{long[2]}: % added to a solve of {direct:.2f} s", 100 * (run / direct - 1), "<", 5)
        direct, run = seconds_each(owner, name, *short)
        show(f"{short[2]}: ms added to a solve of {1e3 * direct:.1f} ms", 1e3 * (run - direct))
    for problem, text, count in (("tsp", "concorde", 60), ("cvrp", "ortools", 80)):
        runs = (measured(InstanceSet(problem, 100, 9001), text, count, w) for w in (1, 2))
        one, two = (frame["wall_seconds"].sum() for frame in runs)
        hold(f"{text}: throughput of two workers over one", one / two, ">=", 1.8)
    conclude()


if __name__ == "__main__":
    main()
