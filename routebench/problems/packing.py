"""Packing boxes so that the box around them is as close as can be to a square or a cube."""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import permutations
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np

from routebench.common.arrays import Flags, Floats
from routebench.common.errors import InputError, refuse_broken
from routebench.problems.batch import PER_INSTANCE, Batch, Trait, Verdict
from routebench.problems.generators import Draw
from routebench.problems.placements import Placements
from routebench.problems.tolerances import TOLERANCE

MAX_BIN = 1000

_PAPER_BIN = 10
_EDGE_RANGE, _MOST_EDGE_RATIO = (1e-30, 1e30), 1e5
_PAIRS_AT_ONCE = 1 << 18


class Rotation(IntEnum):
    ANY = 0
    # The height stays the height.
    UPRIGHT = 1
    NONE = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Packing(Batch):
    """Boxes to pack. The last axis points up, from a floor at 0.

    Args:
        sizes: By instance, box and axis.
        rotation: By instance and box: 0 if it may turn freely, 1 if it stays upright, 2 if fixed.
        weight: By instance and box. By default a box weighs as much as its volume.
        max_offset: How far the centre of gravity may be from the middle, horizontally, by instance.
    """

    form = Placements
    maximise = True
    perfect = 1.0
    options = ("bin",)
    usual_sizes = 10, 20, 30, 50
    max_n = 2000
    block = 200
    axes: ClassVar[int]

    sizes: Floats = field(metadata={"shape": ("n", "axes")})
    rotation: Floats | None = field(default=None, metadata={"shape": ("n",)})
    weight: Floats | None = field(default=None, metadata={"shape": ("n",)})
    max_offset: Floats | None = field(default=None, metadata=PER_INSTANCE)

    @classmethod
    def generate(cls, draw: Draw) -> Self:
        """Cut the bin (Laterre et al. 2018). A cut is the likelier, the farther from the middle."""
        side = draw.bin or cls.usual_bin(draw.n)
        if side**cls.axes < draw.n:
            raise InputError(f"a bin of side {side} cannot be cut into {draw.n} whole boxes")
        sizes, rows = np.full((draw.count, draw.n, cls.axes), float(side)), np.arange(draw.count)
        volumes, places = sizes.prod(axis=2), np.arange(side + 1)

        def pick(weights: Floats) -> Any:
            sums = weights.cumsum(axis=1)
            return np.argmax(sums > draw.rng.uniform(size=(draw.count, 1)) * sums[:, -1:], axis=1)

        for new in range(1, draw.n):
            box = pick(volumes[:, :new] * (volumes[:, :new] > 1))
            edges = sizes[:, new] = sizes[rows, box]
            axis = pick(edges * (edges > 1))
            length = edges[rows, axis, None]
            cut = pick((np.abs(places - length / 2) + 1e-9) * (places > 0) * (places < length))
            sizes[rows, new, axis], sizes[rows, box, axis] = cut, length[:, 0] - cut
            for part in (box, new):
                volumes[rows, part] = sizes[rows, part].prod(axis=1)
        for along, shape in ((1, (draw.count, draw.n, 1)), (2, sizes.shape)):
            sizes = np.take_along_axis(sizes, draw.rng.uniform(size=shape).argsort(along), along)
        return cls(sizes=sizes)

    @classmethod
    def usual_bin(cls, n: int) -> int:
        """A bin holds no more boxes than it has cells, so for large n it grows."""
        return max(_PAPER_BIN, ceil(float((2 * n) ** (1 / cls.axes))))

    @property
    def geometry(self) -> Floats:
        return self.sizes

    @property
    def n(self) -> int:
        return int(self.sizes.shape[1])

    def traits(self) -> set[Trait]:
        return set() if self.max_offset is None else {Trait.BALANCE}

    def validate(self) -> None:
        super().validate()
        shortest, longest = self.sizes.min(axis=(1, 2)), self.sizes.max(axis=(1, 2))
        broken = {
            f"a packing is limited to {self.max_n:,} boxes": self.n > self.max_n,
            "a box's edges must be from {:g} to {:g}".format(*_EDGE_RANGE): (
                shortest.min() < _EDGE_RANGE[0] or longest.max() > _EDGE_RANGE[1]
            ),
            f"no edge may be more than {_MOST_EDGE_RATIO:,.0f} times as long as another": (
                (longest > _MOST_EDGE_RATIO * shortest).any()
            ),
            "a rotation is 0 for any, 1 for upright or 2 for none": (
                self.rotation is not None and not np.isin(self.rotation, list(Rotation)).all()
            ),
            "the boxes cannot all weigh nothing": not self.weights().any(axis=1).all(),
        }
        refuse_broken(broken)

    def weights(self) -> Floats:
        return self.sizes.prod(axis=2) if self.weight is None else self.weight

    def ideal_side(self) -> Floats:
        """That of a square or cube with the boxes' volume."""
        volume = self.sizes.prod(axis=2).sum(axis=1)
        side: Floats = np.sqrt(volume) if self.axes == 2 else np.cbrt(volume)
        return side

    def orientations(self) -> tuple[Floats, Flags]:
        """Extents by instance, box, turn and axis; and which turns are allowed."""
        turns = np.array(list(permutations(range(self.axes))))
        freedom = np.add(turns[:, -1] == self.axes - 1, (turns == turns[0]).all(axis=1), dtype=int)
        rotation = np.zeros(self.sizes.shape[:2]) if self.rotation is None else self.rotation
        return self.sizes[..., turns], rotation[..., None] <= freedom

    def complete(self, solutions: Placements) -> Placements:
        given, due = solutions.placements, self.n * 2 * self.axes
        if given.shape[1] not in (0, due):
            raise InputError(f"a packing needs {2 * self.axes} numbers for each of {self.n} boxes")
        return solutions if given.size else Placements(np.full((len(given), due), np.nan))

    def boxes(self, solutions: Placements) -> tuple[Floats, Floats]:
        """Each box's lowest corner, and its extents."""
        values = self.complete(solutions).placements.reshape(len(self), self.n, 2, self.axes)
        return values[:, :, 0], values[:, :, 1]

    def check(self, solutions: Placements) -> Verdict:
        (low, extents), found = self.boxes(solutions), Verdict(np.empty(len(self)))
        slack = TOLERANCE * self.sizes.min(axis=(1, 2))[:, None, None]
        # Far enough from the origin, float64 could no longer tell a box's ends apart.
        stated = (np.abs(np.dstack([low, extents])) < 1e14 * slack).all(axis=2)
        found.forbid(~stated, lambda _, box: f"box {box} has no place, or one far out of range")
        low, extents = (np.where(stated[..., None], part, 1.0) for part in (low, extents))
        shapes, allowed = self.orientations()
        alike = (np.abs(shapes - extents[:, :, None]) <= slack[..., None]).all(axis=3)
        found.forbid(~alike.any(axis=2), lambda _, box: f"box {box} does not have its own size")
        found.forbid(~(alike & allowed).any(axis=2), lambda _, box: f"box {box} may not turn so")
        found.forbid(low[..., -1:] < -slack, lambda _, box: f"box {box} is below the floor")
        high, step = low + extents, max(1, _PAIRS_AT_ONCE // self.n**2)
        parts = (slice(start, start + step) for start in range(0, len(self), step))
        rivals, held = np.hstack([_contacts(low[at], high[at], slack[at]) for at in parts])
        found.forbid(rivals >= 0, lambda row, box: f"box {box} overlaps box {rivals[row, box]}")
        found.forbid(held == 0, lambda _, box: f"box {box} has nothing under its centre")
        first, last = low.min(axis=1), high.max(axis=1)
        if (limit := self.max_offset) is not None:
            weights = self.weights()[..., None]
            centre = ((low + high) * weights).sum(axis=1) / weights.sum(axis=1)
            offset = np.linalg.norm((centre - first - last)[:, :-1], axis=1) / 2
            found.forbid(
                offset > limit + slack.ravel(),
                lambda row, _: (
                    f"the load is {offset[row]:.6g} off-centre, above the limit of {limit[row]:g}"
                ),
            )
        ideal = np.repeat(self.ideal_side()[:, None], self.axes, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):  # Only in rows that are at fault.
            score = surface(ideal) / surface(last - first)
        return found.with_objective(np.where(score > 1 - 1e-9, 1.0, score))


def surface(extents: Floats) -> Floats:
    """Half the perimeter of a rectangle, or half the surface of a box."""
    sides: Floats = extents if extents.shape[-1] == 2 else extents * np.roll(extents, 1, axis=-1)
    return sides.sum(axis=-1)


def _contacts(low: Floats, high: Floats, slack: Floats) -> np.ndarray:
    """For each box, another that it overlaps or else -1; and whether it is supported."""
    overlap = ~np.eye(low.shape[1], dtype=bool)
    under = np.abs(low[:, :, None, -1] - high[:, None, :, -1]) <= slack
    for axis in range(low.shape[2]):
        start, end = low[:, :, None, axis], high[:, :, None, axis]
        overlap = overlap & (np.minimum(end, end.mT) - np.maximum(start, start.mT) > slack)
        if axis < low.shape[2] - 1:
            middle = (start + end) / 2
            under &= (middle >= start.mT - slack) & (middle <= end.mT + slack)
    held = under.any(axis=2) | (low[..., -1] <= slack[:, 0])
    return np.stack([np.where(overlap.any(axis=2), overlap.argmax(axis=2), -1), held])


@dataclass(frozen=True, kw_only=True, eq=False)
class Pack2D(Packing):
    """Rectangles, to be packed into the least perimeter."""

    name = "pack2d"
    axes = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Pack3D(Packing):
    """Boxes, to be packed into the least surface."""

    name = "pack3d"
    axes = 3
