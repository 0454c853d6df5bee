"""Decoding for networks that rerun on what remains: a path from an origin to a destination.

On CVRP a move goes to a customer, either directly or by the depot.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats, Singles
from routebench.neural.decoding.rules import rules_for
from routebench.neural.models.architecture import Architecture
from routebench.problems import CVRP, Instances, Routes
from routebench.solver.slack import LOAD_SLACK

_SHORTEST_REBUILT = 4

Ints = NDArray[Any]


class Scorer(Protocol):
    architecture: Architecture
    # How many nodes, of all subproblems together, it is best given at a time.
    nodes_at_once: int

    def encode(self, features: Singles) -> Any: ...

    def logits(self, encoded: Any, rows: Ints, shown: Ints, room: Singles) -> Singles:
        """By subproblem, candidate and move. `shown` is the origin, candidates and destination."""


class Search(NamedTuple):
    width: int = 1
    # The most nodes that the network is shown, both ends included.
    nearest: int | None = None
    # Of random reconstruction.
    iterations: int = 0
    seed: int = 0


class Paths(NamedTuple):
    """By instance: the nodes in order, and whether each is reached by the depot."""

    nodes: Ints
    by_depot: Flags


def best_routes(scorer: Scorer, instances: Instances, search: Search) -> Routes:
    shown = min(instances.nodes, search.nearest or instances.nodes)
    size = max(1, scorer.nodes_at_once // (shown * search.width))
    parts = (instances[start : start + size] for start in range(0, len(instances), size))
    return Routes.concatenate([_Decoder(scorer, part, search).solve() for part in parts])


class _Decoder:
    def __init__(self, scorer: Scorer, instances: Instances, search: Search) -> None:
        self._scorer, self._instances, self._search = scorer, instances, search
        self._features = rules_for(instances, scorer.architecture).features
        self._rows = np.arange(len(instances))[:, None]
        self._demand = np.zeros((len(instances), instances.nodes))
        self._capacity = self._most = np.ones((len(instances), 1))
        if isinstance(instances, CVRP):
            self._demand, self._capacity = instances.demand, instances.capacity[:, None]
            self._most = self._capacity + LOAD_SLACK * instances.load_slack()[:, None]

    def solve(self) -> Routes:
        everyone = np.broadcast_to(np.arange(self._instances.nodes), self._demand.shape)
        best = self._complete(everyone, 0, np.zeros_like(self._capacity))
        if self._instances.has_depot:
            best.by_depot[:, 0] = True
        else:
            best = Paths._make(np.pad(each, ((0, 0), (1, 0))) for each in best)
        rng = np.random.RandomState(self._search.seed % 2**32)
        can_rebuild = best.nodes.shape[1] >= _SHORTEST_REBUILT
        for _ in range(self._search.iterations if can_rebuild else 0):
            other = self._rebuilt(best, rng)
            better = (self._length(other) < self._length(best))[:, None]
            best = Paths(*(np.where(better, *pair) for pair in zip(other, best, strict=True)))
        pairs = zip(*best, strict=True)
        return Routes.from_lists([np.insert(n, np.flatnonzero(by[1:]) + 1, 0) for n, by in pairs])

    def _complete(self, members: Ints, origin: int, load: Floats) -> Paths:
        """From member `origin` through all later members to member 0, by beam search.

        Arrays are by instance and beam. `left` and `current` are places in `members`.
        """
        rows, (count, size) = self._rows, members.shape
        encoded, demand = self._scorer.encode(self._features[rows, members]), self._demand
        left = np.broadcast_to(np.arange(origin + 1, size), (count, 1, size - origin - 1))
        current, log_probs = np.full((count, 1), origin), np.zeros((count, 1))
        nodes, by_depot = np.zeros((count, 1, 0), int), np.zeros((count, 1, 0), bool)
        while left.shape[2]:
            candidates = self._nearest(members, current, left)
            wanted = demand[rows[..., None], members[rows[..., None], candidates]]
            overloads = load[..., None] + wanted > self._most[..., None]
            scores = log_probs[..., None, None] + self._log_probs(
                encoded, current, candidates, load, overloads
            )
            flat = scores.reshape(count, -1)
            kept = np.argsort(-flat, axis=1, kind="stable")[:, : self._search.width]
            beam, place, move = np.unravel_index(kept, scores.shape[1:])
            current, log_probs = candidates[rows, beam, place], flat[rows, kept]
            returns = (move == 1) | overloads[rows, beam, place]
            load = np.where(returns, 0, load[rows, beam]) + wanted[rows, beam, place]
            left = left[rows, beam]
            left = left[left != current[..., None]].reshape(*current.shape, -1)
            nodes = np.dstack([nodes[rows, beam], members[rows, current]])
            by_depot = np.dstack([by_depot[rows, beam], returns])
        beams = [Paths(nodes[:, k], by_depot[:, k]) for k in range(nodes.shape[1])]
        ends = members[:, origin, None], members[:, :1]
        best = np.argmin([self._length(paths, ends) for paths in beams], axis=0)
        return Paths(nodes[rows[:, 0], best], by_depot[rows[:, 0], best])

    def _nearest(self, members: Ints, current: Ints, left: Ints) -> Ints:
        most = (self._search.nearest or len(members[0]) + 1) - 2
        if left.shape[2] <= most:
            return left
        origins = np.broadcast_to(current[..., None], left.shape)
        ends = (members[self._rows, each.reshape(len(left), -1)] for each in (origins, left))
        away = self._instances.distance(*ends).reshape(left.shape)
        return np.take_along_axis(left, np.argsort(away, kind="stable")[..., :most], 2)

    def _log_probs(
        self, encoded: Any, current: Ints, candidates: Ints, load: Floats, overloads: Flags
    ) -> Floats:
        shown = np.dstack([current, candidates, 0 * current]).reshape(current.size, -1)
        rows = self._rows.repeat(current.shape[1])
        room = (1 - load / self._capacity).ravel().astype(np.float32)
        size = max(1, self._scorer.nodes_at_once // shown.shape[1])
        parts = (slice(start, start + size) for start in range(0, len(rows), size))
        found = [self._scorer.logits(encoded, rows[at], shown[at], room[at]) for at in parts]
        logits = np.concatenate(found, dtype=float).reshape(*candidates.shape, -1)
        if self._scorer.architecture.family.masks_overloads:
            logits[..., 0][overloads] = -np.inf
        logits -= logits.max(axis=(2, 3), keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=(2, 3), keepdims=True)))

    def _rebuilt(self, paths: Paths, rng: np.random.RandomState) -> Paths:
        """A random stretch built anew. All instances take the same draws, so they stay a batch."""
        size = paths.nodes.shape[1]
        first = size - rng.randint(_SHORTEST_REBUILT, size + 1)
        nodes, by_depot = _turned(paths, rng, has_depot=self._instances.has_depot)
        # A stretch of CVRP ends at the depot, and one of TSP at its last node.
        last = size - (not self._instances.has_depot)
        members = np.hstack([np.pad(nodes, ((0, 0), (0, 1)))[:, last, None], nodes[:, first:last]])
        route = by_depot.cumsum(axis=1)[:, : first + 1]
        carried = self._demand[self._rows, nodes[:, : first + 1]] * (route == route[:, -1:])
        stretch = self._complete(members, 1, carried.sum(axis=1, keepdims=True))
        nodes[:, first + 1 : last], by_depot[:, first + 1 : last] = stretch
        return Paths(nodes, by_depot)

    def _length(self, paths: Paths, ends: tuple[Ints, Ints] | None = None) -> Floats:
        """Of a path between two `ends`, or else of a whole solution."""
        start = paths.nodes[:, :1] * (not self._instances.has_depot)
        origin, destination = ends or (start, start)
        stops, distance = np.hstack([origin, paths.nodes, destination]), self._instances.distance
        sources, targets = stops[:, :-1], stops[:, 1:]
        detours = distance(sources, 0 * sources) + distance(0 * targets, targets)
        by_depot = np.pad(paths.by_depot, ((0, 0), (0, 1)))
        return np.asarray(np.where(by_depot, detours, distance(sources, targets)).sum(axis=1))


def _turned(paths: Paths, rng: np.random.RandomState, *, has_depot: bool) -> Paths:
    """The same solution from a random route or node on. It and each route may be reversed."""
    size = paths.nodes.shape[1]
    places = np.broadcast_to(np.arange(size), paths.nodes.shape)
    route = paths.by_depot.cumsum(axis=1) - 1 if has_depot else places
    routes, signs = route[:, -1:] + 1, rng.choice([-1, 1], size + 1)
    rank = (signs[-1] * route + (rng.rand() * routes).astype(int)) % routes
    order = np.argsort(2 * size * rank + signs[route] * places)
    starts = np.diff(np.take_along_axis(rank, order, 1), prepend=-1) != 0
    return Paths(np.take_along_axis(paths.nodes, order, 1), starts & has_depot)
