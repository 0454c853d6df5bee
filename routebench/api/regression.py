"""The regression gate."""

from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory

from routebench.common.defaults import GATE
from routebench.common.errors import InputError, Skip
from routebench.datasets.dataset import Dataset
from routebench.datasets.generated import InstanceSet
from routebench.reporting.gate import Line, Outcome, read_lines, write_lines
from routebench.reporting.references import find_reference
from routebench.running.plan import Job
from routebench.running.runner import open_pool, run_jobs
from routebench.solver.spec import Spec, parse_specs
from routebench.store import Store


def regress(
    path: str | Path = GATE, *, update: bool = False, workers: int | None = None
) -> list[Outcome]:
    """Solve every line of the list anew, on the CPU. `update` writes the gaps that were found."""
    lines = read_lines(Path(path))
    planned = [_planned(line) for line in lines]
    with TemporaryDirectory() as folder:
        store = Store(folder)
        run_jobs([job for job in planned if isinstance(job, Job)], store, open_pool(workers))
        outcomes = [
            _outcome(line, job, store) if isinstance(job, Job) else Outcome(line, trouble=job)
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
        return Job.whole(spec.bind(dataset.instances), dataset)
    except Skip as skip:
        return str(skip)


def _repeatable(text: str) -> Spec:
    spec, *others = parse_specs(text)
    if others:
        raise InputError(f"{text} lists values, but a line of the gate is for one solver")
    if spec.solver.parameters().get("time"):
        raise InputError(f"{text} depends on the machine's speed; give it iterations, not time")
    return spec


def _outcome(line: Line, job: Job, store: Store) -> Outcome:
    results = store.get(job.header)
    results = results.where(results["position"] < line.limit)
    if len(failed := results.where(~results.good)) or len(results) < line.limit:
        example = failed["message"][0] if len(failed) else "the solver was skipped"
        missing = line.limit - int(results.good.sum())
        return Outcome(line, trouble=f"{missing:,} instances have no valid answer: {example}")
    found = find_reference([results])
    reference = found.values.mean() if found.shipped or found.optimal else nan
    return Outcome(line, float(results["objective"].mean()), float(reference))
