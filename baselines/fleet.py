"""A delivery instance's limits, in the form that kernels take."""

from typing import NamedTuple, Self

import numpy as np

from routebench.common.arrays import Floats
from routebench.problems.deliveries import Deliveries


class Limits(NamedTuple):
    """One row per instance."""

    demand: Floats
    capacity: Floats
    max_length: Floats
    service_time: Floats

    @classmethod
    def of(cls, instances: Deliveries) -> Self:
        # A sum of fractions may pass an exact fit by a rounding error.
        capacity = instances.capacity + 1e-6 * instances.load_slack()
        max_length = np.asarray(instances.length_limit() * (1 + 1e-11))
        return cls(instances.demand, capacity, max_length, instances.stop_time())
