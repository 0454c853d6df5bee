"""Experiments: the sets, methods and tables of a paper in one file."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from routebench.api.inputs import datasets_of
from routebench.api.outcome import Run
from routebench.api.reading import require_output, write_report
from routebench.api.running import run_pairs, sharded
from routebench.common.errors import InputError
from routebench.common.files import require_writable, write_text
from routebench.common.wording import some
from routebench.datasets.dataset import Dataset
from routebench.datasets.files import Files
from routebench.experiments.archive import Recheck, recheck_archive, write_archive
from routebench.experiments.file import ExperimentFile, MethodEntry, read_experiment
from routebench.experiments.finding import Found, find_blocks, tables_of
from routebench.reporting import summary
from routebench.reporting.gate import Line, Outcome, outcome_of, read_lines, write_lines
from routebench.reporting.table import Table
from routebench.reporting.view import View
from routebench.solver.spec import Spec, parse_specs
from routebench.solver.syntax import solver_and_settings
from routebench.store import Store
from routebench.store.schema import SCHEMA

log = logging.getLogger(__name__)

_STARTER = "experiment.toml", "solver.py"
_USUAL_TOLERANCE = 0.01


class Experiment:
    """An experiment's file. Paths in it are from its own folder.

    Args:
        path: The TOML file.
        results: The store's folder, in place of the one that the file names.
    """

    def __init__(self, path: str | Path, results: str | Path | None = None) -> None:
        self._file, self.path = read_experiment(Path(path)), Path(path).absolute()
        self.results = (
            Path(results).absolute() if results else self.path.parent / self._file.results
        )

    def run(
        self, *, limit: int | None = None, shard: tuple[int, int] | None = None, **options: Any
    ) -> Run:
        """Solve what the store lacks. The options are as for `run`."""
        with chdir(self.path.parent):
            return self._run(self._limited(limit), self.results, shard, options)

    def table(self, *, limit: int | None = None, **style: Any) -> Table:
        """Its tables. The keywords of `Style` take the place of the file's."""
        file = self._limited(limit)
        return tables_of(self._found(file, self.results, summary.COLUMNS), file, style)

    def report(
        self, output: str | Path, *, figures: str | Path | None = None, limit: int | None = None
    ) -> None:
        """Write its tables and figures as HTML, and the `figures` to a folder as PDF and PNG."""
        from routebench.reporting import report

        self.require_output(Path(output))
        file = self._limited(limit)
        found = self._found(file, self.results, report.COLUMNS)
        gaps, tables = file.tables[0].style.instance_gaps, tables_of(found, file, {}).html()
        write_report(Path(output), [block for _, block in found], gaps, figures, tables)

    def archive(self, output: str | Path) -> None:
        """Write a zip file from which `recheck` checks every route and prints the tables."""
        self.require_output(target := Path(output).absolute())
        found = self._found(self._file, self.results, SCHEMA.names)
        with chdir(self.path.parent):
            write_archive(target, self.path.read_text(encoding="utf-8-sig"), self._file, found)

    def regress(self, *, update: bool = False, workers: int | None = None) -> list[Outcome]:
        """Solve all anew on the CPU, and hold the gaps against those in NAME.gate.csv beside it."""
        timed = [m for m in self._file.methods if m.tolerance is None and _is_timed(m)]
        if timed:
            names = some(method.name or method.specs[0] for method in timed)
            log.warning(
                f"left out, since `time` cannot be repeated and they have no tolerance: {names}"
            )
        file = replace(self._file, methods=[m for m in self._file.methods if m not in timed])
        if not file.methods:
            raise InputError("no method is left for the gate; give them iterations, or a tolerance")
        gate = self.path.with_suffix(".gate.csv")
        expected = (
            {(line.set, line.solver): line for line in read_lines(gate)} if gate.exists() else {}
        )
        with TemporaryDirectory() as store, chdir(self.path.parent):
            self._run(file, Path(store), None, {"workers": workers, "device": "cpu"})
            outcomes = list(_outcomes(file, self._found(file, Path(store), ["message"]), expected))
        if update:
            write_lines(gate, [o.line if o.trouble else o.updated for o in outcomes])
        return outcomes

    def require_output(self, output: Path | None) -> None:
        """Refuse an `output` that would overwrite the experiment or what it has used."""
        require_writable(output, self.path, self.path.with_suffix(".gate.csv"))
        require_output(output, self.results)

    def _limited(self, limit: int | None) -> ExperimentFile:
        if limit is not None and limit < 1:
            raise InputError(f"the limit must be at least 1, not {limit}")
        sets = [
            replace(s, limit=min(s.limit or limit, limit)) if limit else s for s in self._file.sets
        ]
        return replace(self._file, sets=sets)

    def _found(self, file: ExperimentFile, store: Path, columns: Iterable[str]) -> Found:
        with chdir(self.path.parent):
            return find_blocks(file, View(Store(store).existing(), columns))

    def _run(
        self,
        file: ExperimentFile,
        store: Path,
        shard: tuple[int, int] | None,
        options: dict[str, Any],
    ) -> Run:
        options = options | {"timeout": options.get("timeout") or file.timeout}
        pairs = [
            (spec, part) for spec, dataset in _pairs(file) for part in sharded([dataset], shard)
        ]
        finished = run_pairs(pairs, Store(store), **options)
        given = (entry.instances for entry in file.sets)
        refused = [path for files in given if isinstance(files, Files) for path in files.refused]
        return replace(finished, refused=refused)


def init(folder: str | Path = ".") -> list[Path]:
    """Write a small experiment and a solver to edit into `folder`, and return the files."""
    paths = [Path(folder, name) for name in _STARTER]
    if existing := list(filter(Path.exists, paths)):
        raise InputError(f"{existing[0]} exists already; name another folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path in paths:
        write_text(path, (files("routebench.data") / "starter" / path.name).read_text())
    return paths


def recheck(archive: str | Path) -> Recheck:
    """Check every route in an `archive`, and make its tables again. Nothing is solved."""
    return recheck_archive(Path(archive))


def _pairs(file: ExperimentFile) -> list[tuple[Spec, Dataset]]:
    specs = {m: [spec for text in m.specs for spec in parse_specs(text)] for m in file.methods}
    seeded = {
        m: [again for spec in own for again in spec.repeated(m.seeds)] for m, own in specs.items()
    }
    if once := some(
        m.name or m.specs[0] for m in specs if len(seeded[m]) < m.seeds * len(specs[m])
    ):
        log.warning(
            f"`seeds` does not apply to {once}: without a seed that matters, each runs once"
        )
    pairs, unused = [], dict.fromkeys(file.methods)
    for entry in file.sets:
        datasets = cache(lambda limit, entry=entry: datasets_of(entry.instances, limit))
        for method in file.methods:
            limit = method.limit_on(entry)
            for dataset in datasets(limit) if limit != 0 else ():
                if able := [
                    s for s in seeded[method] if dataset.source.problem in s.solver.problems
                ]:
                    pairs += [(spec, dataset) for spec in able]
                    unused.pop(method, None)
    if unused:
        raise InputError(f"{next(iter(unused)).specs[0]} solves none of its sets")
    return pairs


def _is_timed(method: MethodEntry) -> bool:
    return any("time" in dict(solver_and_settings(text)[1]) for text in method.specs)


def _outcomes(
    file: ExperimentFile, found: Found, expected: dict[tuple[str, str], Line]
) -> Iterator[Outcome]:
    """A line for each seed and checkpoint. A method that is skipped fails."""
    for _, block in found:
        for row in block.rows:
            method = file.methods[row.order or 0]
            for label, results in row.seeds:
                source, count = block.source, len(results)
                line = Line(
                    source.problem, source.n or 0, source.seed or 0, count, label,
                    tolerance=_USUAL_TOLERANCE if method.tolerance is None else method.tolerance,
                    set=block.title, checksum=f"{int(results['digest'].sum()) % 16**6:06x}",
                )  # fmt: skip
                if old := expected.pop((block.title, label), None):
                    figures = {
                        key: getattr(old, key) for key in ("reference", "gap", "measured_on")
                    }
                    line = replace(line, **figures).without_stale_figures()
                yield outcome_of(line, results, block.references)
    ran = {(entry.title, row.order) for entry, block in found for row in block.rows}
    for order, method in enumerate(file.methods):
        for entry in (
            e for e in file.sets if (e.title, order) not in ran and method.limit_on(e) != 0
        ):
            problems = {d.source.problem for d in datasets_of(entry.instances, 1)}
            if problem := min(
                problems & set(parse_specs(method.specs[0])[0].solver.problems), default=""
            ):
                line = Line(problem, 0, 0, 0, method.specs[0], set=entry.title)
                yield Outcome(line, trouble="the solver was skipped")
