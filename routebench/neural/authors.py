"""The weights that the authors of POMO, LEHD and BQ published, and a trial before they are used."""

import logging
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from routebench import __version__
from routebench.common.downloads import MIRROR_VARIABLE, Pinned, Unavailable, obtain
from routebench.common.errors import InputError, Skip
from routebench.common.files import write_text
from routebench.common.paths import cache_folder
from routebench.datasets.generated import InstanceSet
from routebench.problems import Instances, Routes

log = logging.getLogger(__name__)

TRIAL_INSTANCES = 8
# Percentage points. A network that is read wrongly is off by tens of them.
_TRIAL_MARGIN = 4.0


@dataclass(frozen=True)
class Release:
    """`gap` is the one to expect at `n`, in percent, and `reference` the trial's mean reference."""

    model: str
    problem: str
    n: int
    repository: str
    commit: str
    path: str
    blob: str
    terms: str
    gap: float
    reference: float

    def locate(self) -> Path:
        pinned = Pinned(self.repository, self.commit, self.path, self.blob)
        try:
            return obtain(pinned)
        except Unavailable as error:
            raise Skip(
                f"its authors' weights are not to be had ({error}); run again when online, or put "
                f"{self.repository}/{self.path} in the folder that {MIRROR_VARIABLE} names"
            ) from error

    def try_once(self, solve: Callable[[Instances], Routes]) -> None:
        """Show the terms, and stop unless a few test instances have about the published gap."""
        passed = cache_folder() / "trials" / f"{self.blob}-{__version__}"
        if passed.exists():
            return
        log.warning(f"{self.model}'s weights are from github.com/{self.repository}: {self.terms}")
        instances = InstanceSet(self.problem, self.n).first(TRIAL_INSTANCES)
        gap = 100 * (instances.check(solve(instances)).objective.mean() / self.reference - 1)
        if not gap < self.gap + _TRIAL_MARGIN:
            raise InputError(
                f"{self.model} has a gap of {gap:.1f}% on a trial of {self.problem}{self.n}, where "
                f"its authors have {self.gap:.1f}%. routebench misreads their weights: please "
                "report this"
            )
        log.info(f"{self.model} has passed its trial, with a gap of {gap:.1f}%")
        with suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            write_text(passed, f"{gap}\n")


@cache
def releases() -> list[Release]:
    listed = tomllib.loads(files("routebench.data").joinpath("releases.toml").read_text())
    return [
        Release(
            model,
            **{key: value for key, value in shared.items() if key != "weights"},
            **own,
            reference=listed["references"][f"{own['problem']}{own['n']}"],
        )
        for model, shared in listed["models"].items()
        for own in shared["weights"]
    ]


def nearest_release(model: str, problem: str, n: int) -> Release:
    own = (each for each in releases() if (each.model, each.problem) == (model, problem))
    return min(own, key=lambda each: (abs(each.n - n), -each.n))
