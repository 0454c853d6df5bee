"""Best fit in the lowest gap (Burke, Kendall and Whitwell 2004), aimed at the ideal box.

A pass fills a frame from the bottom up. Where several boxes fit equally well, an order of
preference decides. Further passes swap two boxes in that order or stretch the frame, and keep
the change if it is no worse (Leung and Zhang 2011).
"""

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.randomness import below, streams, uniform
from routebench.packing import stacking
from routebench.packing.fitting import contact, frame_around, least_growth, upper_bound
from routebench.packing.stacking import TURNS, Stacks, Triple
from routebench.problems import Packing, Placements

_EMPTY, _WORK, _BEST = _SLOTS = range(3)


def pack(instances: Packing, samples: int, seed: int) -> Placements:
    stacks = stacking.new_stacks(instances, len(_SLOTS))
    _pack(stacks, samples, streams(instances, seed))
    return stacking.placements_of(stacks, slice(_BEST, None, len(_SLOTS)))


@kernel
def _pack(stacks: Stacks, samples: int, rngs: Words) -> None:
    moves = np.empty(TURNS * stacks.corners.shape[1], np.int32)
    for row in range(len(rngs)):
        home, rng = 3 * row, rngs[row]
        order, stretch = np.arange(stacks.waiting.shape[1], dtype=np.int32), np.zeros(3)
        best = (-np.inf, 0.0)
        for sample in range(samples):
            new_order, new_stretch = order.copy(), stretch.copy()
            if sample:
                _vary(stacks, home, new_order, new_stretch, best[0], rng)
            stacking.copy_stack(stacks, home + _EMPTY, home + _WORK)
            value = _fill(stacks, home + _WORK, new_order, new_stretch, best[0], moves)
            if value >= best:
                best, order, stretch = value, new_order, new_stretch
                stacking.copy_stack(stacks, home + _WORK, home + _BEST)
            if best[0] == 1:
                break


@helper
def _vary(stacks: Stacks, slot: int, order: Ints, stretch: Floats, best: float, rng: Words) -> None:
    for _ in range(1 + below(rng, 3)):
        a, b = below(rng, len(order)), below(rng, len(order))
        order[a], order[b] = order[b], order[a]
    if uniform(rng) < 0.2:
        # No frame that is longer than this on one axis can beat the best.
        most = 4 * (1 - max(best, 0.5)) * stacks.status[slot].side
        stretch[0] = stretch[1] = stretch[2] = 0
        stretch[below(rng, 2) * 2 if stacks.flat else below(rng, 3)] = most * (2 * uniform(rng) - 1)


@subroutine
def _fill(
    stacks: Stacks, slot: int, order: Ints, stretch: Floats, best: float, moves: Ints
) -> tuple[float, float]:
    """Return the score, and to break ties the volume that went in before the frame last grew."""
    status, packed, in_time = stacks.status[slot], 0.0, 0.0
    aim = 0.0, 0.0, 0.0
    if max(stretch[0], stretch[1], stretch[2]) > 0:
        aim = (
            _aim(status.side, stretch[0]),
            _aim(status.side, stretch[1]),
            _aim(status.side, stretch[2]),
        )
    for _ in order:
        x, y, z = frame_around(stacks, slot)
        move = _best_fit(stacks, slot, order, (max(x, aim[0]), max(y, aim[1]), max(z, aim[2])))
        if move < 0:
            in_time = packed
            for item in order:
                if stacks.waiting[slot, item]:
                    least_growth(stacks, slot, item, moves)
                    break
            move = moves[0]
        stacking.place(stacks, slot, move)
        packed += stacks.items[status.instance, stacks.boxes[slot, status.placed - 1].tag].volume
        if upper_bound(stacks, slot) < best:
            break
    return upper_bound(stacks, slot), in_time


@helper
def _aim(side: float, stretch: float) -> float:
    return side + stretch if stretch else 0.0


@subroutine
def _best_fit(stacks: Stacks, slot: int, order: Ints, frame: Triple) -> int:
    """In the lowest corner where anything fits: the box that fills it out and lines up best."""
    status, corners, best, chosen = stacks.status[slot], stacks.corners[slot], -1, -1
    for k in range(status.corners):
        if chosen >= 0 and not stacking.same_corner(corners[k - 1], corners[k]):
            break
        for item in order:
            record = stacks.items[status.instance, item]
            for turn in range(record.turns if stacks.waiting[slot, item] else 0):
                if stacking.fits(stacks, slot, corners[k], record.extents[turn], frame):
                    move = stacking.move_of(stacks, item, turn, k)
                    low, high = stacking.span_of(stacks, slot, move)
                    fit = min(contact(stacks, slot, low, high).level, 2)
                    for axis in range(3):
                        gap = min(corners[k].high[axis], frame[axis]) - high[axis]
                        fit += (1 + (axis < 2)) * (gap <= status.slack)
                    if fit > best:
                        best, chosen = fit, move
    return chosen
