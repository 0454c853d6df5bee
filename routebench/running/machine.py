"""The processor that a run uses."""

import os
import platform
import re
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    """The cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = re.fullmatch(r"(\d+) (\d+)\n", _kernel_says("/sys/fs/cgroup/cpu.max"))
    return max(1, min(cores or 1, int(quota[1]) // int(quota[2])) if quota else cores or 1)


@cache
def hardware() -> str:
    model = re.search(r"model name\s*: (.+)", _kernel_says("/proc/cpuinfo"))
    return " ".join(model[1].split()) if model else platform.machine()


def _kernel_says(path: str) -> str:
    return Path(path).read_text() if Path(path).exists() else ""
