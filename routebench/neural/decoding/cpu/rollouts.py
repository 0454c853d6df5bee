"""Greedy and sampled solutions, with every distinct state evaluated once."""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles, Words
from routebench.kernels.compiling import allocating, helper, kernel, subroutine
from routebench.kernels.numerics import LOG2_E, ONE, ZERO, exp2
from routebench.kernels.randomness import uniform_at
from routebench.kernels.selection import first_largest
from routebench.kernels.vectors import count_ones, lanes_above, load, running_sum, store
from routebench.neural.decoding.config import (
    MULTISTART_GREEDY,
    MULTISTART_SAMPLE,
    SAMPLE,
    STEP_PLACES,
    DecodeConfig,
)
from routebench.neural.decoding.cpu.logits import BLOCK, Choices, evaluate, make_choices, peak_of
from routebench.neural.decoding.cpu.states import (
    LANES,
    NOWHERE,
    InstanceData,
    States,
    instance_data,
    make_states,
    move,
    start,
)
from routebench.neural.decoding.cpu.tables import (
    Encodings,
    Tables,
    current_row,
    fill,
    make_tables,
    move_cost,
)
from routebench.neural.decoding.cpu.weight_layout import DecoderWeights
from routebench.neural.decoding.rules import Rules
from routebench.problems import END

# Samples times nodes in one pass. More samples take more passes, and no more memory.
_PASS_SIZE = 1 << 21


class _Samples(NamedTuple):
    moves: Ints  # By step, then by sample.
    probs: Singles  # Like `moves`, if they are asked for.
    lengths: Ints
    costs: Floats
    # Each state's samples form a linked list.
    heads: Ints
    links: Ints
    # For the state at hand, by choice: where the move leads and what it costs, once known.
    known_for: Ints
    successors: Ints
    prices: Floats


@kernel
def rollout(
    decoder: DecoderWeights,
    encoded: Encodings,
    rules: Rules,
    metric: int,
    geometry: Floats,
    config: DecodeConfig,
    streams: Words,
    steps: int,
    probs: Singles,
) -> tuple[Ints, Floats]:
    """The kept solutions of each instance, and their costs in the decoder's own terms.

    Unless `probs` is empty, it gets the probability of each move that was drawn.
    """
    count, nodes = rules.use.shape
    size = min(config.size, max(1, _PASS_SIZE // nodes))
    kept = config.size if config.keep_all else 1
    routes, costs = np.full((count, kept, steps), END, np.int32), np.full((count, kept), np.inf)
    tables = make_tables(decoder, nodes, size > 1)
    states = make_states(size, nodes, rules.kind)
    choices, samples = make_choices(BLOCK, nodes), _make_samples(size, nodes, steps, probs.size)
    for row in range(count):
        data = instance_data(rules, row, metric, geometry)
        fill(tables, decoder, encoded, row)
        for first in range(0, config.size, size):
            number = min(size, config.size - first)
            _run_pass(
                tables, data, states, choices, samples, config, streams[row, 0], first, number
            )
            for sample in range(number):
                place = first + sample if config.keep_all else 0
                if samples.costs[sample] < costs[row, place]:
                    costs[row, place] = samples.costs[sample]
                    for step in range(steps):
                        taken = step < samples.lengths[sample]
                        routes[row, place, step] = samples.moves[step, sample] if taken else END
                        if taken and probs.size:
                            probs[row, place, step] = samples.probs[step, sample]
    return routes, costs


@allocating
def _make_samples(size: int, nodes: int, steps: int, with_probs: int) -> _Samples:
    lengths, links = np.empty(size, np.int32), np.empty(size, np.int32)
    moves, heads = np.empty((steps, size), np.int32), np.empty(2 * size, np.int32)
    memo = np.empty(nodes, np.int32), np.empty(nodes, np.int32), np.empty(nodes)
    probs = np.ones((steps if with_probs else 0, size), np.float32)
    return _Samples(moves, probs, lengths, np.empty(size), heads, links, *memo)


@subroutine
def _run_pass(
    tables: Tables,
    data: InstanceData,
    states: States,
    choices: Choices,
    samples: _Samples,
    config: DecodeConfig,
    stream: np.uint64,
    first: int,
    number: int,
) -> None:
    start(states, data)
    samples.heads[0] = number - 1
    for sample in range(number):
        samples.links[sample], samples.costs[sample], samples.lengths[sample] = sample - 1, 0.0, 0
    begin, end = 0, 1
    for step in range(len(samples.moves)):
        after = free = len(samples.links) - begin
        states.table[:] = NOWHERE
        samples.known_for[:] = NOWHERE
        for block in range(begin, end, BLOCK):
            count = min(BLOCK, end - block)
            evaluate(tables, data, states, block, count, choices, 0)
            for slot in range(count):
                draws = config, stream, first, step
                free = _branch(
                    tables, data, states, choices, slot, block + slot, samples, draws, free
                )
        if free == after:
            return
        begin, end = after, free


@helper
def _branch(
    tables: Tables,
    data: InstanceData,
    states: States,
    choices: Choices,
    slot: int,
    state: int,
    samples: _Samples,
    draws: tuple[DecodeConfig, np.uint64, int, int],
    free: int,
) -> int:
    """Move each sample of one state. Return the first state that is still free."""
    config, stream, first, step = draws
    logits, count = choices.logits[slot], choices.counts[slot]
    forced = step == 0 and config.decode_type in (MULTISTART_GREEDY, MULTISTART_SAMPLE)
    drawn = not forced and config.decode_type in (SAMPLE, MULTISTART_SAMPLE) and count > 1
    total = _accumulate(logits, count, config.temperature) if drawn else ZERO
    choice = 0 if drawn else first_largest(logits, count)
    row, sample = current_row(tables, data, states.current[state]), samples.heads[state]
    while sample != NOWHERE:
        if drawn:
            share = uniform_at(stream, (first + sample) * STEP_PLACES + step)
            choice = _locate(logits, count, share * total)
        elif forced:
            choice = (first + sample) % count
        if len(samples.probs):
            below = logits[choice - 1] if choice else ZERO
            samples.probs[step, sample] = (logits[choice] - below) / total if drawn else ONE
        node, following = choices.nodes[slot, choice], samples.links[sample]
        if samples.known_for[choice] != state:
            successor = move(states, data, state, node, tables.legs[row, node], free)
            if successor == free:
                samples.heads[free], free = NOWHERE, free + 1
            samples.known_for[choice], samples.successors[choice] = state, successor
            samples.prices[choice] = move_cost(tables, data, states, state, row, node, successor)
        successor, samples.moves[step, sample] = samples.successors[choice], node
        samples.costs[sample] += samples.prices[choice]
        if successor == NOWHERE:
            samples.lengths[sample] = step + 1
        else:
            samples.links[sample], samples.heads[successor] = samples.heads[successor], sample
        sample = following
    return free


@helper
def _accumulate(logits: Singles, count: int, temperature: float) -> np.float32:
    """Replace the logits by the running sum of their weights, and return the total."""
    peak, factor, total = peak_of(logits, count), np.float32(LOG2_E / temperature), ZERO
    for at in range(0, count, LANES):
        store(logits, at, running_sum(exp2((load(logits, at, LANES) - peak) * factor)) + total)
        total = logits[at + LANES - 1]
    return total


@helper
def _locate(sums: Singles, count: int, threshold: np.float32) -> int:
    passed = 0
    for at in range(0, count, LANES):
        passed += LANES - count_ones(lanes_above(load(sums, at, LANES), threshold))
    return min(passed, count - 1)
