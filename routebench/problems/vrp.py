"""One VRP with optional constraints: open routes, backhauls, a length limit and time windows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError, refuse_broken
from routebench.problems.batch import PER_INSTANCE, PER_NODE, Trait, Verdict
from routebench.problems.checking import Audit
from routebench.problems.cvrp import CVRP
from routebench.problems.metrics import Metric
from routebench.problems.routes import Routes
from routebench.problems.tolerances import TOLERANCE, load_slack

FLAGS = "open_routes", "linehaul_required"
_MOST_FOR_SHORTEST_PATHS = 3000


def variant_name(*, is_open: bool, backhauls: bool, limit: bool, windows: bool) -> str:
    """As the field writes it, such as ovrpbltw."""
    letters = ("o", is_open), ("vrp", True), ("b", backhauls), ("l", limit), ("tw", windows)
    name = "".join(letter for letter, holds in letters if holds)
    return "cvrp" if name == "vrp" else name


@dataclass(frozen=True, kw_only=True, eq=False)
class VRP(CVRP):
    """CVRP with optional constraints. Its `name`, such as `ovrptw`, follows from those it has.

    Args:
        open_routes: If true, a route ends at its last customer.
        backhaul: What is picked up, by instance and node. On a route all deliveries come before
            all pickups, and each kind alone fits the capacity.
        linehaul_required: If true, no route has pickups only.
        time_windows: By instance and node, when it opens and closes. A vehicle may wait, and must
            arrive by the close. Routes leave when the depot opens, and are back when it closes.
        service_duration: By instance and node. It does not count towards `max_length`.
        pace: The time that a unit of distance takes, by instance. By default 1.
        duration_matrix: Travel times by instance, origin and target, in place of `pace`.
    """

    block = set_size = 1000
    usual_sizes = 50, 100

    open_routes: Floats | None = field(default=None, metadata=PER_INSTANCE)
    backhaul: Floats | None = field(default=None, metadata=PER_NODE)
    linehaul_required: Floats | None = field(default=None, metadata=PER_INSTANCE)
    time_windows: Floats | None = field(
        default=None, metadata={"shape": ("nodes", 2), "may_be_infinite": True}
    )
    service_duration: Floats | None = field(default=None, metadata=PER_NODE)
    pace: Floats | None = field(default=None, metadata=PER_INSTANCE)
    duration_matrix: Floats | None = field(
        default=None, metadata={"shape": ("nodes", "nodes"), "may_be_infinite": True}
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag in FLAGS:
            values = getattr(self, flag)
            if np.any(values) and not np.all(values):
                raise InputError(f"{flag} must be the same for all instances")
            object.__setattr__(self, flag, np.ones(self.capacity.shape) if np.any(values) else None)
        name = variant_name(
            is_open=self.is_open,
            backhauls=self.backhaul is not None,
            limit=self.max_length is not None,
            windows=self.time_windows is not None,
        )
        object.__setattr__(self, "name", name)

    @staticmethod
    def of(instances: CVRP) -> "VRP":
        """The same instances, with the methods of this class."""
        arrays: dict[str, Any] = instances.arrays()
        return instances if isinstance(instances, VRP) else VRP(**arrays, metric=instances.metric)

    @property
    def is_open(self) -> bool:
        return self.open_routes is not None

    def pickups(self) -> Floats:
        return np.zeros_like(self.demand) if self.backhaul is None else self.backhaul

    def services(self) -> Floats:
        given = self.service_duration
        return np.zeros_like(self.demand) if given is None else given

    def windows(self) -> Floats:
        always = np.broadcast_to([0, np.inf], (*self.demand.shape, 2))
        return always if self.time_windows is None else self.time_windows

    def duration(self, origins: Any, targets: Any) -> Floats:
        """Travel times, like `distance`."""
        if self.duration_matrix is None:
            return self.distance(origins, targets) * (
                1 if self.pace is None else self.pace[:, None]
            )
        times = self.duration_matrix[np.arange(len(self))[:, None], origins, targets]
        return np.where(np.equal(origins, targets), 0.0, times)

    def load_slack(self) -> Floats:
        return load_slack(self.demand + self.pickups(), self.capacity)

    def traits(self) -> set[Trait]:
        given = {
            Trait.TRAVEL_TIMES: self.duration_matrix,
            Trait.LINEHAUL_REQUIRED: self.linehaul_required,
        }
        return super().traits() | {trait for trait, field in given.items() if field is not None}

    def finite(self) -> Self:
        """A window without an end closes after any route can be over, and a missing arc later."""
        solid = super().finite()
        if self.time_windows is None:
            return solid
        if self.duration_matrix is None and np.isfinite(self.time_windows).all():
            return solid
        if (times := self.duration_matrix) is not None:
            longest = times.max(axis=(1, 2), initial=0, where=np.isfinite(times))
        elif self.matrix is not None:
            longest = self.matrix.max(axis=(1, 2), initial=0, where=np.isfinite(self.matrix))
        else:
            longest = 2 * self.distance(0, np.arange(self.nodes)).max(axis=1) + 2
        longest = longest * (1 if self.pace is None else self.pace)
        stated = self.time_windows.max(axis=(1, 2), initial=0, where=self.time_windows < np.inf)
        end = np.ceil(stated + self.services().sum(axis=1) + self.nodes * longest)[:, None, None]
        times = None if times is None else np.minimum(times, 2 * end + 1)
        return replace(
            solid, time_windows=np.minimum(self.time_windows, end), duration_matrix=times
        )

    def validate(self) -> None:
        super().validate()
        timing = self.service_duration, self.pace, self.duration_matrix
        refuse_broken(
            {
                f"{self.name} has no service_time; give each stop's service_duration, with "
                "time_windows": self.service_time is not None,
                "service and travel times need time_windows": (
                    self.time_windows is None and any(each is not None for each in timing)
                ),
                "give either a pace or a duration_matrix": all(x is not None for x in timing[1:]),
                "the pace must be above zero": self.pace is not None and not self.pace.all(),
                "linehaul_required needs backhauls": (
                    self.linehaul_required is not None and self.backhaul is None
                ),
                "the depot cannot have a pickup or a service duration": (
                    self.pickups()[:, 0].any() or self.services()[:, 0].any()
                ),
            }
        )
        self._refuse(
            (self.demand > 0) & (self.pickups() > 0),
            "node {node} has both a delivery and a pickup, which routebench does not handle",
        )
        opens, closes = np.moveaxis(self.windows(), 2, 0)
        self._refuse(
            (opens > closes) | np.isinf(opens),
            "node {node} closes at {0}, before it opens at {1}",
            closes,
            opens,
            are_times=True,
        )
        self._require_service()

    def _require_service(self) -> None:
        """Refuse if some stop cannot be served even by a vehicle of its own."""
        start = "no solution exists: node {node} "
        pickups, capacity = self.pickups(), self.capacity[:, None]
        text = start + "has a pickup of {0}, above the capacity of {1}"
        self._refuse(pickups > capacity, text, pickups, capacity)
        room = (self.capacity + self.load_slack()) * self._routes_for_pickups()
        if (pickups.sum(axis=1) > room).any():
            raise InputError("no solution exists: the routes cannot carry all the pickups")
        for is_direct in (True, False):
            try:
                return self._require_reach(start, is_direct=is_direct)
            except InputError:
                # Where a detour can be the quicker way, only the shortest paths prove anything.
                if not is_direct or (self.metric == Metric.EXACT and self.duration_matrix is None):
                    raise
                if self.nodes > _MOST_FOR_SHORTEST_PATHS:
                    return None
        return None

    def _routes_for_pickups(self) -> Floats:
        most = np.full(len(self), self.n) if self.vehicles is None else self.vehicles
        linehauls = np.count_nonzero(self.pickups()[:, 1:] == 0, axis=1)
        return most if self.linehaul_required is None else np.minimum(most, linehauls)

    def _require_reach(self, start: str, *, is_direct: bool) -> None:
        if self.max_length is not None:
            out, home = self._there_and_back(self.distance, is_direct=is_direct)
            limit, text = self.max_length[:, None], "needs a route of {0}, above the limit of {1}"
            self._refuse(out + home > limit * (1 + TOLERANCE), start + text, out + home, limit)
        if self.time_windows is not None:
            out, home = self._there_and_back(self.duration, is_direct=is_direct)
            opens, closes = np.moveaxis(self.time_windows, 2, 0)
            latest, arrival = self._latest_arrivals(), opens[:, :1] + out
            text = start + "closes at {0}, and cannot be reached before {1}"
            self._refuse(arrival > latest, text, closes, arrival, are_times=True)
            back = np.maximum(arrival, opens) + self.services() + home
            text = start + "keeps a vehicle out until {0}, and the depot closes at {1}"
            is_late = (back > latest[:, :1]) & (not self.is_open)
            self._refuse(is_late, text, back, closes[:, :1], are_times=True)

    def _there_and_back(self, measure: Any, *, is_direct: bool) -> tuple[Floats, Floats]:
        nodes = np.arange(self.nodes)
        if is_direct:
            out, home = measure(0, nodes), measure(nodes, 0)
        else:
            from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

            tables = np.stack([measure(node, nodes) for node in nodes], axis=1)
            graphs = [csgraph_from_dense(table, null_value=np.inf) for table in tables]
            out = np.array([dijkstra(graph, indices=0) for graph in graphs])
            home = np.array([dijkstra(graph.T, indices=0) for graph in graphs])
        return out, np.zeros_like(home) if self.is_open else home

    def _refuse(self, broken: Any, text: str, *values: Floats, are_times: bool = False) -> None:
        if broken.any():
            row, node = np.argwhere(broken)[0]
            numbers = (np.broadcast_to(each, broken.shape)[row, node] for each in values)
            words = map(moment if are_times else "{:.12g}".format, numbers)
            raise InputError(text.format(*words, node=node))

    def _latest_arrivals(self) -> Floats:
        """The tolerance is a share of the time since the start, wherever the clock's zero is."""
        closes = self.windows()[..., 1]
        return closes + TOLERANCE * (closes - self.windows()[:, :1, 0])

    def check(self, routes: Routes) -> Verdict:
        audit = Audit(self, routes, is_open=self.is_open)
        audit.visited_once(everyone=True)
        self._audit_routes(audit, audit.at_visits(self.demand))
        if self.backhaul is not None:
            self._audit_backhauls(audit, audit.at_visits(self.backhaul))
        if self.time_windows is not None:
            self._audit_windows(audit)
        return audit.verdict(audit.length())

    def arrivals(self, routes: Routes) -> Floats:
        """When each visit is reached, and after them the depot."""
        return self._arrivals(Audit(self, routes, is_open=self.is_open))

    def _audit_backhauls(self, audit: Audit, pickups: Floats) -> None:
        visits, is_pickup = audit.visits, pickups > 0
        audit.forbid_routes_above(
            audit.per_route(pickups), self.capacity, self.load_slack(), "pickups of"
        )
        audit.forbid(
            is_pickup[:, :-1] & ~is_pickup[:, 1:] & (visits[:, 1:] != 0),
            lambda row, at: f"node {visits[row, at + 1]} gets its delivery after a pickup",
        )
        if self.linehaul_required is not None:
            audit.forbid(
                is_pickup & (audit.path[:, :-2] == 0),
                lambda row, at: f"node {visits[row, at]} starts a route that has pickups only",
            )

    def _audit_windows(self, audit: Audit) -> None:
        stops, arrivals, closes = audit.path[:, 1:], self._arrivals(audit), self.windows()[..., 1]
        is_due = (stops != 0) | (not self.is_open)
        latest = np.take_along_axis(self._latest_arrivals(), stops, axis=1)

        def describe(row: int, at: int) -> str:
            node, late = stops[row, at], arrivals[row, at]
            if np.isinf(late):
                return "there is no arc from node {} to node {}".format(*audit.path[row, at:])
            who = f"node {node}" if node else f"from node {audit.path[row, at]}, the depot"
            return f"{who} is reached at {moment(late)}, but closes at {moment(closes[row, node])}"

        audit.forbid(is_due & ((arrivals > latest) | np.isinf(arrivals)), describe)

    def _arrivals(self, audit: Audit) -> Floats:
        stops, opens = audit.path[:, 1:], self.windows()[..., 0]
        travel = self.duration(audit.path[:, :-1], stops).T.copy()
        ready, service = (np.take_along_axis(x, stops, 1).T for x in (opens, self.services()))
        leaving = start = opens[:, 0]
        for step, node in enumerate(stops.T):
            travel[step] += leaving
            leaving = np.where(node, np.maximum(travel[step], ready[step]) + service[step], start)
        return travel.T


def moment(time: float) -> str:
    """In words that a reader of a file with clock times finds, and puts as a clock shows them."""
    return f"time {time:.10g}"
