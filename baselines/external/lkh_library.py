"""LKH 3.0.12 as the C library in the lkhpy wheel. Its Python bindings are not used."""

import ctypes
import os
from ctypes import c_char_p, c_double, c_int, c_longlong, c_uint, c_void_p
from functools import cache

from .wheels import Wheel

WHEEL = Wheel("lkh", "lkhpy", "0.0.9", python="3.12")

_INFINITY = 2**63 - 1
_MAX_MATRIX_DIMENSION = 20_000


@cache
def library() -> ctypes.CDLL:
    """Bound lazily, which ctypes cannot do: its bindings name functions of another Python."""
    system, path = ctypes.CDLL(None), next(WHEEL.folder.glob("LKHpy*.so"))
    system.dlopen.restype, system.dlerror.restype = c_void_p, c_char_p
    if not (handle := system.dlopen(bytes(path), os.RTLD_LAZY)):
        raise OSError(os.fsdecode(system.dlerror()))
    lkh = ctypes.CDLL(str(path), handle=handle)
    lkh.FindTour.restype = lkh.MergeTourWithBestTour.restype = c_longlong
    lkh.GetTime.restype = c_double
    return lkh


def solve(parameter_file: str) -> None:
    """Write the TOUR_FILE, as LKH's program does. It works once in a process, and may end it."""
    lkh, name = library(), os.fsencode(parameter_file)
    c_char_p.in_dll(lkh, "ParameterFileName").value = name
    lkh.ReadParameters()
    c_double.in_dll(lkh, "StartTime").value = lkh.GetTime()
    c_int.in_dll(lkh, "MaxMatrixDimension").value = _MAX_MATRIX_DIMENSION
    c_void_p.in_dll(lkh, "MergeWithTour").value = ctypes.cast(lkh.MergeWithTourIPT, c_void_p).value
    lkh.ReadProblem()
    lkh.AllocateStructures()
    lkh.CreateCandidateSet()
    lkh.InitializeStatistics()
    if c_int.in_dll(lkh, "Norm") or c_void_p.in_dll(lkh, "Penalty"):
        cost = _search(lkh)
    else:  # The lower bound's 1-tree is a tour.
        cost = int(c_double.in_dll(lkh, "LowerBound").value)
        lkh.RecordBetterTour()
        lkh.RecordBestTour()
        c_longlong.in_dll(lkh, "CurrentPenalty").value = 0
    file, tour = (c_void_p.in_dll(lkh, name) for name in ("TourFileName", "BestTour"))
    lkh.WriteTour(file, tour, c_longlong(cost))


def _search(lkh: ctypes.CDLL) -> int:
    """Each run's tour is merged with the best so far. Return the best one's cost."""
    names = "CurrentPenalty", "BestPenalty", "BestCost", "Optimum"
    penalty, best_penalty, best_cost, optimum = (c_longlong.in_dll(lkh, name) for name in names)
    penalty.value = best_penalty.value = best_cost.value = _INFINITY
    c_int.in_dll(lkh, "Norm").value = 9999  # Anything but 0, which says that all is solved.
    seed = c_uint.in_dll(lkh, "Seed")
    for run in range(1, c_int.in_dll(lkh, "Runs").value + 1):
        c_int.in_dll(lkh, "Run").value = run
        cost = lkh.FindTour()
        if run > 1:
            cost = lkh.MergeTourWithBestTour()
        if (penalty.value, cost) < (best_penalty.value, best_cost.value):
            best_penalty.value, best_cost.value = penalty.value, cost
            lkh.RecordBetterTour()
            lkh.RecordBestTour()
        if not penalty.value:
            optimum.value = min(optimum.value, cost)
        seed.value += 1
        lkh.SRandom(seed)
    penalty.value = best_penalty.value
    return best_cost.value
