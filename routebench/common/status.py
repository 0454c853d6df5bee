"""How a solver's attempt at an instance ended."""

from enum import IntEnum


class Status(IntEnum):
    """Stores hold these numbers, so they never change."""

    OK = 0
    OPTIMAL = 1
    INFEASIBLE = 2
    NO_SOLUTION = 3
    # From here on the machine may be to blame, so the next run tries again.
    TIMEOUT = 4
    CRASHED = 5
    ERROR = 6

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


LAST_GOOD = Status.OPTIMAL
LAST_FINAL = Status.NO_SOLUTION
