"""An instance as the tour search sees it: distances, and each node's candidate neighbours."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints
from routebench.kernels.compiling import helper, kernel
from routebench.kernels.distances import Space, distance
from routebench.problems import Instances, Trait

from ...neighbors import nearest_nodes, search_space

CANDIDATES = 10
# So many are the nearest. Where there are coordinates, the others lead out of a cluster.
_NEAREST = 5
_SECONDS_TO_TRIANGULATE_A_NODE = 1e-5


class Graph(NamedTuple):
    """`near` holds a node's likeliest predecessors, the nearest first, and `lengths` their arcs."""

    space: Space
    directed: bool
    near: Ints
    lengths: Floats
    # Whether nodes with close numbers lie close together.
    is_sorted: bool


def graph_of(instance: Instances, is_sorted: bool, seconds: float) -> Graph:
    space, directed = search_space(instance), Trait.ASYMMETRIC in instance.traits()
    nearest = nearest_nodes(instance, space, CANDIDATES + 1, inbound=True)[:, 1:].astype(np.int32)
    starts, others = np.zeros(instance.nodes + 1, np.int32), np.zeros(0, np.int32)
    if is_sorted and instance.nodes * _SECONDS_TO_TRIANGULATE_A_NODE < seconds / 15:
        starts, others = _delaunay_neighbors(instance.plane()[0])
    return Graph(space, directed, *_candidates(space, nearest, starts, others), is_sorted)


def _delaunay_neighbors(points: Floats) -> tuple[Ints, Ints]:
    from scipy.spatial import Delaunay

    # Without a little noise, points on a line or a grid have no triangulation, or a slow one.
    centred = points - np.median(points, axis=0)
    scaled = centred / (np.abs(centred).max() or 1.0)
    noise = np.random.RandomState(0).uniform(-1e-7, 1e-7, points.shape)
    starts, others = Delaunay(scaled + noise, qhull_options="QJ").vertex_neighbor_vertices
    return starts.astype(np.int32), others.astype(np.int32)


@kernel
def _candidates(space: Space, nearest: Ints, starts: Ints, others: Ints) -> tuple[Ints, Floats]:
    """Each node's `others` take the places of the last of its `nearest`."""
    nodes, width = nearest.shape
    lengths = np.empty((nodes, width))
    for node in range(nodes):
        row, free = nearest[node], width
        for other in others[starts[node] : starts[node + 1]]:
            is_new = True
            for rank in range(width):
                is_new &= row[rank] != other
            if is_new and free > _NEAREST + 2:
                free -= 1
                row[free] = other
        for rank in range(width):
            other, at = row[rank], rank
            length = distance(space, other, node)
            while at and lengths[node, at - 1] > length:
                row[at], lengths[node, at], at = row[at - 1], lengths[node, at - 1], at - 1
            row[at], lengths[node, at] = other, length
    return nearest, lengths


@helper
def wrapped(place: int, nodes: int) -> int:
    """`place % nodes`, for a place that is less than one round out."""
    return place + nodes if place < 0 else place - nodes if place >= nodes else place


@helper
def tour_length(graph: Graph, order: Ints) -> float:
    length = distance(graph.space, order[-1], order[0])
    for place in range(1, len(order)):
        length += distance(graph.space, order[place - 1], order[place])
    return length
