"""`polish=2opt`: 2-opt within each route of any solver's answer."""

import numpy as np

from routebench.common.arrays import Flags, Floats, Ints
from routebench.kernels.compiling import kernel
from routebench.kernels.distances import Space, spaces
from routebench.problems import END, Instances, Routes

from .tour_moves import two_opt


def two_opt_routes(instances: Instances, routes: Routes) -> Routes:
    """Faulty solutions stay as they are, for the checker to report."""
    sound = ~np.isnan(instances.check(routes).objective)
    options = instances.has_depot, instances.matrix is not None
    order = _orders(*spaces(instances), np.ascontiguousarray(routes.visits), sound, *options)
    amounts = routes.quantities
    return Routes(
        np.take_along_axis(routes.visits, order, 1),
        None if amounts is None else np.take_along_axis(amounts, order, 1),
    )


@kernel
def _orders(
    metric: int, geometry: Floats, visits: Ints, sound: Flags, has_depot: bool, directed: bool
) -> Ints:
    """For each place in the polished solutions, the place that its visit had before."""
    count, width = visits.shape
    orders, tour = np.empty((count, width), np.int32), np.zeros(width + 1, np.int32)
    # A route may visit a node twice, so each node keeps a stack of its places.
    latest, earlier = np.zeros(geometry.shape[1], np.int32), np.zeros(width, np.int32)
    for row in range(count):
        orders[row], size = np.arange(width), int(has_depot)
        for place in range(width + 1 if sound[row] else 0):
            node = visits[row, place] if place < width else END
            if node >= int(has_depot):
                tour[size], size = node, size + 1
                earlier[place], latest[node] = latest[node], place
                continue
            two_opt(Space(metric, geometry[row]), tour, size, directed)
            for at in range(int(has_depot), size):
                orders[row, place - size + at] = latest[tour[at]]
                latest[tour[at]] = earlier[latest[tour[at]]]
            size = int(has_depot)
    return orders
