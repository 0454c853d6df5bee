"""One instance file at a time: solving it, and checking a solution."""

import json
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from routebench.common.errors import InputError, Skip
from routebench.common.files import write_text
from routebench.common.status import LAST_GOOD, Status
from routebench.datasets.dataset import Dataset, Source
from routebench.formats.answers import as_text, described
from routebench.formats.instances import read_instances
from routebench.formats.judging import Finding, in_labels, judge
from routebench.formats.loaded import Loaded, NodeId, ReadOptions
from routebench.problems import Batch, Solutions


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

    @property
    def routes(self) -> list[list[NodeId]]:
        return list(self._described["routes"])

    @property
    def quantities(self) -> list[list[float]] | None:
        return self._described.get("quantities")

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
        """Write JSON if the name ends in .json, or else the problem's usual format."""
        path = Path(path)
        if self.objective is None:
            raise InputError(f"there is no solution to write to {path}")
        as_json = path.suffix.lower() == ".json"
        write_text(
            path,
            self.json() if as_json else as_text(self.found, self.file, self.objective, path.stem),
        )

    def plot(self, path: str | Path) -> None:
        from routebench.reporting.plotting import save_drawing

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
    file: str | Path,
    solver: Any = None,
    *,
    timeout: float | None = None,
    device: str = "auto",
    **options: Any,
) -> Solution:
    """Solve one instance under supervision, storing nothing. The keywords are `ReadOptions`."""
    # Imported here, so that `check` does without them.
    from routebench.running.machine import choose_device
    from routebench.running.plan import Job
    from routebench.running.presets import default_solver
    from routebench.running.schedule import execute
    from routebench.running.supervision import LocalPool
    from routebench.solver.interface import require_positive
    from routebench.solver.spec import to_specs

    require_positive({"timeout": timeout})
    loaded = _read_one(Path(file), ReadOptions(**options))
    spec, *others = to_specs(solver or default_solver(loaded.instances))
    if others:
        raise InputError("solve takes one solver, not a list of values; compare with `run --files`")
    try:
        place = choose_device(device) if spec.solver.uses_device or device != "auto" else "cpu"
        spec = spec.bind(loaded.instances, place if spec.solver.uses_device else "cpu")
        dataset = Dataset(
            Source(loaded.instances.name),
            loaded.instances,
            np.arange(1),
            np.array([Path(file).stem]),
        )
        job = Job.whole(spec, dataset)
    except Skip as skip:
        raise InputError(f"{spec.name} cannot solve {file}: {skip}") from skip
    with closing(LocalPool(1)) as pool:
        rows = [results.rows.to_pylist()[0] for _, results in execute([job], pool, timeout)]
    if not rows:
        raise InputError(f"{spec.name} did not run")
    row = rows[0]
    return Solution(
        status=str(Status(row["status"])),
        objective=row["objective"] if row["status"] <= LAST_GOOD else None,
        solver=spec.label(),
        seconds=row["seconds"],
        message=row["message"] and in_labels(row["message"], loaded.ids),
        bound=row["bound"] if np.isfinite(row["bound"]) else None,
        file=loaded,
        found=loaded.instances.form.single(row),
    )


def check(instance: str | Path, solution: str | Path, **options: Any) -> Finding:
    """Check a solution file, and any cost that it states. The keywords are `ReadOptions`."""
    chosen = ReadOptions(**options)
    return judge(Path(instance), _read_one(Path(instance), chosen), Path(solution), chosen)


def _read_one(path: Path, options: ReadOptions) -> Loaded[Batch]:
    loaded = read_instances(path, options)
    if len(loaded.instances) > 1:
        raise InputError(f"{path} holds {len(loaded.instances):,} instances; use `run --files`")
    return loaded
