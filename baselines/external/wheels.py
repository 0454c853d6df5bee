"""Solvers whose wheels are built for older Pythons only, though their C libraries suit any."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from routebench.common.errors import InputError, Skip
from routebench.common.paths import cache_folder


class Wheel(NamedTuple):
    solver: str
    package: str
    version: str
    # The latest Python that it has a build for.
    python: str

    def __str__(self) -> str:
        return f"{self.package} {self.version}"

    @property
    def folder(self) -> Path:
        return cache_folder() / "wheels" / f"{self.package}-{self.version}"

    def require(self) -> str:
        if not self.folder.exists():
            raise Skip(f"{self.package} is not installed; run `routebench install {self.solver}`")
        return str(self)

    def install(self) -> Path:
        """Unpack it into the cache, whole or not at all."""
        if self.folder.exists():
            return self.folder
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.folder.parent) as scratch:
            target = Path(scratch, "unpacked")
            command = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"]
            command += [f"--python-version={self.python}", f"--target={target}"]
            ended = subprocess.run(
                [*command, f"{self.package}=={self.version}"], capture_output=True, text=True
            )
            if ended.returncode:
                last = ended.stderr.strip().rpartition("\n")[2]
                raise InputError(f"pip could not get {self}: {last}")
            target.rename(self.folder)
        return self.folder
