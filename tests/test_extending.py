"""What the architecture promises to those who add a problem or a constraint."""

import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import accumulate
from math import dist
from pathlib import Path

import pandas as pd
import pytest

from routebench import TSP, InstanceSet
from support import ROOT, command

LATENCY = '''
from dataclasses import dataclass, field

from routebench.problems.base import Instances
from routebench.problems.batch import PER_NODE
from routebench.problems.checking import Audit


@dataclass(frozen=True, kw_only=True, eq=False)
class Latency(Instances):
    """The weighted sum of the arrival times."""

    name, has_depot = "latency", False
    urgency: object = field(metadata=PER_NODE)

    @classmethod
    def generate(cls, draw):
        return cls(coords=draw.customers(), urgency=draw.per_customer())

    def check(self, routes):
        audit = Audit(self, routes)
        audit.visited_once(everyone=True)
        arrivals = self.distance(audit.visits[:, : self.n - 1], audit.visits[:, 1 : self.n])
        urgency = audit.at_visits(self.urgency)[:, 1 : self.n]
        return audit.verdict((arrivals.cumsum(axis=1) * urgency).sum(axis=1))
'''
SOLVER = """
import json
def in_order(instance):
    print(json.dumps([instance.coords.tolist(), instance.urgency.tolist()]), file=open("seen", "w"))
    return list(range(instance.n))
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of routebench, which new processes import."""
    copy, junk = tmp_path / "site/routebench", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "routebench", copy, ignore=junk)
    for name in ("baselines", "data"):
        (copy / name).symlink_to(ROOT / name)
    monkeypatch.setenv("PYTHONPATH", str(copy.parent), prepend=os.pathsep)
    return copy


def run(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True)


def test_a_new_problem_is_one_file(package, write):
    (package / "problems/latency.py").write_text(LATENCY)
    chosen = "run", "--problem", "latency", "--n", 6, "--limit", 1
    solved = run(*chosen, "--solver", f"{write('mine.py', SOLVER)}:in_order")
    assert solved.returncode == 0, solved.stderr
    points, urgency = json.loads(Path("seen").read_text())
    arrivals = accumulate(map(dist, points, points[1:]))
    due = sum(weight * arrival for weight, arrival in zip(urgency[1:], arrivals, strict=True))
    shown = pd.read_csv(io.StringIO(run("table", "--csv").stdout))
    assert shown["objective"].item() == pytest.approx(due)
    assert run("report", "-o", "report.html").returncode == 0
    unnamed = run(*chosen)
    assert (unnamed.returncode, "--solver" in unnamed.stderr) == (2, True)


def test_no_solver_claims_a_constraint_that_is_added_later(package):
    source = package / "problems/batch.py"
    source.write_text(source.read_text().replace("    BALANCE =", '    NEW = "new"\n    BALANCE ='))
    program = """
from routebench import Trait
from routebench.solver.function import as_solver_type
from routebench.solver.registry import find_solver, solver_names
solvers = [*map(find_solver, solver_names()), as_solver_type(lambda instance: None)]
print([solver for solver in solvers if Trait.NEW in solver.handles], len(solvers) > 20)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[] True\n"


def test_a_field_without_a_shape_is_refused():
    @dataclass(frozen=True, kw_only=True, eq=False)
    class Timed(TSP):
        deadline: object

    with pytest.raises(TypeError, match="deadline declares no shape"):
        Timed(coords=InstanceSet("tsp", 5).first(1).coords, deadline=[1.0])
