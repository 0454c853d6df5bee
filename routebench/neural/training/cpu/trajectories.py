"""The states that finished solutions went through, a block at a time."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.distances import Space, distance
from routebench.neural.decoding.cpu.attention import BLOCK_ROWS
from routebench.neural.decoding.cpu.logits import list_moves
from routebench.neural.decoding.cpu.states import (
    NOWHERE,
    InstanceData,
    States,
    make_states,
    move,
    padded,
    start,
)
from routebench.neural.decoding.cpu.tables import measure_legs
from routebench.neural.decoding.rules import Kind, shows_left
from routebench.problems import END


class Trajectory(NamedTuple):
    """A block of states in which there was a choice, and where the search for more has got to."""

    # Which of the wanted places each is, and its sample.
    slots: Ints
    samples: Ints
    current: Ints
    room: Singles
    legs: Singles
    left: Singles  # It has no columns unless the network is shown it.
    # The possible moves, how many they are, and which of them was made.
    nodes: Ints
    counts: Ints
    choices: Ints
    states: States
    # The next slot; the place that `states` is at, and its number there.
    cursor: Ints
    work: Floats
    bits: Words


@allocating
def make_trajectory(nodes: int, kind: Kind) -> Trajectory:
    return Trajectory(
        slots=np.zeros(BLOCK_ROWS, np.int32),
        samples=np.zeros(BLOCK_ROWS, np.int32),
        current=np.zeros(BLOCK_ROWS, np.int32),
        room=np.zeros(BLOCK_ROWS, np.float32),
        legs=np.zeros((BLOCK_ROWS, padded(nodes)), np.float32),
        left=np.zeros((BLOCK_ROWS, nodes * shows_left(kind)), np.float32),
        nodes=np.zeros((BLOCK_ROWS, nodes), np.int32),
        counts=np.zeros(BLOCK_ROWS, np.int32),
        choices=np.zeros(BLOCK_ROWS, np.int32),
        states=make_states(1, nodes, kind),
        cursor=np.zeros(3, np.int32),
        work=np.empty(nodes),
        bits=np.empty(nodes // 64 + 1, np.uint64),
    )


@helper
def rewind(trajectory: Trajectory) -> None:
    trajectory.cursor[0], trajectory.cursor[1] = 0, NOWHERE


@subroutine
def next_block(trajectory: Trajectory, data: InstanceData, moves: Ints, places: Ints) -> int:
    """Return the number of states. `moves` is by sample and step, and `places` count through it."""
    count = 0
    while count < BLOCK_ROWS and trajectory.cursor[0] < len(places):
        slot = trajectory.cursor[0]
        trajectory.cursor[0] += 1
        sample, step = divmod(places[slot], moves.shape[1])
        if moves[sample, step] != END:
            state = _go_to(trajectory, data, moves[sample], places[slot], step)
            trajectory.slots[count], trajectory.samples[count] = slot, sample
            count += state != NOWHERE and _note(trajectory, data, state, moves[sample, step], count)
    return count


@helper
def _go_to(trajectory: Trajectory, data: InstanceData, route: Ints, place: int, step: int) -> int:
    """Rising places cost one move each."""
    states = trajectory.states
    done = step - (place - trajectory.cursor[1])
    state = trajectory.cursor[2]
    if not 0 <= done <= step or trajectory.cursor[1] == NOWHERE:
        start(states, data)
        done = state = 0
    while done < step and state != NOWHERE:
        origin, node, leg = states.current[state], route[done], 0.0
        if origin != NOWHERE and (data.kind.spends_length or data.kind.has_resources):
            leg = distance(Space(data.metric, data.geometry), origin, node) * data.scale
        states.table[:] = NOWHERE
        state, done = move(states, data, state, node, np.float32(leg), 1 - state), done + 1
    trajectory.cursor[1], trajectory.cursor[2] = place, state
    return int(state)


@helper
def _note(trajectory: Trajectory, data: InstanceData, state: int, node: int, row: int) -> bool:
    """Return whether `node` was one of several possible moves."""
    states, legs, nodes = trajectory.states, trajectory.legs[row], trajectory.nodes[row]
    current = trajectory.current[row] = states.current[state]
    measure_legs(data, current, trajectory.work, legs)
    count = trajectory.counts[row] = list_moves(data, states, state, legs, nodes, trajectory.bits)
    # TSP's first step is told apart by a room of 1.
    room = (data.budget - states.used[state]) * data.unit
    trajectory.room[row] = room if data.kind.has_depot else current == NOWHERE
    for other in range(trajectory.left.shape[1]):
        trajectory.left[row, other] = states.left[state, other] * data.unit
    for choice in range(count):
        if nodes[choice] == node:
            trajectory.choices[row] = choice
            return count > 1
    return False
