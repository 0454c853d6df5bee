"""A delivery instance's limits, in the form that kernels take."""

from typing import NamedTuple, Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.problems.deliveries import Deliveries
from routebench.solver.slack import LOAD_SLACK, ROUTE_LENGTH_SLACK


class Limits(NamedTuple):
    """One row per instance."""

    demand: Floats
    capacity: Floats
    max_length: Floats
    service_time: Floats

    @classmethod
    def of(cls, instances: Deliveries) -> Self:
        capacity = instances.capacity + LOAD_SLACK * instances.load_slack()
        max_length = np.asarray(instances.length_limit() * (1 + ROUTE_LENGTH_SLACK))
        return cls(instances.demand, capacity, max_length, instances.stop_time())
