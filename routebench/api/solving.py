"""One instance file at a time: solving it, and checking a solution."""

import json
import logging
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from routebench.common.errors import InputError, Skip
from routebench.common.files import require_writable, write_text
from routebench.common.status import LAST_GOOD, Status
from routebench.datasets.recognition import read_recognised
from routebench.formats.answers import as_text, described
from routebench.formats.judging import Finding, judge
from routebench.formats.known import TABLE_NAMES, objective_to_keep
from routebench.formats.loaded import (
    Loaded,
    NodeId,
    ReadOptions,
    in_labels,
    matrix_beside,
    numbered_from_zero,
)
from routebench.problems import SCALARS, Batch, Solutions

if TYPE_CHECKING:
    from routebench.solver.spec import Spec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Solution:
    """`routes` hold the file's own node ids, without the depot. `message` explains a failure."""

    status: str
    objective: float | None
    solver: str
    seconds: float
    message: str | None
    bound: float | None
    file: Loaded[Batch]
    found: Solutions
    # The instance's file, how it was read, and all the files that must not be written over.
    path: Path | None
    options: ReadOptions
    inputs: list[Path]

    @property
    def routes(self) -> list[list[NodeId]]:
        return list(self._described["routes"])

    @property
    def quantities(self) -> list[list[float]] | None:
        return self._described.get("quantities")

    @property
    def arrivals(self) -> list[list[float | str]] | None:
        """With time windows: when each stop is reached, in the form of the file's own times."""
        return self._described.get("arrivals")

    @property
    def starts(self) -> list[list[float | str]] | None:
        """Like `arrivals`: when each stop's service starts, after any wait for it to open."""
        return self._described.get("starts")

    @property
    def placements(self) -> list[dict[str, Any]] | None:
        """For packing: each box's id, corner and extents, in an order in which to load them."""
        return self._described.get("placements")

    def json(self) -> str:
        values: dict[str, Any] = {
            "status": self.status,
            "objective": self.objective,
            "routes": self.routes,
            "problem": self.file.instances.name,
            "distances": self.file.convention,
            "solver": self.solver,
            "seconds": self.seconds,
        }
        extras = self._described | {"bound": self.bound, "message": self.message}
        return json.dumps(
            values | {key: value for key, value in extras.items() if value is not None}
        )

    def save(self, path: str | Path) -> None:
        """Write it as `.json`, as `.csv`, or under any other name in the problem's usual format.

        A better solution that serves as the instance's known value is kept, with a warning.
        """
        path = Path(path)
        if self.objective is None:
            raise InputError(f"there is no solution to write to {path}")
        require_writable(path, *self.inputs)
        kept = objective_to_keep(self.path, self.file, self.options, path)
        if self.file.instances.gap(self.objective, kept) > 0:
            log.warning(f"{path} is kept: its {kept:.12g} is better, and is the known value")
        elif path.suffix.lower() == ".json":
            write_text(path, self.json())
        else:
            write_text(path, as_text(self.found, self.file, self.objective, path))

    def plot(self, path: str | Path) -> None:
        """Draw it as `.png`, `.pdf`, `.svg` or `.jpg`."""
        from routebench.reporting.plotting import save_drawing

        require_writable(Path(path), *self.inputs)
        title = f"{self.solver}: {self.objective or 0:.8g}"
        save_drawing(Path(path), self.file.instances, self._valid, title)

    @property
    def _valid(self) -> Solutions:
        instance = self.file.instances
        return instance.complete(instance.form.blank(1)) if self.objective is None else self.found

    @cached_property
    def _described(self) -> dict[str, Any]:
        return described(self._valid, self.file)


def solve(
    file: str | Path | Batch,
    solver: Any = None,
    *,
    timeout: float | None = None,
    device: str = "auto",
    outputs: Iterable[Path] = (),
    **options: Any,
) -> Solution:
    """Solve one instance under supervision, storing nothing.

    Args:
        file: The instance: its file, or arrays such as `TSP(coords=...)` for one instance.
        solver: A SPEC, function or `Solver`. By default ruin-recreate for up to 10 s, or skyline.
        timeout: The seconds after which the solver is stopped. The default solver fits its budget
            to them, and ruin-recreate then gives the best that it has, as it does on Ctrl-C.
        device: Where a model runs: `auto`, `cpu`, `cuda` or `cuda:N`.
        outputs: Files that the solution is meant for, so that a refusal comes before the work.
        options: What the file does not say: `problem`, `distances`, `matrix`, `durations`,
            `speed`, `capacity`, `max_length`, `vehicles`, `min_prize` and `max_offset`.
    """
    # Imported here, so that `check` does without them.
    from routebench.datasets.dataset import Dataset
    from routebench.running.gpus import usable_cards
    from routebench.running.job import Job
    from routebench.running.presets import default_solver
    from routebench.running.schedule import execute
    from routebench.running.supervision import LocalPool
    from routebench.solver.interface import require_positive
    from routebench.solver.spec import to_specs

    require_positive({"timeout": timeout})
    path, chosen, outputs = None, ReadOptions(**options), list(outputs)
    if isinstance(file, Batch):
        loaded = _in_memory(file, options)
    else:
        path = Path(file)
        for output in outputs:
            require_writable(output, path, matrix_beside(path))
        loaded, chosen = _read_one(path, chosen)
    spec, *others = to_specs(solver or default_solver(loaded.instances, timeout))
    if others:
        raise InputError("solve takes one solver, not a list of values; compare with `run --files`")
    inputs = _inputs(path, chosen, spec) if path else []
    for output in outputs:
        require_writable(output, *inputs)
        objective_to_keep(path, loaded, chosen, output)
    try:
        # For one instance, a GPU takes longer to start than the compiled decoder to finish.
        wants_gpu = spec.solver.uses_device and not spec.solver.is_fast_on_cpu()
        cards = usable_cards(device) if wants_gpu or device != "auto" else []
        dataset = Dataset.single(loaded.instances, path.stem if path else "the instance")
        job = Job.whole(spec, dataset, cards[:1] if spec.solver.uses_device else [])
    except Skip as skip:
        raise InputError(f"{spec.name} cannot solve {path or 'it'}: {skip}") from skip
    with closing(LocalPool(1, takes_best_so_far=True)) as pool:
        rows = [results.rows.to_pylist()[0] for _, results in execute([job], pool, timeout)]
    if not rows:
        raise InputError(f"{spec.name} did not run")
    row = rows[0]
    return Solution(
        status=str(Status(row["status"])),
        objective=row["objective"] if row["status"] <= LAST_GOOD else None,
        solver=job.spec.label(),
        seconds=row["seconds"],
        message=row["message"] and in_labels(row["message"], loaded.ids, is_clock=loaded.is_clock),
        bound=row["bound"] if np.isfinite(row["bound"]) else None,
        file=loaded,
        found=loaded.instances.form.single(row),
        path=path,
        options=chosen,
        inputs=inputs,
    )


def check(instance: str | Path, solution: str | Path, **options: Any) -> Finding:
    """Check a solution file, and any cost that it states.

    Args:
        instance: The instance's file.
        solution: The solution's file.
        options: How to read the instance, as for `solve`.
    """
    loaded, chosen = _read_one(Path(instance), ReadOptions(**options))
    return judge(Path(instance), loaded, Path(solution), chosen)


def _inputs(path: Path, options: ReadOptions, spec: "Spec") -> list[Path]:
    named = (v for v in spec.solver.parameters().values() if isinstance(v, str | os.PathLike))
    possible = [
        options.matrix,
        options.durations,
        matrix_beside(path),
        spec.file and spec.file.path,
        *named,
    ]
    possible += map(path.with_name, TABLE_NAMES)
    return [path, *(Path(each) for each in possible if each and os.path.isfile(each))]  # noqa: PTH113


def _in_memory(instance: Batch, options: dict[str, Any]) -> Loaded[Batch]:
    if options:
        raise InputError(f"{min(options)} is for files; an instance in memory has its own fields")
    if instance.geometry.ndim == 2:  # Without the axis of instances.
        arrays: dict[str, Any] = {name: rows[None] for name, rows in instance.arrays().items()}
        instance = replace(
            instance, **{k: v.ravel() if k in SCALARS else v for k, v in arrays.items()}
        )
    instance.validate()
    if len(instance) > 1:
        raise InputError(f"solve takes one instance, not {len(instance):,}; use `run` or `label`")
    return numbered_from_zero(instance)


def _read_one(path: Path, options: ReadOptions) -> tuple[Loaded[Batch], ReadOptions]:
    loaded, options = read_recognised(path, options)
    if len(loaded.instances) > 1:
        raise InputError(f"{path} holds {len(loaded.instances):,} instances; use `run --files`")
    return loaded, options
