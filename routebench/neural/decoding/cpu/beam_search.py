"""Beam search: keep the likeliest distinct states, each reached by the cheapest way seen to it."""

import heapq
from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles
from routebench.kernels.compiling import allocating, helper, kernel
from routebench.kernels.numerics import LOG2_E, LOWEST, exp2
from routebench.kernels.selection import first_largest
from routebench.kernels.vectors import fold_sum, load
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


class _Beam(NamedTuple):
    likelihood: Floats  # By state, as a logarithm.
    cost: Floats
    # By step and place in the beam: the node visited, and the place before.
    moves: Ints
    parents: Ints


@kernel
def beam_search(
    decoder: DecoderWeights,
    encoded: Encodings,
    rules: Rules,
    metric: int,
    geometry: Floats,
    width: int,
    steps: int,
) -> tuple[Ints, Floats]:
    count, nodes = rules.use.shape
    routes, costs = np.full((count, 1, steps), END, np.int32), np.empty((count, 1))
    tables = make_tables(decoder, nodes, width > 1)
    states = make_states(width, nodes, rules.kind)
    history = np.empty((steps, width), np.int32), np.empty((steps, width), np.int32)
    choices = make_choices(width, nodes)
    beam = _Beam(np.empty(2 * width), np.empty(2 * width), *history)
    for row in range(count):
        fill(tables, decoder, encoded, row)
        data = instance_data(rules, row, metric, geometry)
        costs[row, 0] = _search(tables, data, states, choices, beam, routes[row, 0])
    return routes, costs


@allocating
def _search(
    tables: Tables, data: InstanceData, states: States, choices: Choices, beam: _Beam, route: Ints
) -> float:
    start(states, data)
    beam.likelihood[0] = beam.cost[0] = 0.0
    begin, size, best = 0, 1, np.inf
    for step in range(len(route)):
        for at in range(0, size, BLOCK):
            evaluate(tables, data, states, begin + at, min(BLOCK, size - at), choices, at)
        for place in range(size):
            logits, count = choices.logits[place], choices.counts[place]
            beam.likelihood[begin + place] -= _log_total(logits, count)
        # The heap holds each state's likeliest move that has not been taken yet.
        heap = [_offer(choices, beam, begin, place) for place in range(size)]
        heapq.heapify(heap)
        after = free = len(choices.counts) - begin
        room = len(choices.counts)
        states.table[:] = NOWHERE
        while room and heap[0][0] < -LOWEST / 2:
            unlikelihood, place, choice = heap[0]
            state, node = begin + place, choices.nodes[place, choice]
            choices.logits[place, choice] = LOWEST
            heapq.heapreplace(heap, _offer(choices, beam, begin, place))
            row = current_row(tables, data, states.current[state])
            successor = move(states, data, state, node, tables.legs[row, node], free)
            cost = beam.cost[state] + move_cost(tables, data, states, state, row, node, successor)
            room -= successor in (NOWHERE, free)
            if successor == free:
                beam.likelihood[free], beam.cost[free], free = -unlikelihood, np.inf, free + 1
            if successor == NOWHERE and cost < best:
                best = cost
                _trace_back(beam, step, place, node, route)
            elif successor != NOWHERE and cost < beam.cost[successor]:
                beam.cost[successor] = cost
                beam.moves[step, successor - after] = node
                beam.parents[step, successor - after] = place
        begin, size = after, free - after
        if not size:
            break
    return best


@helper
def _log_total(logits: Singles, count: int) -> float:
    peak, total = peak_of(logits, count), 0.0
    for at in range(0, count, LANES):
        total += fold_sum(exp2((load(logits, at, LANES) - peak) * LOG2_E), 1)
    return float(peak + np.log(total))


@helper
def _offer(choices: Choices, beam: _Beam, begin: int, place: int) -> tuple[float, int, int]:
    choice = first_largest(choices.logits[place], choices.counts[place])
    return -(beam.likelihood[begin + place] + choices.logits[place, choice]), place, choice


@helper
def _trace_back(beam: _Beam, last: int, place: int, node: int, route: Ints) -> None:
    route[last:] = END
    route[last] = node
    for step in range(last - 1, -1, -1):
        route[step], place = beam.moves[step, place], beam.parents[step, place]
