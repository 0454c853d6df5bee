"""Compiling all kernels ahead of their first use."""

import logging
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from routebench.api.training import train
from routebench.common.errors import InputError
from routebench.common.paths import cache_folder
from routebench.common.wording import duration
from routebench.datasets.generated import tiny_instances
from routebench.running.machine import usable_cores
from routebench.solver.spec import parse_specs

log = logging.getLogger(__name__)

_PROGRAM = f"import sys, {__name__} as own; own._compile(sys.argv[1])"
_ATTENTION = "am-greedy:weights=bundled am-beam:weights=bundled"
# Parts that share next to no code, the slowest first. Each has solvers by problem.
_PARTS = {
    "the search for CVRP": {"cvrp": "ruin-recreate"},
    "the search for the VRP variants": {"vrptw": "ruin-recreate"},
    "the search for tours and prizes": {"tsp": "ruin-recreate", "op": "ruin-recreate"},
    "the attention model": {"tsp": _ATTENTION, "cvrp": _ATTENTION},
    "tree search and packing": {
        "tsp": "mcts r2",
        "pack2d": "lego skyline mcts r2",
        "pack3d": "lego skyline mcts r2",
    },
    "the other heuristics": {
        "tsp": "nearest-neighbor:polish=2opt farthest-insertion",
        "cvrp": "savings sweep insertion",
        "op": "tsiligirides tsiligirides:samples=2 ga",
        "pctsp": "ils",
    },
    "training": {},
}
_BRIEFLY: dict[str, Any] = dict.fromkeys(("epochs", "steps", "validation", "workers"), 1)
_BRIEFLY |= {"batch": 2, "device": "cpu"}


def precompile(workers: int | None = None) -> Path:
    """Compile what runs and training would compile on first use, and return the folder it is in.

    Args:
        workers: How many parts are compiled at once. By default one for each core.
    """
    with ThreadPoolExecutor(workers or usable_cores()) as pool:
        list(pool.map(_in_a_process, _PARTS))
    return cache_folder() / "kernels"


def _in_a_process(part: str) -> None:
    started, command = time.monotonic(), [sys.executable, "-P", "-c", _PROGRAM, part]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        raise InputError(f"compiling {part} failed: {ended.stderr.strip().rpartition('\n')[2]}")
    log.info(f"{part}: {duration(time.monotonic() - started)}")


def _compile(part: str) -> None:
    for problem, solvers in _PARTS[part].items():
        for text in solvers.split():
            instances, (spec,) = tiny_instances(problem), parse_specs(text)
            spec.bind(instances).warm_up(instances)
    if part == "training":
        with TemporaryDirectory() as folder:
            train("tsp", 10, Path(folder, "a"), evaluation=2, **_BRIEFLY)
            train("tsp", 6, Path(folder, "b"), algorithm="r2", simulations=2, **_BRIEFLY)
            train("pack2d", 6, Path(folder, "c"), simulations=2, **_BRIEFLY)
