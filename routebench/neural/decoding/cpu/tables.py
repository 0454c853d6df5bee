"""One instance's keys and values, and the products of its queries with its keys.

A query is a sum of terms that each depend on one node or one number, so each term's scores are
worked out once, when first asked for. On large instances the tables are caches of a fixed size.
"""

from typing import NamedTuple

import numpy as np

from routebench.common.arrays import Floats, Ints, Singles
from routebench.kernels.compiling import allocating, helper, subroutine
from routebench.kernels.distances import Space, distance, distances_from
from routebench.kernels.numerics import ZERO, aligned_zeros
from routebench.kernels.vectors import fold_sum, load, read, splat, store
from routebench.neural.decoding.cpu.states import NOWHERE, InstanceData, States, padded
from routebench.neural.decoding.cpu.weight_layout import DecoderWeights
from routebench.neural.decoding.rules import step_cost
from routebench.neural.models.attention_shapes import (
    ANCHORS,
    HALF,
    HEADS,
    KEYS,
    LOGIT_KEYS,
    QUERIES,
    VALUES,
    WIDTH,
)

_MAX_TABLE_FLOATS = 1 << 22
_EMPTY = -2


class Encodings(NamedTuple):
    """By instance. `graphs` has the whole instance's share of every query."""

    embeddings: Singles
    projections: Singles
    graphs: Singles


class Tables(NamedTuple):
    """`scores` has rows for current nodes, then as many for anchors. `owners` says whose they are.

    After a row's last node come its scores for a unit of remaining demand.
    """

    keys: Singles
    values: Singles  # All nodes' first halves, then their second halves.
    logit_keys: Singles
    logit_biases: Singles  # Empty if the network has none.
    queries: Singles
    embeddings: Singles
    anchor: Singles
    scores: Singles
    legs: Singles
    owners: Ints
    slope: Singles  # The distance term, for each head and for the logits.
    remaining: Singles
    shortcut: np.float32
    work: Floats


@allocating
def make_tables(decoder: DecoderWeights, nodes: int, reused: bool) -> Tables:
    slots = max(1, min(nodes, _MAX_TABLE_FLOATS // (nodes * HEADS))) if reused else 1
    slots = 1 << int(np.ceil(np.log2(slots)))
    return Tables(
        aligned_zeros((nodes + 1) * WIDTH),
        aligned_zeros(nodes * WIDTH),
        aligned_zeros(nodes * WIDTH),
        np.zeros(nodes if decoder.project.shape[1] > ANCHORS * WIDTH else 0, np.float32),
        aligned_zeros(2 * (nodes + 1) * WIDTH).reshape(2, nodes + 1, WIDTH),
        aligned_zeros(nodes * WIDTH),
        decoder.anchor,
        aligned_zeros(2 * slots * (nodes + 1) * HEADS).reshape(2 * slots, (nodes + 1) * HEADS),
        aligned_zeros(slots * padded(nodes)).reshape(slots, padded(nodes)),
        np.empty(2 * slots, np.int32),
        decoder.slopes * np.sqrt(np.float32(nodes)),
        decoder.remaining,
        decoder.shortcut,
        np.empty(nodes),
    )


@subroutine
def fill(tables: Tables, decoder: DecoderWeights, encoded: Encodings, row: int) -> None:
    """Load an instance. Queries and anchors are numbered from NOWHERE, before the first step."""
    projections, fixed = encoded.projections[row], load(encoded.graphs, row * WIDTH, WIDTH)
    nodes, width = projections.shape
    for node in range(nodes):
        source, target = node * width, node * WIDTH
        store(tables.keys, target, load(projections, source + KEYS * WIDTH, WIDTH))
        for half in range(2):
            values = load(projections, source + VALUES * WIDTH + half * HALF, HALF)
            store(tables.values, (half * nodes + node) * HALF, values)
        store(tables.logit_keys, target, load(projections, source + LOGIT_KEYS * WIDTH, WIDTH))
        query = load(projections, source + QUERIES * WIDTH, WIDTH)
        store(tables.queries, target + WIDTH, query + fixed)
        if tables.anchor.size:
            store(tables.embeddings, target, load(encoded.embeddings[row], target, WIDTH))
    for node in range(len(tables.logit_biases)):
        tables.logit_biases[node] = projections[node, ANCHORS * WIDTH]
    store(tables.keys, nodes * WIDTH, load(decoder.remaining, KEYS * WIDTH, WIDTH))
    store(tables.queries, 0, fixed)
    for anchor in range(nodes + 1, nodes + 3):  # NOWHERE and a depot.
        store(tables.queries, anchor * WIDTH, load(decoder.step, 0, WIDTH))
    tables.owners[:] = _EMPTY


@helper
def current_row(tables: Tables, data: InstanceData, node: int) -> int:
    """The row of `scores` and of `legs` for standing at `node`."""
    row = node & (len(tables.legs) - 1)
    if tables.owners[row] != node:
        _tabulate(tables, row, 0, node)
        _add_legs(tables, data, row, node)
    return row


@helper
def anchor_row(tables: Tables, node: int) -> int:
    row = len(tables.legs) + (node & (len(tables.legs) - 1))
    if tables.owners[row] != node:
        if tables.anchor.size and node != NOWHERE:
            _project_anchor(tables, node)
        _tabulate(tables, row, 1, node)
    return row


@helper
def move_cost(
    tables: Tables,
    data: InstanceData,
    states: States,
    state: int,
    row: int,
    node: int,
    successor: int,
) -> float:
    """The last move of a route pays for the way back to its start too."""
    length = np.float64(tables.legs[row, node])
    if successor == NOWHERE and states.first[state] != NOWHERE and not data.kind.is_open:
        space = Space(data.metric, data.geometry)
        length += distance(space, node, states.first[state]) * data.scale
    return float(step_cost(data.kind, length, data.gain[node]))


@subroutine
def _project_anchor(tables: Tables, node: int) -> None:
    """Not done for all nodes by the encoder, since one rollout has one first node."""
    for half in range(0, WIDTH, HALF):
        total = splat(ZERO, HALF)
        for k in range(WIDTH):
            weights = load(tables.anchor, k * WIDTH + half, HALF)
            total += weights * read(tables.embeddings, node * WIDTH + k)
        store(tables.queries[1], (node + 1) * WIDTH + half, total)


@subroutine
def _tabulate(tables: Tables, row: int, term: int, owner: int) -> None:
    count, start = tables.queries.shape[1], row * tables.scores.shape[1]
    query = load(tables.queries, (term * count + owner + 1) * WIDTH, WIDTH)
    for node in range(count):
        products = query * load(tables.keys, node * WIDTH, WIDTH)
        store(tables.scores, start + node * HEADS, fold_sum(products, HEADS))
    tables.owners[row] = owner


@helper
def measure_legs(data: InstanceData, origin: int, work: Floats, legs: Singles) -> None:
    if origin == NOWHERE:
        legs[:] = 0
        return
    distances_from(Space(data.metric, data.geometry), origin, work)
    for node in range(data.nodes):
        legs[node] = read(work, node) * data.scale
    if data.kind.is_open:
        legs[0] = 0


@subroutine
def _add_legs(tables: Tables, data: InstanceData, row: int, origin: int) -> None:
    legs, slope = tables.legs[row], load(tables.slope, 0, HEADS)
    measure_legs(data, origin, tables.work, legs)
    for node in range(data.nodes):
        at = row * tables.scores.shape[1] + node * HEADS
        store(tables.scores, at, load(tables.scores, at, HEADS) + slope * read(legs, node))
