"""Telling the user's own files from those of Python, its packages and the system."""

import json
import os
import site
import sysconfig
from functools import cache
from importlib.resources import files
from pathlib import Path

from routebench.common.paths import cache_folder

_SYSTEM = "/proc", "/sys", "/etc", "/run", "/lib", "/lib64", "/usr/lib", "/usr/share", "/System"
_BY_PRODUCTS = "/__pycache__/", ".egg-info/", ".dist-info/"


def is_users(path: str) -> bool:
    """`path` is absolute."""
    return not path.startswith(_environment()) and not any(part in path for part in _BY_PRODUCTS)


def is_standard_library(path: str) -> bool:
    return path.startswith(("<frozen", *_standard_library())) and not path.startswith(_packages())


def installed_record(path: str) -> str | None:
    """For a file of a package that was installed from source: the list of its files' checksums."""
    for folder in _packages():
        if path.startswith(folder):
            return _source_installs().get(folder + path[len(folder) :].partition("/")[0])
    return None


def _prefixes(*folders: object) -> tuple[str, ...]:
    spellings = (form(str(folder)) for folder in folders for form in (str, os.path.realpath))
    return tuple({folder.rstrip("/") + "/" for folder in spellings})


@cache
def _standard_library() -> tuple[str, ...]:
    return _prefixes(Path(os.__file__).parent, sysconfig.get_path("platstdlib"))


@cache
def _packages() -> tuple[str, ...]:
    return _prefixes(*site.getsitepackages(), site.getusersitepackages())


@cache
def _environment() -> tuple[str, ...]:
    ours = (files(package) for package in ("routebench", "routebench.baselines", "routebench.data"))
    return *_standard_library(), *_packages(), *_prefixes(*_SYSTEM, *ours, cache_folder())


@cache
def _source_installs() -> dict[str, str]:
    """Their top-level files and folders, with each one's RECORD. pip marks them (PEP 610)."""
    records: dict[str, str] = {}
    for folder in _packages():
        for origin in Path(folder).glob("*.dist-info/direct_url.json"):
            record = origin.with_name("RECORD")
            from_source = json.loads(origin.read_bytes()).keys() & {"dir_info", "vcs_info"}
            if from_source and record.exists() and not origin.parent.name.startswith("routebench-"):
                lines = record.read_text(encoding="utf-8").splitlines()
                tops = {line.partition(",")[0].partition("/")[0] for line in lines}
                records |= {folder + top: str(record) for top in tops - {"..", origin.parent.name}}
    return records
