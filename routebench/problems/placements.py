"""The form of a packing."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Floats
from routebench.problems.solutions import Solutions


@dataclass(frozen=True)
class Placements(Solutions):
    """For each box, in the instance's order: its lowest corner, then its extent along each axis.

    The array may be given by instance, box and number. It is kept with one row an instance.
    """

    fillers = {"placements": np.nan}

    placements: Floats

    def __post_init__(self) -> None:
        given = np.asarray(self.placements, np.float64)
        if given.ndim not in (2, 3):
            raise ValueError("each packing must be a list with a corner and extents for each box")
        object.__setattr__(self, "placements", given.reshape(len(given), given[:1].size))

    def lengths(self) -> NDArray[np.intp]:
        return np.where(np.isnan(self.placements).all(axis=1), 0, self.placements.shape[1])
