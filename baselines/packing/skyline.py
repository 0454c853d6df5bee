"""Best fit in the lowest gap (Burke, Kendall and Whitwell 2004), aimed at the ideal box.

A pass fills a frame from the bottom up. Where several boxes fit equally well, an order of
preference decides. Further passes swap two boxes in that order or stretch the frame, and keep
the change if it is no worse (Leung and Zhang 2011).
"""

import time

import numpy as np

from routebench.common.arrays import Floats, Ints, Words
from routebench.kernels.clock import now
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.randomness import below, streams, uniform
from routebench.packing import stacking
from routebench.packing.fitting import contact, frame_around, least_growth, upper_bound
from routebench.packing.stacking import TURNS, Stacks, Triple
from routebench.problems import Packing, Placements

_EMPTY, _WORK, _BEST = _SLOTS = range(3)


def pack(instances: Packing, samples: int, seed: int, seconds: float) -> Placements:
    """`seconds` are for each instance. The first one's begin before the preparation."""
    started = time.clock_gettime(time.CLOCK_MONOTONIC)
    stacks = stacking.new_stacks(instances, len(_SLOTS))
    _pack(stacks, samples, streams(instances, seed), started, seconds)
    for slot in range(_BEST, len(stacks.status), len(_SLOTS)):
        if stacks.status["placed"][slot] < instances.n:
            _add_columns(stacks, slot)
    return stacking.placements_of(stacks, slice(_BEST, None, len(_SLOTS)))


def _add_columns(stacks: Stacks, slot: int) -> None:
    """Stand the boxes that there was no time for in columns beside the others."""
    status, items = stacks.status[slot], stacks.items[stacks.status["instance"][slot]]
    waiting = np.flatnonzero(stacks.waiting[slot])
    sizes = items["extents"][waiting, 0]
    order = np.lexsort((-sizes[:, 1], -sizes[:, 0]))
    waiting, sizes, side = waiting[order], sizes[order], status["side"]
    x, y, first = status["reach"][0], 0.0, 0
    while first < len(waiting):
        tops = sizes[first:, 2].cumsum()
        column = slice(first, first + max(int(np.searchsorted(tops, side + status["slack"])), 1))
        own = sizes[column]
        base = own.max(axis=0)
        if y and y + base[1] > side + status["slack"]:
            x, y = status["reach"][0], 0.0
        low = (x, y, 0) + (base - own) / 2
        low[:, 2] = tops[: len(own)] - own[:, 2]
        boxes = stacks.boxes[slot, status["placed"] :][: len(own)]
        boxes["low"], boxes["high"], boxes["tag"] = low, low + own, waiting[column]
        status["reach"] = np.maximum(status["reach"], boxes["high"].max(axis=0))
        status["placed"] += len(own)
        y, first = y + base[1], column.stop


@kernel
def _pack(stacks: Stacks, samples: int, rngs: Words, started: float, seconds: float) -> None:
    moves = np.empty(TURNS * stacks.corners.shape[1], np.int32)
    for row in range(len(rngs)):
        home, rng = 3 * row, rngs[row]
        order, stretch = np.arange(stacks.waiting.shape[1], dtype=np.int32), np.zeros(3)
        best, deadline = (-np.inf, 0.0), (now() if row else started) + seconds
        for sample in range(samples):
            new_order, new_stretch = order.copy(), stretch.copy()
            if sample:
                _vary(stacks, home, new_order, new_stretch, best[0], rng)
            stacking.copy_stack(stacks, home + _EMPTY, home + _WORK)
            value = _fill(stacks, home + _WORK, new_order, new_stretch, best[0], moves, deadline)
            if value >= best:
                best, order, stretch = value, new_order, new_stretch
                stacking.copy_stack(stacks, home + _WORK, home + _BEST)
            if best[0] == 1 or is_past(deadline):
                break


@helper
def is_past(deadline: float) -> bool:
    return bool(deadline < np.inf and now() > deadline)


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
    stacks: Stacks,
    slot: int,
    order: Ints,
    stretch: Floats,
    best: float,
    moves: Ints,
    deadline: float,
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
        if is_past(deadline):
            return -np.inf, 0.0
        x, y, z = frame_around(stacks, slot)
        move = _best_fit(
            stacks, slot, order, (max(x, aim[0]), max(y, aim[1]), max(z, aim[2])), moves
        )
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
def _best_fit(stacks: Stacks, slot: int, order: Ints, frame: Triple, tried: Ints) -> int:
    """In the lowest corner where anything fits: the box that fills it out and lines up best."""
    status, corners, best, chosen = stacks.status[slot], stacks.corners[slot], -1, -1
    tried[: len(order)] = -1  # By the first of an item's copies: the corner that one was tried in.
    for k in range(status.corners):
        if chosen >= 0 and not stacking.same_corner(corners[k - 1], corners[k]):
            break
        for item in order:
            record = stacks.items[status.instance, item]
            if not stacks.waiting[slot, item] or tried[item - record.copies] == k:
                continue
            tried[item - record.copies] = k
            for turn in range(record.turns):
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
