"""The distinct states that an instance's partial solutions are in.

The network's choice depends only on the state, and most samples pass through the same ones. So
all samples take a step together, and equal states become one. A hash finds the candidates; only
equality of every field merges them.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.compiling import allocating, helper
from routebench.kernels.randomness import STEP, mix
from routebench.kernels.vectors import load, store
from routebench.neural.decoding.rules import (
    OPENS,
    PICKUP,
    SERVICE,
    Kind,
    Rules,
    advance,
    is_over,
    resources_after,
    shows_left,
)

# Arrays over nodes are padded to whole vectors of this many.
LANES = 16
NOWHERE = -1
_BIT = np.uint64(1)


class InstanceData(NamedTuple):
    """One instance's rules."""

    kind: Kind
    nodes: int
    need: Singles
    use: Singles
    ceiling: Singles
    gain: Singles
    limits: Singles
    budget: np.float32
    quota: np.float32
    unit: np.float32
    pace: np.float32
    scale: float
    metric: int
    geometry: Floats


class States(NamedTuple):
    """The states before a step fill one half of these arrays, and those after it the other."""

    current: Ints
    first: Ints
    used: Singles
    unserved: Words  # A bit for each node.
    left: Singles  # The remaining demands, or the waiting times once the moves are listed.
    resources: Singles
    served_hash: Words
    table: Ints  # The next half's states, by their hashes.


@helper
def padded(nodes: int) -> int:
    return (nodes + LANES - 1) // LANES * LANES


@allocating
def instance_data(rules: Rules, row: int, metric: int, geometry: Floats) -> InstanceData:
    nodes = rules.use.shape[1]
    rows = np.zeros((4 + rules.limits.shape[1], padded(nodes)), np.float32)
    for node in range(nodes):
        rows[0, node], rows[1, node] = rules.need[row, node], rules.use[row, node]
        rows[2, node], rows[3, node] = rules.ceiling[row, node], rules.gain[row, node]
        for k in range(4, len(rows)):
            rows[k, node] = rules.limits[row, k - 4, node]
    arrays = rows[0], rows[1], rows[2], rows[3], rows[4:]
    numbers = rules.budget[row], rules.quota[row], rules.unit[row], rules.pace[row]
    return InstanceData(
        rules.kind, nodes, *arrays, *numbers, rules.scale[row], metric, geometry[row]
    )


@allocating
def make_states(half: int, nodes: int, kind: Kind) -> States:
    count = 2 * half
    return States(
        np.empty(count, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.float32),
        np.empty((count, (nodes + 63) // 64), np.uint64),
        np.empty((count, padded(nodes) * shows_left(kind)), np.float32),
        np.zeros((count, 3 * kind.has_resources), np.float32),
        np.empty(count, np.uint64),
        np.empty(4 << int(np.log2(half)), np.int32),
    )


@helper
def start(states: States, data: InstanceData) -> None:
    """Make state 0 the one before the first step."""
    states.current[0] = states.first[0] = 0 if data.kind.has_depot else NOWHERE
    states.used[0], states.served_hash[0] = 0, 0
    states.unserved[0, :], states.resources[0, :] = 0, 0
    for node in range(int(data.kind.has_depot), data.nodes):
        if data.use[node] > 0 or not data.kind.splits:
            states.unserved[0, node >> 6] |= _BIT << np.uint64(node & 63)
    for node in range(states.left.shape[1]):
        states.left[0, node] = data.use[node]


@helper
def move(
    states: States, data: InstanceData, state: int, node: int, leg: np.float32, free: int
) -> int:
    """The state after going to `node`: an existing one, or `free`; NOWHERE if the route is over."""
    kind, width = data.kind, states.left.shape[1] * data.kind.splits
    due = states.left[state, node] if kind.splits else data.use[node]
    states.used[free], left = advance(kind, node, states.used[state], data.budget, due, leg)
    states.current[free] = node
    states.first[free] = node if states.first[state] == NOWHERE else states.first[state]
    served_hash, waiting = states.served_hash[state], np.uint64(0)
    for at in range(0, width, LANES):
        store(states.left, free * width + at, load(states.left, state * width + at, LANES))
    if kind.splits:
        states.left[free, node] = left
    if kind.has_resources:
        own = data.limits[OPENS, node], data.limits[SERVICE, node], data.limits[PICKUP, node]
        time, length, picked = resources_after(
            resources_of(states, state), node, leg, data.pace, own[0], own[1], own[2]
        )
        states.resources[free, 0], states.resources[free, 1] = time, length
        states.resources[free, 2] = picked
    served = left == 0 and (node != 0 or not kind.has_depot)
    for word in range(states.unserved.shape[1]):
        bit = np.uint64(served & (word == node >> 6)) << np.uint64(node & 63)
        states.unserved[free, word] = states.unserved[state, word] & ~bit
        waiting |= states.unserved[free, word]
    if is_over(kind, node, waiting == 0):
        return NOWHERE
    states.served_hash[free] = served_hash + mix(STEP + np.uint64(node)) * np.uint64(served)
    return _intern(states, free, width)


@helper
def resources_of(states: States, state: int) -> tuple[np.float32, np.float32, np.float32]:
    return states.resources[state, 0], states.resources[state, 1], states.resources[state, 2]


@helper
def _intern(states: States, new: int, width: int) -> int:
    used = np.uint64(np.float32(states.used[new]).view(np.uint32))
    ends = np.uint64(states.current[new] + (np.int64(states.first[new]) << 16))
    mask = len(states.table) - 1
    slot = np.int64(mix(states.served_hash[new] + ends + (used << np.uint64(32)))) & mask
    while states.table[slot] != NOWHERE:
        if _equal(states, states.table[slot], new, width):
            return int(states.table[slot])
        slot = (slot + 1) & mask
    states.table[slot] = new
    return new


@helper
def _equal(states: States, a: int, b: int, width: int) -> bool:
    same = states.used[a] == states.used[b] and states.current[a] == states.current[b]
    if not same or states.first[a] != states.first[b]:
        return False
    for word in range(states.unserved.shape[1]):
        same &= states.unserved[a, word] == states.unserved[b, word]
    for node in range(width):
        same &= states.left[a, node] == states.left[b, node]
    for k in range(states.resources.shape[1]):
        same &= states.resources[a, k] == states.resources[b, k]
    return bool(same)
