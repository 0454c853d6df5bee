"""The form of a routing solution."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from routebench.common.arrays import Floats, Ints, as_array
from routebench.problems.solutions import Solutions, padded

END = -1


@dataclass(frozen=True)
class Routes(Solutions):
    """One solution per row: the nodes in the order of their visits, padded with END.

    Node 0 is the depot, where a problem has one. Leaving it at the start and returning at the end
    are implied, and each 0 in between starts a new route. `quantities` is for split deliveries.
    """

    fillers = {"visits": END, "quantities": 0}

    visits: Ints
    quantities: Floats | None = None

    def __post_init__(self) -> None:
        given = as_array(self.visits)
        with np.errstate(invalid="ignore"):
            visits = given.astype(np.int32, copy=False)
        if given.ndim != 2 or not (visits is given or np.array_equal(visits, given)):
            raise ValueError("each solution must be a list of whole node numbers")
        object.__setattr__(self, "visits", visits)

    @classmethod
    def from_lists(
        cls, visits: Sequence[ArrayLike], quantities: Sequence[ArrayLike] | None = None
    ) -> Self:
        return cls(padded(visits, END), None if quantities is None else padded(quantities, 0))

    def lengths(self) -> NDArray[np.intp]:
        places = np.arange(1, self.visits.shape[1] + 1, dtype=np.int32)
        return np.asarray(((self.visits != END) * places).max(axis=1, initial=0), np.intp)

    def to_lists(self) -> list[list[int]]:
        return [row[:end].tolist() for row, end in zip(self.visits, self.lengths(), strict=True)]


def join_routes(routes: Sequence[Sequence[int]]) -> list[int]:
    """Write routes as one visit order, leaving out vehicles that stay at the depot."""
    return [int(node) for route in routes if len(route) for node in (0, *route)][1:]


def flatten(solution: Iterable[Any]) -> list[Any]:
    """A visit order from one, or from a list of routes, which may have the depot at their ends."""
    items = list(solution)
    if items and np.ndim(items[0]):
        trimmed = [list(np.trim_zeros(np.asarray(route))) for route in items]
        return list(items[0]) if len(items) == 1 else [n for r in trimmed if r for n in (0, *r)][1:]
    return items


def by_route(
    values: Sequence[Any], visits: Sequence[int], has_depot: bool = True
) -> list[list[Any]]:
    """Cut a list with an entry for each visit into routes, without the depot."""
    routes: list[list[Any]] = [[]]
    for value, node in zip(values, visits, strict=False):
        if has_depot and node == 0:
            routes.append([])
        else:
            routes[-1].append(value)
    return [route for route in routes if route]
