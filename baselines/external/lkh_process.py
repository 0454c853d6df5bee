"""Running LKH on the files in a folder: an executable, or the copy in the lkhpy wheel."""

import multiprocessing
import os
import signal
import time
import warnings
from math import inf
from pathlib import Path
from typing import Any

from routebench.formats.sections import Sections
from routebench.problems import Instances
from routebench.problems.routes import join_routes

from . import lkh_library

PROBLEM, _SETTINGS, _PRINTED = "problem", "settings", "printed"
# The best tour so far, and the last one.
_INCUMBENT, _TOUR = "incumbent", "tour"
_POLL_SECONDS = 0.002


def run_lkh(
    program: Path | None,
    folder: Path,
    settings: dict[str, Any],
    instance: Instances,
    deadline: float,
    may_take_long: bool,
) -> list[int]:
    """The tour from node 0 on, with 0 for each visit to the depot; empty if there is none.

    Past the deadline LKH may finish its first tour, unless that `may_take_long`.
    """
    files = {"PROBLEM_FILE": PROBLEM, "TOUR_FILE": _TOUR}
    files |= {"OUTPUT_TOUR_FILE": _INCUMBENT} if deadline < inf else {}
    lines = (f"{key} = {value}".strip("= ") for key, value in (settings | files).items())
    (folder / _SETTINGS).write_text("\n".join([*lines, ""]))
    # LKH keeps state in globals and exits on errors, so the wheel too gets a process of its own.
    if program is None:
        lkh_library.library()
    process = multiprocessing.get_context("fork").Process(
        target=_become_lkh, args=(program, folder)
    )
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process.start()
    was_stopped = _wait(process, folder / _INCUMBENT, deadline, may_take_long)
    if _is_whole(result := folder / (_INCUMBENT if was_stopped else _TOUR)):
        nodes = Sections(result.read_text()).listed("TOUR_SECTION")
        return [node - 1 if node <= instance.nodes else 0 for node in nodes]
    # LKH writes no tour that breaks a limit, so only for TSP is its absence an error.
    if instance.has_depot and (was_stopped or not process.exitcode):
        return []
    last = " ".join((folder / _PRINTED).read_text(errors="replace").split()[-30:])
    raise RuntimeError(f"LKH wrote no answer (exit status {process.exitcode}): {last}")


def through_package(program: Path, folder: Path, settings: dict[str, Any]) -> list[int]:
    """By the `lkh` package, which cannot stop LKH."""
    import lkh

    # The package writes SPECIAL itself.
    rest = {key.lower(): value for key, value in settings.items() if key != "SPECIAL"}
    try:
        routes = lkh.solve(
            str(program), problem_file=folder / PROBLEM, tour_file=folder / _TOUR, **rest
        )
    except FileNotFoundError:  # LKH writes no tour that breaks a limit.
        return []
    return join_routes([[node - 1 for node in route] for route in routes])


def _become_lkh(program: Path | None, folder: Path) -> None:
    os.chdir(folder)
    printed = os.open(_PRINTED, os.O_WRONLY | os.O_CREAT)
    os.dup2(printed, 1)
    os.dup2(printed, 2)
    if program:
        os.execv(program, [str(program), _SETTINGS])
    lkh_library.solve(_SETTINGS)


def _wait(process: Any, incumbent: Path, deadline: float, is_strict: bool) -> bool:
    """Return whether LKH was stopped. Its own clock leaves out preparation and system time."""
    while True:
        process.join(None if deadline == inf else max(deadline - time.monotonic(), _POLL_SECONDS))
        if process.exitcode is not None:
            return False
        if is_strict or incumbent.exists():
            os.kill(process.pid, signal.SIGSTOP)  # Or it might be halfway through writing a tour.
            time.sleep(_POLL_SECONDS / 4)
            if _is_whole(incumbent) or not incumbent.exists():
                process.kill()
                process.join()
                return True
            os.kill(process.pid, signal.SIGCONT)


def _is_whole(tour: Path) -> bool:
    return tour.exists() and tour.read_text().rstrip().endswith("EOF")
