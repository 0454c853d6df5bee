"""What keeps a search's work local: each node's nearest nodes, and numbering by position."""

import numpy as np
from numpy.typing import NDArray

from routebench.kernels.distances import Space
from routebench.problems import Instances, Metric

from .compiled import MOST_TABULATED

_MOST_TABULATED_IF_SLOW = 1500
_SIMPLE = Metric.EXACT, Metric.ROUNDED, Metric.CEILING, Metric.DIMACS
_ROWS_AT_ONCE = 256


def search_space(instance: Instances, most_tabulated: int = MOST_TABULATED) -> Space:
    if instance.matrix is None:
        most = most_tabulated if instance.metric in _SIMPLE else _MOST_TABULATED_IF_SLOW
        if instance.nodes <= most:
            return Space(int(Metric.MATRIX), instance.distance_matrix()[0])
    return Space(int(instance.metric), instance.geometry[0])


def spatial_order(instance: Instances) -> NDArray[np.intp] | None:
    """The nodes along a k-d tree, with a depot still first. None for a small or placeless one."""
    if instance.matrix is not None or instance.nodes <= MOST_TABULATED:
        return None
    from scipy.spatial import KDTree

    first = int(instance.has_depot)
    order = KDTree(instance.plane()[0, first:], leafsize=2).indices + first
    return np.append(np.arange(first), order)


def nearest_nodes(
    instance: Instances, space: Space, count: int, *, inbound: bool = False
) -> NDArray[np.uint32]:
    """A row for each node of one instance: itself, and then the others from near to far.

    In a matrix, near is by the way there and back, or by the way to the node if `inbound`.
    """
    nodes = np.arange(instance.nodes)
    count = min(count, instance.nodes)
    if space.metric == Metric.MATRIX:
        blocks = np.split(nodes, nodes[_ROWS_AT_ONCE::_ROWS_AT_ONCE])
        nearest = np.vstack([_from_matrix(space.data, rows, count, inbound) for rows in blocks])
    else:
        from scipy.spatial import KDTree

        points = instance.plane()[0]
        nearest = KDTree(points).query(points, count)[1].reshape(len(nodes), -1).astype(np.uint32)
        # Among points that coincide, any may have come first.
        np.copyto(nearest, nearest[:, :1].copy(), where=nearest == nodes[:, None])
        nearest[:, 0] = nodes
    return np.ascontiguousarray(nearest, np.uint32)


def _from_matrix(
    matrix: np.ndarray, rows: NDArray[np.intp], count: int, inbound: bool
) -> NDArray[np.uint64]:
    # Lengths sort like their bits. With the node in the lowest ones, ties are settled everywhere.
    node_bits, block = np.uint64(2**16 - 1), slice(rows[0], rows[-1] + 1)
    lengths = np.abs(matrix[:, block].T + (0 if inbound else matrix[block]), order="C")
    keys = (lengths.view(np.uint64) | node_bits) + np.uint64(1)
    keys[range(len(rows)), rows] = 0
    keys |= np.arange(len(matrix), dtype=np.uint64)
    keys.sort(axis=1)
    return np.asarray(keys[:, :count] & node_bits)
