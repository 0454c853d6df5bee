"""Which sets and solvers there are, whether each solver works here, and installing them."""

import logging
from contextlib import closing
from dataclasses import MISSING, dataclass, fields
from pathlib import Path

import numpy as np

from routebench.common.errors import InputError, Skip
from routebench.common.values import written
from routebench.datasets import catalogue
from routebench.datasets.dataset import Dataset
from routebench.datasets.generated import tiny_instances
from routebench.neural import published
from routebench.references.named import set_references
from routebench.running.job import Job
from routebench.running.schedule import execute
from routebench.running.supervision import LocalPool
from routebench.solver.registry import find_solver, solver_names
from routebench.solver.spec import Spec

log = logging.getLogger(__name__)

_TRIAL_SECONDS = 60.0

_DISTANCES = {
    "tsplib": "whole, as each file's header says",
    "exact": "not rounded",
    "dimacs": "cut to one decimal",
}


@dataclass(frozen=True)
class SolverInfo:
    """`trouble` is None if the solver has just solved a tiny instance, or else says what to do."""

    name: str
    problems: tuple[str, ...] = ()
    parameters: str = ""
    licence: str = ""
    version: str = ""
    trouble: str | None = None


@dataclass(frozen=True)
class SetInfo:
    """`reference` says where the references come from. `published_mean` is NaN without any."""

    name: str
    problem: str
    instances: int
    smallest: int
    largest: int
    distances: str
    reference: str
    reference_mean: float
    published_mean: float
    source: str
    citation: str
    note: str


def sets(*names: str) -> list[SetInfo]:
    """Describe the named sets with these `names`, or all. Nothing is downloaded."""
    return [_describe(catalogue.find_definition(name)) for name in names or catalogue.definitions()]


def solvers(*names: str) -> list[SolverInfo]:
    """Try the solvers with these `names`, or all, on a tiny instance."""
    for name in names:
        find_solver(name)
    with closing(LocalPool(1)) as pool:
        return [_try(name, pool) for name in names or solver_names()]


def install(name: str) -> Path:
    """Install `name`: `am-weights`, or a solver that pip lacks. Return where it went."""
    if name != "am-weights":
        return find_solver(name).install()
    log.info("The weights are by Kool, van Hoof and Welling, under the MIT licence.")
    folders = sorted({file.partition("/")[0] for file in published.checksums()})
    return [published.download(folder) for folder in folders][-1].parents[1]


def _describe(definition: catalogue.Definition) -> SetInfo:
    members = catalogue.members(definition.name)
    values, optimal = set_references(definition.name)
    published = np.array([member.published for member in members])
    reference = definition.published
    if not np.array_equal(values, published, equal_nan=True):
        reference = "our own, proven optimal" if optimal.all() else "our own"
    recipe = ", ".join(f"{key} {value}" for key, value in (definition.recipe or {}).items())
    cited = catalogue.citations()[definition.citation]
    authors = ", ".join(name.partition(",")[0] for name in cited["author"].split(" and "))
    return SetInfo(
        definition.name,
        definition.problem,
        len(members),
        members[0].n,
        members[-1].n,
        _DISTANCES[definition.distances],
        reference or "none",
        float(values.mean()),
        float(published.mean()),
        f"the recipe of Kool et al. with {recipe}"
        if recipe
        else f"github.com/{definition.repository} at {definition.commit[:7]}",
        f"{authors} {cited['year']}, {cited['title']}",
        definition.note,
    )


def _try(name: str, pool: LocalPool) -> SolverInfo:
    try:
        kind = find_solver(name)
    except InputError as error:
        return SolverInfo(name, trouble=str(error))
    defaults = {f.name: f.default for f in fields(kind) if f.init}
    parameters = (
        key if value in (None, MISSING) else f"{key}={written(value)}"
        for key, value in defaults.items()
    )
    about = name, kind.problems, ", ".join(parameters), kind.licence
    instance = tiny_instances(kind.problems[0])
    try:
        spec = Spec(name, kind().on_small_budget())
        job = Job.whole(spec, Dataset.single(instance, "a tiny instance"))
    except (Skip, InputError, TypeError) as error:
        return SolverInfo(*about, trouble=str(error))
    messages = [results["message"][0] for _, results in execute([job], pool, _TRIAL_SECONDS)]
    trouble = next((m if isinstance(m, str) else None for m in messages), "it did not start")
    return SolverInfo(*about, job.header.version, trouble)
