"""What the routing problems share: nodes, and the distances between them."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.problems.batch import NO_ARRAY, SET_SIZE, Batch, Trait
from routebench.problems.metrics import Metric, between
from routebench.problems.routes import Routes


@dataclass(frozen=True, kw_only=True, eq=False)
class Instances(Batch):
    """Routing instances. Arrays over nodes include the depot, as node 0, where there is one.

    Generators draw their numbers in the order that Kool et al. do.

    Args:
        coords: By instance, node and axis.
        matrix: By instance, origin and target. It takes the place of the coordinates' distances.
            `inf` means that there is no such arc.
        metric: How distances follow from coordinates. By default Euclidean, and not rounded.
    """

    form = Routes
    options: ClassVar[tuple[str, ...]] = ("layout",)
    usual_sizes: ClassVar[tuple[int, ...]] = 20, 50, 100
    max_n = 100_000
    block = SET_SIZE
    has_distances = True
    has_depot: ClassVar[bool] = True

    coords: Floats | None = field(default=None, metadata={"shape": ("nodes", 2), "signed": True})
    matrix: Floats | None = field(
        default=None, metadata={"shape": ("nodes", "nodes"), "may_be_infinite": True}
    )
    metric: Metric = field(default=Metric.EXACT, metadata=NO_ARRAY)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.matrix is not None:
            object.__setattr__(self, "metric", Metric.MATRIX)
            square = self.matrix.ndim == 3 and self.matrix.shape[1] == self.matrix.shape[2]
            if square and self.matrix.diagonal(0, 1, 2).any():  # Staying put costs nothing.
                object.__setattr__(self, "matrix", self.distance_matrix())

    def complete(self, routes: Routes) -> Routes:
        return Routes(routes.visits)

    def traits(self) -> set[Trait]:
        found = set()
        if self.coords is None:
            found.add(Trait.NO_COORDINATES)
        if self.matrix is not None and not np.array_equal(self.matrix, self.matrix.mT):
            found.add(Trait.ASYMMETRIC)
        return found

    def finite(self) -> Self:
        """A missing arc becomes longer than any solution without one, and than any limit."""
        if self.matrix is None or self.matrix.max() < np.inf:
            return self
        exists = np.isfinite(self.matrix)
        beyond = 2 * self.nodes * self.matrix.max(axis=(1, 2), initial=0, where=exists)
        for name, values in self.arrays().items():
            if self.array_fields()[name].get("is_length"):
                beyond += values.reshape(len(self), -1).sum(axis=1)
        too_long = np.floor(beyond + 1)[:, None, None]
        return replace(self, matrix=np.where(exists, self.matrix, too_long))

    def renumbered(self, order: NDArray[np.intp]) -> Self:
        """With node `order[k]` as node k."""
        arrays: dict[str, Any] = self.arrays()
        for name in arrays:
            for axis, size in enumerate(self.array_fields()[name]["shape"], 1):
                if size == "nodes":
                    arrays[name] = arrays[name].take(order, axis)
        return replace(self, **arrays)

    @property
    def geometry(self) -> Floats:
        """The array that distances come from."""
        source = self.coords if self.matrix is None else self.matrix
        if source is None:
            raise InputError("instances need coordinates or a distance matrix")
        return source

    def plane(self) -> Floats:
        """Coordinates on a flat map, for methods that look at positions, and for drawing."""
        if self.coords is None:
            raise InputError("the instance has no coordinates")
        if self.metric not in (Metric.GEO, Metric.SPHERE):
            return self.coords
        latitude, longitude = self.coords[..., 0], self.coords[..., 1]
        east = (longitude - longitude[:, :1] + 180) % 360 - 180
        return np.dstack(
            [east * np.cos(np.radians(latitude.mean(axis=1, keepdims=True))), latitude]
        )

    def whole_distances(self) -> bool:
        if self.matrix is not None:
            return all((row == np.trunc(row)).all() for row in self.matrix.transpose(1, 0, 2))
        return self.metric not in (Metric.EXACT, Metric.SPHERE, Metric.DIMACS)

    @property
    def nodes(self) -> int:
        return int(self.geometry.shape[1])

    @property
    def n(self) -> int:
        return self.nodes - self.has_depot

    def distance(self, origins: ArrayLike, targets: ArrayLike) -> Floats:
        """Distances between nodes, given as index arrays that broadcast to (instances, any)."""
        first = np.arange(len(self))[:, None] * self.nodes
        start, end = first + np.asarray(origins), first + np.asarray(targets)
        if self.matrix is not None:
            lengths = self.matrix.take(start * self.nodes + np.asarray(targets))
        else:
            points = self.geometry.view(np.complex128)  # One look-up for both coordinates.
            a, b = points.take(start), points.take(end)
            lengths = between(self.metric, a.real, a.imag, b.real, b.imag)
        return np.where(start == end, 0.0, lengths)

    def distance_matrix(self) -> Floats:
        if self.matrix is not None:
            matrix = self.matrix.copy()
        else:
            x, y = self.geometry[..., :1], self.geometry[..., 1:]
            matrix = between(self.metric, x, y, x.mT, y.mT)
        matrix[:, range(self.nodes), range(self.nodes)] = 0
        return matrix

    def _kind(self) -> tuple[str, ...]:
        return self.name, self.metric.name
