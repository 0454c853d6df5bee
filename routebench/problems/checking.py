"""The rules that the checkers share, on whole batches at once. No solver uses this code."""

import numpy as np

from routebench.common.arrays import Flags, Floats
from routebench.problems.base import Instances
from routebench.problems.batch import Verdict
from routebench.problems.routes import Routes


class Audit:
    """Follows a batch of solutions, and notes the first rule that each one breaks."""

    def __init__(self, instances: Instances, routes: Routes, *, is_open: bool = False) -> None:
        if len(routes) != len(instances):
            raise ValueError(f"{len(routes)} solutions came back for {len(instances)} instances")
        self.instances = instances
        findings = Verdict(np.empty(len(instances)))
        self.forbid, self.verdict = findings.forbid, findings.with_objective
        self.lengths = routes.lengths()
        self.width = int(self.lengths.max(initial=0))
        given = routes.visits[:, : self.width]
        self.listed = np.arange(self.width) < self.lengths[:, None]
        known = (given >= 0) & (given < instances.nodes)
        self.forbid(
            self.listed & ~known,
            lambda row, at: f"visit {at + 1} is to node {given[row, at]}, which does not exist",
        )
        # Padding stands still where the tour closes, so that it adds no length.
        visits = np.where(known, given, 0)
        home = np.zeros((len(given), 1), visits.dtype)
        if self.width and not instances.has_depot:
            home = visits[:, :1]
        self.visits = np.where(self.listed, visits, home)
        self.path = np.hstack([home, self.visits, home])
        self.legs = instances.distance(self.path[:, :-1], self.path[:, 1:])
        if is_open:
            self.legs[self.path[:, 1:] == 0] = 0
        self.forbid(
            np.isinf(self.legs),
            lambda row, at: "there is no arc from node {} to node {}".format(*self.path[row, at:]),
        )

    def length(self) -> Floats:
        # A running sum, unlike NumPy's pairwise one, does not depend on the amount of padding.
        return self.legs.cumsum(axis=1)[:, -1]

    def at_visits(self, values: Floats) -> Floats:
        return np.take_along_axis(values, self.visits, axis=1)

    def per_node(self, amounts: Floats | Flags) -> Floats:
        """Add up each visit's amount by its node."""
        return _totals(self.visits, amounts, self.instances.nodes)

    def per_route(self, amounts: Floats | Flags) -> Floats:
        """Add up by route an amount for each visit, or for each leg, the final return included."""
        route = np.cumsum(self.path[:, :-1] == 0, axis=1) - 1
        if self.width:  # A depot written at the start opens no route of its own.
            route = np.maximum(route - (self.visits[:, :1] == 0), 0)
        return _totals(route[:, : amounts.shape[1]], amounts, int(route.max(initial=0)) + 1)

    def visited_once(self, *, everyone: bool) -> Flags:
        """Forbid second visits, and omissions if `everyone` is due. Return who was visited."""
        counts = self.per_node(self.listed)
        if self.instances.has_depot:
            counts[:, 0] = 1
        self.forbid(
            counts > 1, lambda row, node: f"node {node} is visited {counts[row, node]:.0f} times"
        )
        if everyone:
            self.forbid(counts == 0, lambda _, node: f"node {node} is never visited")
        return counts > 0

    def forbid_empty_routes(self) -> None:
        at_depot = self.listed & (self.visits == 0)
        self.forbid(
            at_depot[:, :-1] & at_depot[:, 1:],
            lambda _, at: f"the route that starts at visit {at + 1} is empty",
        )

    def forbid_second_route(self) -> None:
        place = np.arange(self.width)
        inside = (place > 0) & (place < self.lengths[:, None] - 1)
        self.forbid(
            inside & (self.visits == 0),
            lambda _, at: f"visit {at + 1} returns to the depot, but only one route is allowed",
        )

    def forbid_routes_above(self, totals: Floats, limit: Floats, slack: Floats, what: str) -> None:
        self.forbid(
            totals > (limit + slack)[:, None],
            lambda row, route: (
                f"route {route + 1} has {what} {totals[row, route]:.12g}, "
                f"above the limit of {limit[row]:.12g}"
            ),
        )


def _totals(groups: np.ndarray, amounts: Floats | Flags, size: int) -> Floats:
    rows = len(groups)
    flat = groups + size * np.arange(rows)[:, None]
    sums = np.bincount(flat.ravel(), amounts.ravel(), rows * size)
    return sums.astype(np.float64, copy=False).reshape(rows, size)
