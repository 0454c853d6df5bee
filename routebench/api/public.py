"""The Python API: everything that `import routebench` offers."""

from routebench.api.arrays import Evaluation, Labelled, evaluate, label, load, load_each
from routebench.api.compiling import precompile
from routebench.api.experiment import Experiment, init, recheck
from routebench.api.forgetting import forget
from routebench.api.importing import import_routes
from routebench.api.inputs import generate
from routebench.api.inventory import install, sets, solvers
from routebench.api.outcome import Run
from routebench.api.reading import compare, export, report, table
from routebench.api.references import check_references, merge_references
from routebench.api.regression import regress
from routebench.api.running import run
from routebench.api.solving import Solution, check, solve
from routebench.api.training import train
from routebench.common.errors import InputError, NoSolution, Skip
from routebench.datasets.files import Files
from routebench.datasets.generated import InstanceSet
from routebench.datasets.named import NamedSet
from routebench.problems import (
    CVRP,
    OP,
    PCTSP,
    SDVRP,
    SPCTSP,
    TSP,
    VRP,
    Instances,
    Pack2D,
    Pack3D,
    Placements,
    Routes,
    Trait,
)
from routebench.reporting.selection import Selection
from routebench.reporting.style import Style
from routebench.reporting.table import Table
from routebench.solver.function import Instance
from routebench.solver.interface import Answer, Group, Solver

__all__ = [
    "CVRP",
    "OP",
    "PCTSP",
    "SDVRP",
    "SPCTSP",
    "TSP",
    "VRP",
    "Answer",
    "Evaluation",
    "Experiment",
    "Files",
    "Group",
    "InputError",
    "Instance",
    "InstanceSet",
    "Instances",
    "Labelled",
    "NamedSet",
    "NoSolution",
    "Pack2D",
    "Pack3D",
    "Placements",
    "Routes",
    "Run",
    "Selection",
    "Skip",
    "Solution",
    "Solver",
    "Style",
    "Table",
    "Trait",
    "check",
    "check_references",
    "compare",
    "evaluate",
    "export",
    "forget",
    "generate",
    "import_routes",
    "init",
    "install",
    "label",
    "load",
    "load_each",
    "merge_references",
    "precompile",
    "recheck",
    "regress",
    "report",
    "run",
    "sets",
    "solve",
    "solvers",
    "table",
    "train",
]
