"""Packings under way, and where the next box can go.

The free room is kept as its maximal empty boxes (Lai and Chan 1997), and a box goes in a corner
of one. All of this is in three dimensions: the boxes of a flat packing are equally deep.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Ints, Records
from routebench.kernels.compiling import helper, subroutine
from routebench.problems import Packing, Placements

Triple = tuple[float, float, float]

TURNS = 6
ITEM = np.dtype(
    [
        ("extents", np.float64, (TURNS, 3)),  # The first `turns` are allowed, and all differ.
        ("volume", np.float64),
        ("weight", np.float64),
        ("shortest", np.float64),
        ("longest", np.float64),
        ("turns", np.int32),
        ("box", np.int32),  # Its place in the instance.
        ("copies", np.int64),  # How many of the items just before it are the same.
    ]
)
# For a placed box `tag` is its item, and for a corner the placed box under it, or else -1.
BOX = np.dtype([("low", np.float64, (3,)), ("high", np.float64, (3,)), ("tag", np.int64)])
STATUS = np.dtype(
    [
        ("side", np.float64),  # Of the ideal box.
        ("slack", np.float64),
        ("max_offset", np.float64),
        ("reach", np.float64, (3,)),  # The bounding box.
        *((name, np.int64) for name in ("placed", "spaces", "corners", "instance")),
    ]
)


class Stacks(NamedTuple):
    """`items` are by instance, largest first. The other arrays have a slot for each packing."""

    flat: bool
    items: Records
    status: Records
    waiting: NDArray[np.bool_]
    boxes: Records
    spaces: Records
    # Where a box can go: a space, or the part of one above a box. From the bottom up.
    corners: Records
    scratch: Records


def new_stacks(instances: Packing, slots_each: int) -> Stacks:
    count, n, flat = len(instances) * slots_each, instances.n, instances.axes == 2
    side, room = instances.ideal_side(), (4 if flat else 12) * n + 16
    status, spaces = np.zeros(count, STATUS), np.empty((count, room), BOX)
    status["instance"] = rows = np.arange(count) // slots_each
    status["side"], status["slack"] = side[rows], 1e-7 * instances.sizes.min(axis=(1, 2))[rows]
    status["max_offset"] = np.inf if instances.max_offset is None else instances.max_offset[rows]
    status["spaces"] = status["corners"] = 1
    spaces[:, 0] = 0, np.inf, -1
    if flat:
        spaces["high"][:, 0, 1] = side[rows]
    corners = np.empty_like(spaces)
    corners[:, 0] = spaces[:, 0]
    placed = np.ones((count, n), bool), np.empty((count, n), BOX)
    return Stacks(flat, _items(instances), status, *placed, spaces, corners, np.empty(room, BOX))


def _items(instances: Packing) -> Records:
    (extents, allowed), sizes = instances.orientations(), instances.sizes
    same = (extents[:, :, :, None] == extents[:, :, None]).all(axis=4) & allowed[:, :, None]
    allowed &= ~np.tril(same, -1).any(axis=3)
    # Allowed turns come first, lying flat before standing up, whichever way the box was given.
    order = np.lexsort([*np.moveaxis(extents, 3, 0), ~allowed])
    extents = np.take_along_axis(extents * allowed[..., None], order[..., None], 2)
    if instances.axes == 2:
        extents = np.insert(extents, 1, instances.ideal_side()[:, None, None], axis=3)
    items = np.zeros(sizes.shape[:2], ITEM)
    items["extents"][:, :, : extents.shape[2]], items["turns"] = extents, allowed.sum(axis=2)
    items["volume"], items["weight"] = extents[:, :, 0].prod(axis=2), instances.weights()
    items["shortest"], items["longest"] = sizes.min(axis=2), sizes.max(axis=2)
    items["box"] = places = np.arange(instances.n)
    keys = np.dstack([items["weight"], extents.reshape(*items.shape, -1), -items["longest"]])
    order = np.lexsort([*np.moveaxis(keys, 2, 0), -items["volume"]])
    items, keys = np.take_along_axis(items, order, 1), np.take_along_axis(keys, order[..., None], 1)
    firsts = places[1:] * (keys[:, 1:] != keys[:, :-1]).any(axis=2)
    items["copies"][:, 1:] = places[1:] - np.maximum.accumulate(firsts, axis=1)
    return items


def placements_of(stacks: Stacks, slots: Any) -> Placements:
    """Of finished packings. One that is off balance gives way to a tower, which never is."""
    boxes, rows = stacks.boxes[slots], stacks.status["instance"][slots]
    items = stacks.items[rows[:, None], boxes["tag"]]
    low, extents = boxes["low"].copy(), boxes["high"] - boxes["low"]
    # Subtraction leaves rounding errors, so the box's own edges take their place.
    turn = np.abs(items["extents"] - extents[:, :, None]).sum(axis=3).argmin(axis=2)
    extents = np.take_along_axis(items["extents"], turn[..., None, None], 2)[:, :, 0]
    for row, slot in enumerate(np.arange(len(stacks.status))[slots]):
        if stacks.status["max_offset"][slot] < np.inf and imbalance(stacks, slot) > 0:
            low[row] = (extents[row].max(axis=0) - extents[row]) / 2
            low[row, :, 2] = extents[row, :, 2].cumsum() - extents[row, :, 2]
    values = np.dstack([low, extents])[..., [0, 2, 3, 5] if stacks.flat else slice(None)]
    return Placements(np.take_along_axis(values, items["box"].argsort(axis=1)[..., None], 1))


@subroutine
def copy_stack(stacks: Stacks, source: int, target: int) -> None:
    status = stacks.status[target] = stacks.status[source]
    for item in range(stacks.waiting.shape[1]):
        stacks.waiting[target, item] = stacks.waiting[source, item]
    for k in range(status.placed):
        stacks.boxes[target, k] = stacks.boxes[source, k]
    for k in range(status.spaces):
        stacks.spaces[target, k] = stacks.spaces[source, k]
    for k in range(status.corners):
        stacks.corners[target, k] = stacks.corners[source, k]


@helper
def is_next(stacks: Stacks, slot: int, item: int) -> bool:
    """Whether an item waits, and is the first of its copies that does."""
    copies = stacks.items[stacks.status[slot].instance, item].copies
    return bool(stacks.waiting[slot, item] and not (copies and stacks.waiting[slot, item - 1]))


@helper
def move_of(stacks: Stacks, item: int, turn: int, corner: int) -> int:
    return int((corner * stacks.waiting.shape[1] + item) * 8 + turn)


@helper
def item_of(stacks: Stacks, move: int) -> int:
    return int((move >> 3) % stacks.waiting.shape[1])


@helper
def corner_of(stacks: Stacks, move: int) -> int:
    return int((move >> 3) // stacks.waiting.shape[1])


@helper
def span_of(stacks: Stacks, slot: int, move: int) -> tuple[Triple, Triple]:
    """The lowest and the highest corner of the box that a move places."""
    size = stacks.items[stacks.status[slot].instance, item_of(stacks, move)].extents[move & 7]
    low = stacks.corners[slot, corner_of(stacks, move)].low
    return (low[0], low[1], low[2]), (low[0] + size[0], low[1] + size[1], low[2] + size[2])


@helper
def fits(stacks: Stacks, slot: int, corner: Any, size: Any, frame: Triple) -> bool:
    """Whether a box stays within its space and the frame, with its centre on the floor or a box."""
    slack, low, inside = stacks.status[slot].slack, corner.low, True
    for axis in range(3):
        inside &= low[axis] + size[axis] <= min(corner.high[axis], frame[axis]) + slack
    if not inside or low[2] == 0:
        return inside
    x, y = low[0] + size[0] / 2, low[1] + size[1] / 2
    if corner.tag >= 0 and _carries(stacks.boxes[slot, corner.tag], x, y, low[2], slack):
        return True
    for k in range(stacks.status[slot].placed):
        if _carries(stacks.boxes[slot, k], x, y, low[2], slack):
            return True
    return False


@subroutine
def list_places(stacks: Stacks, slot: int, item: int, frame: Triple, moves: Ints) -> int:
    """Write an item's moves within a frame, and return their number."""
    record, corners = stacks.items[stacks.status[slot].instance, item], stacks.corners[slot]
    end = 0
    for turn in range(record.turns):
        last = -1
        for k in range(stacks.status[slot].corners):
            repeated = last >= 0 and same_corner(corners[last], corners[k])
            if not repeated and fits(stacks, slot, corners[k], record.extents[turn], frame):
                if end == len(moves):
                    return end
                moves[end], end, last = move_of(stacks, item, turn, k), end + 1, k
    return end


@subroutine
def place(stacks: Stacks, slot: int, move: int) -> None:
    status, (low, high) = stacks.status[slot], span_of(stacks, slot, move)
    box, spaces = stacks.boxes[slot, status.placed], stacks.spaces[slot]
    for axis in range(3):
        box.low[axis], box.high[axis] = low[axis], high[axis]
        status.reach[axis] = max(status.reach[axis], high[axis])
    box.tag, status.placed = item_of(stacks, move), status.placed + 1
    stacks.waiting[slot, box.tag] = False
    cut, kept, least = 0, 0, shortest_waiting(stacks, slot) - status.slack
    for k in range(status.spaces):
        if _overlap(spaces[k], box, status.slack):
            stacks.scratch[cut], cut = spaces[k], cut + 1
        else:
            spaces[kept], kept = spaces[k], kept + 1
    for k in range(cut):
        kept = _add_remains(spaces, kept, stacks.scratch[k], box, least, stacks.flat)
    status.spaces = kept
    _find_corners(stacks, slot, least)


@helper
def shortest_waiting(stacks: Stacks, slot: int) -> float:
    items, least = stacks.items[stacks.status[slot].instance], 1e300
    for item in range(len(items)):
        least = min(least, items[item].shortest if stacks.waiting[slot, item] else least)
    return least


@helper
def same_corner(a: Any, b: Any) -> bool:
    return bool((a.low[0] == b.low[0]) & (a.low[1] == b.low[1]) & (a.low[2] == b.low[2]))


@helper
def imbalance(stacks: Stacks, slot: int) -> float:
    """By how much the load is too far off-centre. Python can call this too."""
    status, total, x, y = stacks.status[slot], 0.0, 0.0, 0.0
    for box in stacks.boxes[slot]:
        weight = stacks.items[status["instance"], box["tag"]]["weight"]
        total += weight
        x += weight * (box["low"][0] + box["high"][0] - status["reach"][0])
        y += weight * (box["low"][1] + box["high"][1] - status["reach"][1])
    return float(np.hypot(x, y) / total / 2 - status["max_offset"] - status["slack"])


@helper
def _carries(box: Any, x: float, y: float, z: float, slack: float) -> bool:
    across = (box.low[0] - slack <= x) & (x <= box.high[0] + slack)
    along = (box.low[1] - slack <= y) & (y <= box.high[1] + slack)
    return bool((abs(box.high[2] - z) <= slack) & across & along)


@helper
def _overlap(a: Any, b: Any, slack: float) -> bool:
    found = True
    for axis in range(3):
        found &= (a.low[axis] < b.high[axis] - slack) & (b.low[axis] < a.high[axis] - slack)
    return found


@helper
def _holds(outer: Any, inner: Any) -> bool:
    found = True
    for axis in range(3):
        found &= (outer.low[axis] <= inner.low[axis]) & (inner.high[axis] <= outer.high[axis])
    return found


@helper
def _add_remains(spaces: Records, count: int, cut: Any, box: Any, least: float, flat: bool) -> int:
    """Add what is left of a space on each side of a box, if it can still be of use."""
    for axis in range(0, 3, 1 + flat):
        low, high = cut.low[axis], cut.high[axis]
        for start, end in ((box.high[axis], high), (low, box.low[axis])):
            if end - start >= least:
                cut.low[axis], cut.high[axis] = start, end
                count = _insert(spaces, count, cut, False)
        cut.low[axis], cut.high[axis] = low, high
    return count


@subroutine
def _insert(spaces: Records, count: int, new: Any, by_corner: bool) -> int:
    """Keep the list in order from the bottom up, and without spaces that lie within others.

    `by_corner` holds a space against those with the same corner only. A full list loses its last.
    """
    kept = 0
    for k in range(count):
        if _holds(spaces[k], new) and (not by_corner or same_corner(spaces[k], new)):
            return count
    for k in range(count):
        if not _holds(new, spaces[k]) or (by_corner and not same_corner(spaces[k], new)):
            spaces[kept], kept = spaces[k], kept + 1
    at = kept
    while at and _height_first(new) < _height_first(spaces[at - 1]):
        spaces[at], at = spaces[at - 1], at - 1
    spaces[at] = new
    return min(kept + 1, len(spaces) - 1)


@helper
def _height_first(box: Any) -> Triple:
    return box.low[2], box.low[1], box.low[0]


@helper
def _find_corners(stacks: Stacks, slot: int, least: float) -> None:
    """A space's own corner; and where that hangs in the air, the corners of the boxes under it."""
    status, boxes, corners = stacks.status[slot], stacks.boxes[slot], stacks.corners[slot]
    slack, count, spot = status.slack, status.spaces, stacks.scratch[0]
    for k in range(count):
        corners[k] = stacks.spaces[slot, k]
        x, y, z = corners[k].low[0] + 2 * slack, corners[k].low[1] + 2 * slack, corners[k].low[2]
        for under in range(status.placed if z else 0):
            if _carries(boxes[under], x, y, z, slack):
                corners[k].tag = stacks.spaces[slot, k].tag = under
    for space in stacks.spaces[slot, : status.spaces]:
        for under in range(status.placed if space.low[2] and space.tag < 0 else 0):
            usable = abs(boxes[under].high[2] - space.low[2]) <= slack
            stacks.scratch[0], spot.tag = space, under
            for axis in range(2 if usable else 0):
                spot.low[axis] = max(space.low[axis], boxes[under].low[axis])
                usable &= boxes[under].high[axis] > spot.low[axis] + slack
                usable &= space.high[axis] - spot.low[axis] >= (
                    0 if stacks.flat and axis else least
                )
            if usable:
                count = _insert(corners, count, spot, True)
        space.tag = -1
    status.corners = count
