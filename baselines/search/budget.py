"""A search's budget, what has been spent of it, and the record of its incumbents."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats, Records
from routebench.kernels.clock import now
from routebench.kernels.compiling import helper, subroutine
from routebench.solver.stopping import stop_flag

_TRACE_SIZE = 256
_PRECISION = 1e-6
_SPENT = np.dtype([("iterations", np.float64), ("traced", np.int64)])


class Budget(NamedTuple):
    started: float
    seconds: float
    iterations: float
    spent: Records
    trace: Floats
    stop_requested: NDArray[np.uint8]

    @classmethod
    def of(cls, started: float, seconds: float | None, iterations: int | None) -> Self:
        limits = float(seconds or np.inf), float(iterations or np.inf)
        return cls(started, *limits, np.zeros(1, _SPENT), np.zeros((_TRACE_SIZE, 2)), stop_flag())

    def incumbents(self, final: float) -> Floats:
        """The seconds and the value of each. A search may have noted `final` less precisely."""
        trace = self.trace[: self.spent[0]["traced"]]
        trace = trace[trace[:, 1] < np.inf]
        earlier = trace[:-1][trace[:-1, 1] > final * (1 + _PRECISION)]
        return np.vstack([earlier, [trace[len(earlier), 0], final]])


@helper
def progress(budget: Budget) -> float:
    """The share of the budget that is spent."""
    return max(float(budget.spent[0].iterations / budget.iterations), progress_in_time(budget))


@helper
def progress_in_time(budget: Budget) -> float:
    return float((now() - budget.started) / budget.seconds + budget.stop_requested[0])


@subroutine
def record_incumbent(budget: Budget, value: float) -> None:
    """Of incumbents that follow each other closely, the last one stands."""
    spent, trace, moment = budget.spent[0], budget.trace, now() - budget.started
    if spent.traced and value >= trace[spent.traced - 1, 1]:
        return
    crowded = spent.traced > 1 and moment < 1.1 * trace[spent.traced - 2, 0]
    spent.traced += int(not crowded and spent.traced < len(trace))
    trace[spent.traced - 1, 0], trace[spent.traced - 1, 1] = moment, value
