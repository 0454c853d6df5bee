"""The hardware that a run uses."""

import ctypes
import os
import platform
import re
from functools import cache
from pathlib import Path

from routebench.common.errors import InputError, unknown

DEVICES = ("auto", "cpu", "cuda")


def usable_cores() -> int:
    """The cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = re.fullmatch(r"(\d+) (\d+)\n", _kernel_says("/sys/fs/cgroup/cpu.max"))
    return max(1, min(cores or 1, int(quota[1]) // int(quota[2])) if quota else cores or 1)


@cache
def hardware(device: str = "cpu") -> str:
    model = re.search(r"model name\s*: (.+)", _kernel_says("/proc/cpuinfo"))
    processor = " ".join(model[1].split()) if model else platform.machine()
    if device == "cpu":
        return processor
    import torch

    return f"{torch.cuda.get_device_name()} with {processor}"


def choose_device(requested: str) -> str:
    if requested not in DEVICES:
        raise unknown("device", requested, DEVICES)
    if requested == "cuda" and not _has_cuda():
        raise InputError("PyTorch finds no CUDA GPU here; use --device cpu or --device auto")
    return "cuda" if requested != "cpu" and _has_cuda() else "cpu"


@cache
def _has_cuda() -> bool:
    try:  # Importing torch takes seconds, and without the driver there is no need to ask it.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _kernel_says(path: str) -> str:
    return Path(path).read_text() if Path(path).exists() else ""
