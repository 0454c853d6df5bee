"""The weights that Kool et al. published, and where to get them."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from routebench.common.errors import Skip
from routebench.common.paths import cache_folder
from routebench.neural.models.attention_shapes import SETTINGS_FILE

FOLDER_VARIABLE = "ROUTEBENCH_AM_WEIGHTS"
CHECKPOINT = "epoch-99.pt"

_URL = (
    "https://raw.githubusercontent.com/wouterkool/attention-learn-to-route/"
    "c9abf41ac2f878a55b20dc7e829bc942bb999631/pretrained/"
)
_THEIR_NAMES = {"op": "op_dist", "pctsp": "pctsp_det", "spctsp": "pctsp_stoch"}
_CONNECT_SECONDS = 5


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
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=_CONNECT_SECONDS)
    folder = cache_folder() / "am-weights"
    for file in (f"{name}/{SETTINGS_FILE}", f"{name}/{CHECKPOINT}"):
        path = folder / file
        if path.exists() and pooch.file_hash(path) == checksums()[file]:
            continue
        if not _failures:
            try:
                pooch.retrieve(_URL + file, checksums()[file], file, folder, downloader=downloader)
                continue
            except ValueError:
                _failures.append("the download was damaged")
            except OSError as error:
                _failures.append(error.strerror or "no connection to GitHub")
        raise Skip(
            f"the paper's weights could not be downloaded ({_failures[0]}); run `routebench "
            f"install am-weights` when online, or set {FOLDER_VARIABLE} to a copy"
        )
    return folder / name / CHECKPOINT


# After one failure, a run waits for no further download.
_failures: list[str] = []
