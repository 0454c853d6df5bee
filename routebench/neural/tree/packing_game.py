"""Packing as a game. Each box is offered in those of its places that lower the bound least."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Ints, Singles, Words
from routebench.kernels.compiling import helper, subroutine
from routebench.kernels.randomness import below
from routebench.packing import fitting, stacking
from routebench.packing.fitting import contact, frame_around, least_growth, score_of
from routebench.packing.stacking import TURNS, Stacks, Triple
from routebench.problems import Packing, Placements

_MOST_MOVES = 768
_TALLIES = 1 << 13
_DRAWS = 4


class Game(NamedTuple):
    length: int
    width: int
    stacks: Stacks
    spare: Ints
    # How many waiting boxes have a given edge, face or shape, by its hash.
    tallies: NDArray[np.int16]


class _Outlook(NamedTuple):
    """What all moves of a state are measured against."""

    frame: Triple
    upper_bound: float
    shortest: float
    longest: float
    largest: float
    lowest: float


def new_game(instances: Packing, slots_each: int) -> Game:
    stacks = stacking.new_stacks(instances, slots_each)
    spare = np.empty(TURNS * stacks.corners.shape[1], np.int32)
    return Game(instances.n, _MOST_MOVES, stacks, spare, np.zeros(_TALLIES, np.int16))


def solutions(game: Game, slots: slice) -> Placements:
    return stacking.placements_of(game.stacks, slots)


@helper
def copy_state(game: Game, source: int, target: int) -> None:
    stacking.copy_stack(game.stacks, source, target)


@helper
def play(game: Game, slot: int, move: int) -> None:
    stacking.place(game.stacks, slot, move)


@helper
def upper_bound(game: Game, slot: int) -> float:
    return fitting.upper_bound(game.stacks, slot)


@subroutine
def list_moves(game: Game, slot: int, moves: Ints) -> int:
    """If there are too many, those of the largest boxes."""
    stacks, count = game.stacks, 0
    frame = frame_around(stacks, slot)
    for item in range(game.length):
        if count < len(moves) and stacking.is_next(stacks, slot, item):
            found = stacking.list_places(stacks, slot, item, frame, game.spare)
            found = found or least_growth(stacks, slot, item, game.spare)
            for move in game.spare[: min(found, len(moves) - count)]:
                moves[count], count = move, count + 1
    return count


@subroutine
def random_move(game: Game, slot: int, rng: Words) -> int:
    """Any place of any box, after a few draws for a box that fits in the frame."""
    stacks, frame, item = game.stacks, frame_around(game.stacks, slot), 0
    for _ in range(_DRAWS):
        item, skips = 0, below(rng, game.length - stacks.status[slot].placed)
        while skips or not stacks.waiting[slot, item]:
            item, skips = item + 1, skips - stacks.waiting[slot, item]
        while not stacking.is_next(stacks, slot, item):
            item -= 1
        found = stacking.list_places(stacks, slot, item, frame, game.spare)
        if found:
            return int(game.spare[below(rng, found)])
    return int(game.spare[below(rng, least_growth(stacks, slot, item, game.spare))])


@subroutine
def describe(game: Game, slot: int, moves: Ints, rows: Singles) -> None:
    """Lengths are shares of the ideal side, so that one network serves every size."""
    stacks, status = game.stacks, game.stacks.status[slot]
    items, outlook = stacks.items[status.instance], _outlook(game, slot, moves)
    waiting = _tally(game, slot, 1)
    first, homeless, worst = 0, 0.0, 0.0
    for k in range(len(moves)):
        _describe_place(game, slot, moves[k], outlook, rows[k])
        _describe_fit(game, slot, moves[k], outlook, rows[k, 16:])
        item = stacking.item_of(stacks, moves[k])
        if k + 1 == len(moves) or stacking.item_of(stacks, moves[k + 1]) != item:
            for same in range(first, k + 1):
                rows[same, 15] = 1 / (k + 1 - first)
            homeless += items[item].volume * rows[k, 7]
            first, worst = k + 1, max(worst, rows[k, 6])
    _tally(game, slot, -1)
    for k in range(len(moves)):
        rows[k, 42], rows[k, 43] = waiting / status.side**3, outlook.largest / waiting
        rows[k, 44], rows[k, 45] = min(10 * (1 - outlook.upper_bound), 3), homeless / waiting
        rows[k, 46], rows[k, 47] = worst, 1 / np.sqrt(game.length - status.placed)


@helper
def _outlook(game: Game, slot: int, moves: Ints) -> _Outlook:
    stacks, longest, largest, lowest = game.stacks, 0.0, 0.0, np.inf
    for move in moves:
        item = stacks.items[stacks.status[slot].instance, stacking.item_of(stacks, move)]
        longest, largest = max(longest, item.longest), max(largest, item.volume)
        lowest = min(lowest, stacks.corners[slot, stacking.corner_of(stacks, move)].low[2])
    frame, shortest = frame_around(stacks, slot), stacking.shortest_waiting(stacks, slot)
    return _Outlook(frame, score_of(stacks, slot, frame), shortest, longest, largest, lowest)


@helper
def _describe_place(game: Game, slot: int, move: int, outlook: _Outlook, row: Singles) -> None:
    stacks, status = game.stacks, game.stacks.status[slot]
    (low, high), item = stacking.span_of(stacks, slot, move), stacking.item_of(stacks, move)
    record, unit = stacks.items[status.instance, item], 1 / status.side
    for axis in range(3):
        row[axis], row[3 + axis] = min((high[axis] - low[axis]) * unit, 3), min(low[axis] * unit, 3)
    loss = outlook.upper_bound - score_of(stacks, slot, frame_around(stacks, slot, high))
    row[6], row[7] = min(20 * loss, 3), loss > 1e-9
    row[8], row[9] = record.volume / outlook.largest, record.longest / outlook.longest
    row[10], row[11] = np.sqrt(record.volume * unit**3), min(3 * record.shortest * unit, 3)
    row[12], row[13] = min(3 * (low[2] - outlook.lowest) * unit, 3), low[2] == outlook.lowest
    row[14] = 1 / (1 + stacking.corner_of(stacks, move))


@helper
def _describe_fit(game: Game, slot: int, move: int, outlook: _Outlook, row: Singles) -> None:
    """The gaps that a box leaves, whether other boxes match them, and what it touches."""
    stacks, status = game.stacks, game.stacks.status[slot]
    low, high = stacking.span_of(stacks, slot, move)
    corner = stacks.corners[slot, stacking.corner_of(stacks, move)]
    size, unit = (high[0] - low[0], high[1] - low[1], high[2] - low[2]), 1 / status.side
    keys, touch = _keys(size, unit), contact(stacks, slot, low, high)
    volume, shape = size[0] * size[1] * size[2], keys[0] + keys[1] + keys[2]
    for axis in range(3):
        gap = max(min(corner.high[axis], outlook.frame[axis]) - high[axis], 0)
        face, rest, closed = shape - keys[axis], _key(gap, unit), gap <= status.slack
        row[axis], row[3 + axis] = min(np.sqrt(gap * unit), 2), closed
        row[6 + axis] = not closed and gap < outlook.shortest - status.slack
        row[9 + axis] = not closed and _known(game, rest) > 0
        row[12 + axis] = not closed and _known(game, face + rest) > 0
        row[15 + axis] = min(_known(game, face) - 1, 3) / 2
        row[18 + axis] = touch.behind[axis] * size[axis] / volume
    faces = volume / size[0] + volume / size[1] + volume / size[2]
    row[21], row[22] = 2 * touch.ahead / faces, min(touch.twins, 3)
    row[23], row[24] = min(touch.level, 3) / 2, min(touch.flush, 4) / 2
    row[25] = (touch.behind[0] + touch.behind[1] + touch.behind[2] + touch.ahead) / faces


@helper
def _tally(game: Game, slot: int, change: int) -> float:
    """Count the waiting boxes in or out. Return their volume."""
    status, volume = game.stacks.status[slot], 0.0
    for item in range(game.length):
        if game.stacks.waiting[slot, item]:
            record = game.stacks.items[status.instance, item]
            a, b, c = _keys(record.extents[0], 1 / status.side)
            for key in (a, b, c, a + b, b + c, a + c, a + b + c):
                game.tallies[key & (_TALLIES - 1)] += change
            volume += record.volume
    return volume


@helper
def _known(game: Game, key: int) -> int:
    return int(game.tallies[key & (_TALLIES - 1)])


@helper
def _keys(size: Any, unit: float) -> tuple[int, int, int]:
    return _key(size[0], unit), _key(size[1], unit), _key(size[2], unit)


@helper
def _key(length: float, unit: float) -> int:
    """A length's hash. That of a face or a shape is the sum of its edges', in any order."""
    steps = int(length * unit * 1000 + 0.5) + 1
    return (steps * (steps + 7919) * 2654435761) >> 17
