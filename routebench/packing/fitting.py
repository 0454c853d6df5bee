"""How good a packing under way can still get, and how snugly a box sits in it."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Ints
from routebench.kernels.compiling import helper, subroutine
from routebench.packing.stacking import Stacks, Triple, imbalance, list_places, span_of

OPEN = np.inf, np.inf, np.inf


class Contact(NamedTuple):
    """The areas in which a box touches others, the floor or the walls, and how it lines up."""

    behind: Triple  # By axis, on the side of the origin.
    ahead: float
    twins: int  # Neighbours with which it shares a whole face.
    level: int  # Neighbours whose tops are as high as its own.
    flush: int  # Neighbours that end where it does, sideways.


@helper
def surface(stacks: Stacks, size: Triple) -> float:
    x, y, z = size
    return x + z if stacks.flat else x * y + y * z + z * x


@helper
def reach_with(stacks: Stacks, slot: int, high: Triple) -> Triple:
    reach = stacks.status[slot].reach
    return max(reach[0], high[0]), max(reach[1], high[1]), max(reach[2], high[2])


@helper
def frame_around(stacks: Stacks, slot: int, high: Triple = (0.0, 0.0, 0.0)) -> Triple:
    """The box of least surface that holds what is placed, a further corner, and all the volume."""
    (x, y, z), side = reach_with(stacks, slot, high), stacks.status[slot].side
    level, longest = side, max(x, y, z)
    if longest > side and stacks.flat:
        return max(x, side * side / longest), side, max(z, side * side / longest)
    if longest > side:
        section, second = side**3 / longest, x + y + z - longest - min(x, y, z)
        level = min(np.sqrt(section), section / second if second else np.inf)
    return max(x, level), max(y, level), max(z, level)


@helper
def score_of(stacks: Stacks, slot: int, size: Triple) -> float:
    side = stacks.status[slot].side
    score = surface(stacks, (side, side, side)) / surface(stacks, size)
    return 1.0 if score > 1 - 1e-9 else score


@subroutine
def upper_bound(stacks: Stacks, slot: int) -> float:
    """An upper bound on the score. One that is finished off balance gets below 0."""
    status = stacks.status[slot]
    excess = imbalance(stacks, slot) if status.placed == stacks.waiting.shape[1] else 0.0
    if excess > 0:
        return float(-excess / status.side)
    return score_of(stacks, slot, frame_around(stacks, slot))


@subroutine
def least_growth(stacks: Stacks, slot: int, item: int, moves: Ints) -> int:
    """Write the moves of an item that lower the bound least, and return their number."""
    end, best = 0, -1.0
    for move in moves[: list_places(stacks, slot, item, OPEN, moves)]:
        score = score_of(stacks, slot, frame_around(stacks, slot, span_of(stacks, slot, move)[1]))
        if score > best + 1e-9:
            end, best = 0, score
        if score >= best - 1e-9:
            moves[end], end = move, end + 1
    return end


@subroutine
def contact(stacks: Stacks, slot: int, low: Triple, high: Triple) -> Contact:
    slack = stacks.status[slot].slack
    dx, dy, dz = high[0] - low[0], high[1] - low[1], high[2] - low[2]
    left, back, under = dy * dz * (not low[0]), dx * dz * (not low[1]), dx * dy * (not low[2])
    ahead, twins, level, flush = 0.0, 0, 0, 0
    for box in stacks.boxes[slot, : stacks.status[slot].placed]:
        x = min(high[0], box.high[0]) - max(low[0], box.low[0])
        y = min(high[1], box.high[1]) - max(low[1], box.low[1])
        z = min(high[2], box.high[2]) - max(low[2], box.low[2])
        if min(x, y, z) < -slack or (x > slack) + (y > slack) + (z > slack) < 2:
            continue
        if max(box.low[0] - high[0], box.low[1] - high[1], box.low[2] - high[2]) >= -slack:
            ahead += x * y + y * z + z * x
        else:
            left, back, under = left + y * z, back + x * z, under + x * y
        ends = starts = 0
        for axis in range(3):
            same_end = abs(box.high[axis] - high[axis]) <= slack
            ends += same_end and not (stacks.flat and axis == 1)
            starts += same_end and abs(box.low[axis] - low[axis]) <= slack
        even = abs(box.high[2] - high[2]) <= slack
        twins, level, flush = twins + (starts == 2), level + even, flush + ends - even
    return Contact((left, back, under), ahead, twins, level, flush)
