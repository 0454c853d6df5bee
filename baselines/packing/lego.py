"""The greedy packer that Laterre et al. (2018) compare with, after Hu et al. (2017).

The largest box goes first. Then each box has its place of least surface, and the one goes in that
leaves the least waste in the bounding box.
"""

import numpy as np

from routebench.common.arrays import Ints
from routebench.kernels.compiling import helper, kernel
from routebench.packing import stacking
from routebench.packing.fitting import least_growth, reach_with, surface
from routebench.packing.stacking import TURNS, Stacks
from routebench.problems import Packing, Placements


def pack(instances: Packing) -> Placements:
    stacks = stacking.new_stacks(instances, 1)
    _pack(stacks)
    return stacking.placements_of(stacks, slice(None))


@kernel
def _pack(stacks: Stacks) -> None:
    count, n = stacks.waiting.shape
    moves = np.empty(TURNS * stacks.corners.shape[1], np.int32)
    for slot in range(count):
        for step in range(n):
            least, chosen = np.inf, 0
            for item in range(n if step else 1):
                if stacking.is_next(stacks, slot, item):
                    move = _of_least_surface(stacks, slot, item, moves)
                    x, y, z = reach_with(stacks, slot, stacking.span_of(stacks, slot, move)[1])
                    waste = x * y * z - stacks.items[slot, item].volume
                    if waste < least:
                        least, chosen = waste, move
            stacking.place(stacks, slot, chosen)


@helper
def _of_least_surface(stacks: Stacks, slot: int, item: int, moves: Ints) -> int:
    """First that of the least box which has room for the other boxes too: with the bounding box's
    alone, many small boxes end up as a slab. Of equal places, the one nearest to the origin."""
    least, chosen = (np.inf, 0.0), 0
    for move in moves[: least_growth(stacks, slot, item, moves)]:
        high = stacking.span_of(stacks, slot, move)[1]
        cost = surface(stacks, reach_with(stacks, slot, high)), high[0] + high[1] + high[2]
        if cost < least:
            least, chosen = cost, move
    return chosen
