"""The weights that Kool et al. published, and where to get them."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from routebench.common.downloads import Pinned, Unavailable, obtain
from routebench.common.errors import Skip
from routebench.common.paths import cache_folder
from routebench.neural.models.attention_shapes import SETTINGS_FILE

FOLDER_VARIABLE = "ROUTEBENCH_AM_WEIGHTS"
CHECKPOINT = "epoch-99.pt"

_REPOSITORY = "wouterkool/attention-learn-to-route"
_COMMIT = "c9abf41ac2f878a55b20dc7e829bc942bb999631"
_THEIR_NAMES = {"op": "op_dist", "pctsp": "pctsp_det", "spctsp": "pctsp_stoch"}


@cache
def checksums() -> dict[str, str]:
    lines = files("routebench.data").joinpath("am_weights_sha256.txt").read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


@dataclass(frozen=True)
class Published:
    family: str
    size: int

    @classmethod
    def nearest(cls, problem: str, prizes: str, n: int) -> "Published":
        family = f"op_{prizes}" if problem == "op" else _THEIR_NAMES.get(problem, problem)
        folders = {name.partition("/")[0].rpartition("_")[::2] for name in checksums()}
        models = [cls(family, int(size)) for name, size in folders if name == family]
        at_hand = [model for model in models if model._is_provided()]
        if not at_hand and family in ("op_const", "op_unif") and os.environ.get(FOLDER_VARIABLE):
            return cls.nearest(problem, "dist", n)
        return min(at_hand or models, key=lambda model: (abs(model.size - n), -model.size))

    def locate(self) -> Path:
        """The checkpoint, from the user's folder if one is named, or else downloaded once."""
        name = f"{self.family}_{self.size}"
        if folder := os.environ.get(FOLDER_VARIABLE):
            if not self._is_provided():
                raise Skip(f"{FOLDER_VARIABLE} names {folder}, which has no {name}/{CHECKPOINT}")
            return Path(folder).absolute() / name / CHECKPOINT
        return download(name)

    def _is_provided(self) -> bool:
        folder = os.environ.get(FOLDER_VARIABLE)
        return bool(folder and Path(folder, f"{self.family}_{self.size}", CHECKPOINT).exists())


def download(name: str) -> Path:
    paths = []
    for file in (f"{name}/{SETTINGS_FILE}", f"{name}/{CHECKPOINT}"):
        pinned = Pinned(_REPOSITORY, _COMMIT, f"pretrained/{file}", checksums()[file])
        target = cache_folder() / "am-weights" / file
        try:
            if _failures and not pinned.is_at(target):
                raise Unavailable(_failures[0])
            paths.append(obtain(pinned, target))
        except Unavailable as error:
            _failures.append(str(error))
            raise Skip(
                f"the paper's weights could not be downloaded ({error}); run `routebench "
                f"install am-weights` when online, or set {FOLDER_VARIABLE} to a copy"
            ) from error
    return paths[-1]


# After one failure, a run waits for no further download.
_failures: list[str] = []
