"""What CVRP and SDVRP share: the instances, and the limits on each route."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.problems.base import Instances
from routebench.problems.batch import LENGTH, PER_INSTANCE, PER_NODE, Trait
from routebench.problems.checking import Audit
from routebench.problems.generators import Draw, by_size, with_depot
from routebench.problems.tolerances import TOLERANCE, load_slack

_CAPACITIES = {10: 20.0, 20: 30.0, 50: 40.0, 100: 50.0}


@dataclass(frozen=True, kw_only=True, eq=False)
class Deliveries(Instances):
    """Instances with vehicles.

    Args:
        demand: By instance and node.
        capacity: Of each vehicle, by instance, like the limits that follow.
        max_length: Of each route.
        service_time: At each visit. It counts towards `max_length`, and not the objective.
        vehicles: The most routes.
    """

    options = ("layout", "capacity")

    demand: Floats = field(metadata=PER_NODE)
    capacity: Floats = field(metadata=PER_INSTANCE)
    max_length: Floats | None = field(default=None, metadata=PER_INSTANCE | LENGTH)
    service_time: Floats | None = field(default=None, metadata=PER_INSTANCE)
    vehicles: Floats | None = field(default=None, metadata=PER_INSTANCE)

    @classmethod
    def generate(cls, draw: Draw) -> Self:
        coords = draw.depot_and_customers()
        demand = draw.rng.randint(1, 10, size=(draw.count, draw.n)).astype(np.float64)
        capacity = draw.capacity or round(by_size(_CAPACITIES, max(draw.n, min(_CAPACITIES))))
        return cls(
            coords=coords, demand=with_depot(demand), capacity=np.full(draw.count, float(capacity))
        )

    def traits(self) -> set[Trait]:
        limits = {Trait.LENGTH_LIMIT: self.max_length, Trait.FLEET_LIMIT: self.vehicles}
        return super().traits() | {trait for trait, limit in limits.items() if limit is not None}

    def validate(self) -> None:
        super().validate()
        if not self.capacity.all():
            raise InputError("the capacity must be above zero")
        if self.demand[:, 0].any():
            raise InputError("the depot cannot have a demand")
        if self.vehicles is not None:
            room = self.vehicles * (self.capacity + self.load_slack())
            if (self.demand.sum(axis=1) > room).any():
                raise InputError("no solution exists: the fleet cannot carry the total demand")

    def load_slack(self) -> Floats:
        return load_slack(self.demand, self.capacity)

    def length_limit(self) -> Floats:
        return np.full(len(self), np.inf) if self.max_length is None else self.max_length

    def stop_time(self) -> Floats:
        return np.zeros(len(self)) if self.service_time is None else self.service_time

    def _audit_routes(self, audit: Audit, loads: Floats) -> None:
        audit.forbid_empty_routes()
        audit.forbid_routes_above(audit.per_route(loads), self.capacity, self.load_slack(), "load")
        if self.max_length is not None:
            stops = audit.per_route(audit.visits != 0)
            spans = audit.per_route(audit.legs) + stops * self.stop_time()[:, None]
            audit.forbid_routes_above(spans, self.max_length, TOLERANCE * self.max_length, "length")
        if (fleet := self.vehicles) is not None:
            used = np.count_nonzero(audit.per_route(audit.visits != 0), axis=1)
            audit.forbid(
                used > fleet,
                lambda row, _: f"{used[row]} routes are used, but the fleet is {fleet[row]:.0f}",
            )
