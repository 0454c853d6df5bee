"""The regression gate's list: which solver must reach which gap on which instances."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import isnan, nan
from pathlib import Path

import numpy as np

from routebench.common.defaults import TEST_SEED
from routebench.common.errors import InputError
from routebench.common.files import write_text
from routebench.formats.loaded import reading
from routebench.problems import PROBLEMS
from routebench.reporting.plain import printable
from routebench.reporting.references import Kind, References
from routebench.store import Results

_REQUIRED = "problem", "n", "solver"
_DEFAULTS = {"seed": TEST_SEED, "limit": 100, "reference": nan, "gap": nan, "tolerance": 0.01}
_WHOLE = "n", "seed", "limit"


@dataclass(frozen=True)
class Line:
    """`reference` is a mean objective. It stays as it is, so that gaps move only with solvers.

    `gap` is in percent of it, and `tolerance` in points.
    """

    problem: str
    n: int
    seed: int
    limit: int
    solver: str
    reference: float = nan
    gap: float = nan
    tolerance: float = 0.01
    # The instances that `reference` and `gap` are of, since a line may be edited afterwards.
    measured_on: str = ""
    # In an experiment: the set's title, and a checksum of the instances.
    set: str = ""
    checksum: str = ""

    @property
    def instances(self) -> str:
        if self.set:
            return f"{self.limit} instances with the checksum {self.checksum}"
        return f"{self.problem} n={self.n} seed={self.seed} limit={self.limit}"

    def without_stale_figures(self) -> "Line":
        fresh = self.measured_on in ("", self.instances) or bool(self.set and not self.checksum)
        return self if fresh else replace(self, reference=nan, gap=nan, measured_on="")


@dataclass(frozen=True)
class Outcome:
    """`trouble` says why there is no objective. `reference` serves a line that has none yet.

    Without either reference, the objective becomes it.
    """

    line: Line
    objective: float = nan
    reference: float = nan
    trouble: str | None = None

    @property
    def updated(self) -> Line:
        known = (r for r in (self.line.reference, self.reference) if not isnan(r))
        reference = float(f"{next(known, self.objective):.12g}")
        gap = round(float(PROBLEMS[self.line.problem].gap(self.objective, reference)), 4) + 0.0
        return replace(self.line, reference=reference, gap=gap, measured_on=self.line.instances)

    @property
    def is_new(self) -> bool:
        """A gap to the solver's own objective could never move."""
        return isnan(self.line.gap) or (isnan(self.line.reference) and isnan(self.reference))

    @property
    def verdict(self) -> str:
        if self.trouble or self.is_new:
            return "FAILED" if self.trouble else "NEW"
        change = self.updated.gap - self.line.gap
        if abs(change) > self.line.tolerance:
            return "WORSE" if change > 0 else "better"
        return "within" if change else "same"

    @property
    def passed(self) -> bool:
        return self.verdict.islower()

    def text(self) -> str:
        line = self.line
        before = "not measured yet" if self.is_new else f"{line.gap:.4f}% ± {line.tolerance:g}"
        where = line.set or f"{line.problem} n={line.n}"
        what = self.trouble or f"{before}, now {self.updated.gap:.4f}%"
        return printable(f"{self.verdict:7}{where} {line.solver}: {what}") + "\n"


def outcome_of(line: Line, results: Results, references: References) -> Outcome:
    if missing := line.limit - int(results.good.sum()):
        example = next(iter(results["message"][~results.good]), "the solver was skipped")
        return Outcome(line, trouble=f"{missing:,} instances have no valid answer: {example}")
    # The best of this run's other lines would change with the list.
    is_fixed = (references.kinds[results["position"]] <= Kind.KNOWN).all()
    reference = references.values[np.sort(results["position"])].mean() if is_fixed else nan
    return Outcome(line, float(results["objective"].mean()), float(reference))


def read_lines(path: Path) -> list[Line]:
    import pandas as pd

    from routebench.formats.sheets import read_sheet, require_distinct

    names = dict.fromkeys([*_REQUIRED, *_DEFAULTS, "measured_on", "set"], ())
    with reading(path) as plain:
        sheet = read_sheet(plain, names, set(_REQUIRED).issubset, "problem, n and solver")
        require_distinct(sheet, names)
        if strangers := [name for name in sheet.cells.columns if name not in names]:
            raise InputError(f"'{strangers[0]}' is none of the columns {', '.join(names)}")
        numeric = [name for name in ("n", *_DEFAULTS) if name in sheet]
        frame = pd.DataFrame(sheet.numbers(numeric), sheet.cells.index, numeric)
        frame = frame.reindex(columns=["n", *_DEFAULTS]).fillna(_DEFAULTS)
        broken = (frame[list(_WHOLE)] % 1 != 0).any(axis=1) | (frame["tolerance"] < 0)
        sheet.refuse_rows(broken, "needs whole n, seed and limit, and a tolerance of 0 or more")
        texts = {"problem": sheet.cells["problem"].str.lower(), "solver": sheet.cells["solver"]}
        texts |= {name: sheet.cells[name] for name in ("measured_on", "set") if name in sheet}
        frame = frame.astype(dict.fromkeys(_WHOLE, int)).assign(**texts)
        return [Line(**values).without_stale_figures() for values in frame.to_dict("records")]  # type: ignore[arg-type]


def write_lines(path: Path, lines: Sequence[Line]) -> None:
    import pandas as pd

    frame = pd.DataFrame(map(asdict, lines)).drop(columns="checksum")
    if not frame["set"].any():
        frame = frame.drop(columns="set")
    write_text(path, frame.to_csv(index=False, lineterminator="\n", float_format="%.12g"))
