"""Table 1 of Kool et al. (2019), which of our rows stands for which, and later papers' gaps."""

import csv
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from routebench.datasets.dataset import Source
from routebench.references.store import set_name

# Patterns of our labels. Time limits and budgets that the paper states must be the paper's.
_COUNTERPARTS = {
    r"concorde": "Concorde",
    r"lkh:iterations=10000": "LKH3",
    r"gurobi": "Gurobi",
    r"gurobi:time=(\d+)": r"Gurobi (\1s)",
    r"compass": "Compass",
    r"nearest-insertion": "Nearest Insertion",
    r"random-insertion": "Random Insertion",
    r"farthest-insertion": "Farthest Insertion",
    r"nearest-neighbor": "Nearest Neighbor",
    r"am-greedy:weights=paper": "AM (greedy)",
    r"am-sampling:weights=paper,samples=1280": "AM (sampling)",
    r"ortools": "OR Tools",
    r"ortools:time=(\d+)": r"OR Tools (\1s)",
    r"christofides:polish=2opt": "Chr.f. + 2OPT",
    r"savings:samples=(?!1$)\d+": "Random CW",
    r"sweep:samples=(?!1$)\d+": "Random Sweep",
    r"tsiligirides:samples=1": "Tsili (greedy)",
    r"tsiligirides:samples=1280": "Tsili (sampling)",
    r"ga:iterations=10": "GA (Python)",
    r"ils:iterations=\d+": "ILS (C++)",
    r"reopt:execute=(all|first),iterations=\d+": r"REOPT (\1)",
    r"reopt:iterations=\d+": "REOPT (half)",
}
# The paper took these from other papers, which used other instances.
_OTHERS_METHODS = re.compile(r"Vinyals|Bello|Dai|Nowak|EAN|RL ")
_OTHERS_RUNS = {"OR Tools", "Chr.f. + 2OPT", "Random CW", "Random Sweep"}


class Published(NamedTuple):
    method: str
    objective: float

    @property
    def quoted(self) -> bool:
        return self.method in _OTHERS_RUNS or bool(_OTHERS_METHODS.match(self.method))


def counterpart(source: Source, spec: str) -> Published | None:
    matches = ((re.fullmatch(ours, spec), theirs) for ours, theirs in _COUNTERPARTS.items())
    method = next((found.expand(theirs) for found, theirs in matches if found), None)
    return next((row for row in _rows(source) if row.method == method), None)


def only_quoted(source: Source) -> list[Published]:
    """The methods that neither the paper nor routebench runs."""
    return [row for row in _rows(source) if _OTHERS_METHODS.match(row.method)]


def later_gaps(source: Source) -> dict[str, float]:
    """In percent, by method. They are from the tables of LEHD's and BQ's papers."""
    text = files("routebench.data").joinpath("published_gaps.csv").read_text(encoding="utf-8")
    rows = (row for row in csv.DictReader(text.splitlines()) if row["set"] == set_name(source))
    return {row["method"]: float(row["gap_percent"]) for row in rows}


@cache
def _rows(source: Source) -> list[Published]:
    lines = files("routebench.data").joinpath("paper_table.csv").read_text().splitlines()
    return [
        Published(row["method"], float(row["objective"]))
        for row in csv.DictReader(lines)
        if row["problem"].lower() + row["n"] == set_name(source)
    ]
