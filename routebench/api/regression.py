"""The regression gate."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from routebench.common.defaults import GATE
from routebench.common.errors import InputError, Skip
from routebench.datasets.dataset import Dataset
from routebench.datasets.generated import InstanceSet
from routebench.reporting.gate import Line, Outcome, outcome_of, read_lines, write_lines
from routebench.reporting.sets import StoredSet
from routebench.reporting.view import View
from routebench.running.job import Job
from routebench.running.runner import open_pool, run_jobs
from routebench.solver.spec import Spec, parse_specs
from routebench.store import Store
from routebench.store.revisions import Method


def regress(
    path: str | Path = GATE, *, update: bool = False, workers: int | None = None
) -> list[Outcome]:
    """Solve every line of a list anew, on the CPU, and hold its gap against the list's.

    Args:
        path: The list, a CSV file.
        update: Write the gaps that were found into the list.
        workers: The cores to use. By default, all.
    """
    lines = read_lines(Path(path))
    if any(line.set for line in lines):
        raise InputError(f"{path} holds an experiment's gaps; give the experiment's own file")
    planned = [_planned(line) for line in lines]
    with TemporaryDirectory() as folder, closing(open_pool(workers)) as pool:
        store = Store(folder)
        keys, _ = run_jobs([job for job in planned if isinstance(job, Job)], store, pool)
        view = View(store, ["message"])
        outcomes = [
            _outcome(line, job, view, keys) if isinstance(job, Job) else Outcome(line, trouble=job)
            for line, job in zip(lines, planned, strict=True)
        ]
    if update:
        write_lines(Path(path), [o.line if o.trouble else o.updated for o in outcomes])
    return outcomes


def _planned(line: Line) -> Job | str:
    """The job, or why its solver cannot run."""
    dataset = Dataset.generated(InstanceSet(line.problem, line.n, line.seed), line.limit)
    spec = _repeatable(line.solver)
    try:
        return Job.whole(spec, dataset)
    except Skip as skip:
        return str(skip)


def _repeatable(text: str) -> Spec:
    spec, *others = parse_specs(text)
    if others:
        raise InputError(f"{text} lists values, but a line of the gate is for one solver")
    if spec.solver.parameters().get("time"):
        raise InputError(f"{text} depends on the machine's speed; give it iterations, not time")
    return spec


def _outcome(line: Line, job: Job, view: View, keys: set[str]) -> Outcome:
    block = view.block(StoredSet.generated(job.dataset.source), keys)
    rows = [row for row in block.rows if row.method == Method.of(job.header)] if block else []
    found = [r for row in rows for _, r in row.seeds if r.header.solver == job.header.solver]
    if not block or not found:
        return Outcome(
            line, trouble=f"{line.limit:,} instances have no valid answer: the solver was skipped"
        )
    return outcome_of(line, found[0].where(found[0]["position"] < line.limit), block.references)
