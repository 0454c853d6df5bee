"""The states that finished solutions went through, a block at a time."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.compiling import helper, kernel, subroutine
from routebench.kernels.distances import Space, distance
from routebench.neural.compiled.attention import BLOCK_ROWS
from routebench.neural.compiled.logits import list_moves
from routebench.neural.compiled.states import (
    NOWHERE,
    Course,
    States,
    make_states,
    move,
    padded,
    start,
)
from routebench.neural.compiled.tables import measure_legs
from routebench.problems import END


class Trail(NamedTuple):
    """A block of states in which there was a choice, and where the search for more has got to."""

    # Which of the wanted places each is, and its sample.
    slots: Ints
    samples: Ints
    current: Ints
    room: Singles
    legs: Singles
    left: Singles  # It has no columns unless deliveries are split.
    # The possible moves, how many they are, and which of them was made.
    nodes: Ints
    counts: Ints
    choices: Ints
    states: States
    # The next slot; the place that `states` is at, and its number there.
    cursor: Ints
    work: Floats
    bits: Words


@kernel
def make_trail(nodes: int, splits: bool) -> Trail:
    return Trail(
        slots=np.zeros(BLOCK_ROWS, np.int32),
        samples=np.zeros(BLOCK_ROWS, np.int32),
        current=np.zeros(BLOCK_ROWS, np.int32),
        room=np.zeros(BLOCK_ROWS, np.float32),
        legs=np.zeros((BLOCK_ROWS, padded(nodes)), np.float32),
        left=np.zeros((BLOCK_ROWS, nodes * splits), np.float32),
        nodes=np.zeros((BLOCK_ROWS, nodes), np.int32),
        counts=np.zeros(BLOCK_ROWS, np.int32),
        choices=np.zeros(BLOCK_ROWS, np.int32),
        states=make_states(1, nodes, splits),
        cursor=np.zeros(3, np.int32),
        work=np.empty(nodes),
        bits=np.empty(nodes // 64 + 1, np.uint64),
    )


@helper
def rewind(trail: Trail) -> None:
    trail.cursor[0], trail.cursor[1] = 0, NOWHERE


@subroutine
def next_block(trail: Trail, course: Course, moves: Ints, places: Ints) -> int:
    """Return the number of states. `moves` is by sample and step, and `places` count through it."""
    count = 0
    while count < BLOCK_ROWS and trail.cursor[0] < len(places):
        slot = trail.cursor[0]
        trail.cursor[0] += 1
        sample, step = divmod(places[slot], moves.shape[1])
        if moves[sample, step] != END:
            state = _go_to(trail, course, moves[sample], places[slot], step)
            trail.slots[count], trail.samples[count] = slot, sample
            count += state != NOWHERE and _note(trail, course, state, moves[sample, step], count)
    return count


@helper
def _go_to(trail: Trail, course: Course, route: Ints, place: int, step: int) -> int:
    """Rising places cost one move each."""
    states, done, state = trail.states, step - (place - trail.cursor[1]), trail.cursor[2]
    if not 0 <= done <= step or trail.cursor[1] == NOWHERE:
        start(states, course)
        done = state = 0
    while done < step and state != NOWHERE:
        origin, node, leg = states.current[state], route[done], 0.0
        if origin != NOWHERE and course.kind.spends_length:
            leg = distance(Space(course.metric, course.geometry), origin, node) * course.scale
        states.table[:] = NOWHERE
        state, done = move(states, course, state, node, np.float32(leg), 1 - state), done + 1
    trail.cursor[1], trail.cursor[2] = place, state
    return int(state)


@helper
def _note(trail: Trail, course: Course, state: int, node: int, row: int) -> bool:
    """Return whether `node` was one of several possible moves."""
    states, legs, nodes = trail.states, trail.legs[row], trail.nodes[row]
    current = trail.current[row] = states.current[state]
    measure_legs(course, current, trail.work, legs)
    count = trail.counts[row] = list_moves(course, states, state, legs, nodes, trail.bits)
    # TSP's first step is told apart by a room of 1.
    room = (course.budget - states.used[state]) * course.unit
    trail.room[row] = room if course.kind.has_depot else current == NOWHERE
    for other in range(trail.left.shape[1]):
        trail.left[row, other] = states.left[state, other] * course.unit
    for choice in range(count):
        if nodes[choice] == node:
            trail.choices[row] = choice
            return count > 1
    return False
