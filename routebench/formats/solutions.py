"""Solution files: TSPLIB tours, CVRPLIB routes, OPLib sequences, and our own JSON."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from routebench.common.errors import InputError
from routebench.common.wording import inert
from routebench.formats.loaded import Loaded, NodeId, reading
from routebench.formats.sections import Sections, read_plain_text, to_numbers
from routebench.formats.tsplib import tsplib_text
from routebench.problems import Instances, Routes
from routebench.problems.deliveries import Deliveries
from routebench.problems.routes import by_route

_LINE = r"^[^\S\n]*{}[^\S\n]*#?[^\S\n]*\d*[^\S\n]*:(.*)$"
_COST = re.compile(r"^[^\S\n]*cost[^\S\n]*[:=]?[^\S\n]+(\S+)|^\s*cost[:=](\S+)", re.I | re.M)
# Published costs were often added up in single precision: Golden_9's is off by 1.6e-7 of itself.
_SINGLE_PRECISION = 3e-7


@dataclass(frozen=True, kw_only=True)
class Statement:
    """The objective that a file states. As text, since its decimals say how close it must be."""

    stated: str | None = None

    def __post_init__(self) -> None:
        if self.stated is not None:
            to_numbers([self.stated], "the stated cost")

    def agrees(self, objective: float) -> bool:
        if self.stated is None:
            return True
        decimals = len(self.stated.partition(".")[2])
        slack = 0.5 * 10.0**-decimals if decimals else 0.0
        share = 1e-9 if objective.is_integer() else _SINGLE_PRECISION
        return abs(objective - float(self.stated)) <= slack + share * abs(objective)


@dataclass(frozen=True)
class Written(Statement):
    """Routes as their file has them. `numbering` is the field of `Loaded` that they count by."""

    routes: list[list[Any]]
    numbering: str
    quantities: list[list[float]] | None = None
    # What the file says that it solves. That never chooses the rules that it is held to.
    problem: str | None = None
    # A tour's DIMENSION. LKH numbers a copy of the depot for each further vehicle, up to that.
    dimension: int = 0

    def labels(self, loaded: Loaded[Instances]) -> Sequence[NodeId]:
        labels: Sequence[NodeId] = getattr(loaded, self.numbering)
        return labels

    def as_routes(self, loaded: Loaded[Instances]) -> Routes:
        """Raise KeyError for a node that the instance does not have."""
        nodes = by_label(self.labels(loaded))
        visits: list[int] = []
        amounts: list[float] = []
        if not loaded.instances.has_depot and len(self.routes) > 1:
            raise InputError(f"a tour is one route, but there are {len(self.routes)}")
        for k, written in enumerate(self._plain_routes(loaded)):
            given = self.quantities[k] if self.quantities else [0.0] * len(written)
            stops = [
                (nodes[label_key(label)], amount)
                for label, amount in zip(written, given, strict=True)
            ]
            if loaded.instances.has_depot:
                stops = _from_the_depot(stops, circular=self.numbering == "numbers")
                if visits and stops:
                    stops = [(0, 0.0), *stops]
            visits += [node for node, _ in stops]
            amounts += [amount for _, amount in stops]
        routes = Routes.from_lists([visits], [amounts] if self.quantities else None)
        return loaded.instances.complete(routes)

    def _plain_routes(self, loaded: Loaded[Instances]) -> list[list[Any]]:
        instance, labels = loaded.instances, self.labels(loaded)
        if isinstance(instance, Deliveries) and self.dimension > (last := instance.nodes):
            copies = set(range(last + 1, self.dimension + 1)) - set(labels)
            tour = (labels[0] if node in copies else node for node in self.routes[0])
            return [_without_empty_routes(tour, labels[0])]
        # PyVRP takes a tour's first node for a depot, and leaves it out.
        lacks_one = [len(route) for route in self.routes] == [instance.nodes - 1]
        if not instance.has_depot and self.numbering == "places" and lacks_one:
            return [[0, *self.routes[0]]] if 0 not in self.routes[0] else self.routes
        return self.routes


def _without_empty_routes(tour: Iterable[NodeId], depot: NodeId) -> list[NodeId]:
    """As LKH writes unused vehicles. It starts at the depot, and does not end there."""
    nodes = list(tour)
    start = nodes.index(depot) if depot in nodes else 0
    return [a for a, b in pairwise([*nodes[start:], *nodes[:start], depot]) if not a == b == depot]


def by_label(labels: Sequence[NodeId]) -> dict[str, int]:
    """Each node or box by its `label_key`, also as our CSV files write it."""
    return {label_key(how(name)): k for how in (inert, str) for k, name in enumerate(labels)}


def label_key(label: NodeId) -> str:
    return normalize("NFC", str(label))  # Systems differ in how they write an accent.


def _from_the_depot(stops: list[tuple[int, float]], circular: bool) -> list[tuple[int, float]]:
    nodes = [node for node, _ in stops]
    if circular and 0 in nodes:
        stops, nodes = (part[nodes.index(0) :] + part[: nodes.index(0)] for part in (stops, nodes))  # type: ignore[assignment]
    inner = np.flatnonzero(nodes)
    return stops[inner[0] : inner[-1] + 1] if len(inner) else []


def read_solution(path: Path) -> Written:
    with reading(path) as plain:
        text = read_plain_text(plain)
        if text.lstrip().startswith("{"):
            written = _from_json(text)
        elif re.search(r"(tour|node_sequence)_section", text, re.I):
            written = _from_sections(Sections(text))
        elif re.fullmatch(r"\s*\d[\d\s]*", text):
            written = _from_concorde(text)
        else:
            written = _from_lines(text)
        if written.quantities and list(map(len, written.quantities)) != list(
            map(len, written.routes)
        ):
            raise InputError("there must be one quantity for each visit")
        return written


def _from_json(text: str) -> Written:
    try:
        values = json.loads(text)
        routes = [list(route) for route in values["routes"]]
        amounts = [list(map(float, route)) for route in values.get("quantities") or ()]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError('it is not a JSON object with "routes", a list of lists') from error
    stated, problem = (
        None if values.get(key) is None else str(values[key]) for key in ("objective", "problem")
    )
    return Written(routes, "ids", amounts or None, problem, stated=stated)


def _from_sections(file: Sections) -> Written:
    section = "TOUR_SECTION" if "TOUR_SECTION" in file else "NODE_SEQUENCE_SECTION"
    stated = file.word("OBJECTIVE") or file.word("ROUTE_SCORE")
    tour = file.listed(section)
    dimension = len(tour) if file.word("DIMENSION") == str(len(tour)) else 0
    return Written([tour], "numbers", dimension=dimension, stated=stated or None)


def _from_concorde(text: str) -> Written:
    """The number of nodes, and then the tour, counted from 0."""
    count, *tour = map(int, to_numbers(text.split(), "the tour"))
    if count != len(tour):
        raise InputError(
            f"as Concorde's tour it would have {count:,} nodes after that number, not {len(tour):,}"
        )
    return Written([tour], "places")


def _from_lines(text: str) -> Written:
    def lines(word: str) -> list[list[float]]:
        found = re.findall(_LINE.format(word), text, re.I | re.M)
        return [to_numbers(line.split(), f"a {word} line").tolist() for line in found]

    routes, cost = lines("route"), _COST.search(text)
    if not routes and not cost:
        raise InputError("it has neither 'Route #1: ...' lines nor a TOUR_SECTION")
    whole = [[int(v) if v.is_integer() else v for v in route] for route in routes]
    return Written(
        whole, "places", lines("quantities") or None, stated=cost and (cost[1] or cost[2])
    )


def solution_text(loaded: Loaded[Instances], routes: Routes, objective: float, name: str) -> str:
    """A solution in the format that is usual for its problem."""
    instance, visits = loaded.instances, routes.to_lists()[0]
    if isinstance(instance, Deliveries):
        parts: dict[str, Any] = {"Route": [loaded.places[node] for node in visits]}
        parts |= {} if routes.quantities is None else {"Quantities": routes.quantities[0].tolist()}
        lines = [
            f"{word} #{k}: {' '.join(str(value).removesuffix('.0') for value in route)}"
            for word, values in parts.items()
            for k, route in enumerate(by_route(values, visits), 1)
        ]
        return "\n".join([*lines, f"Cost {objective}".removesuffix(".0"), ""])
    tour = [
        loaded.numbers[node]
        for node in ([0, *filter(None, visits)] if instance.has_depot else visits)
    ]
    headers = {"NAME": " ".join(name.split()), "TYPE": "TOUR", "DIMENSION": instance.nodes}
    if instance.maximise:
        headers |= {"TYPE": "OP", "ROUTE_NODES": len(tour), "ROUTE_SCORE": objective}
        return tsplib_text(
            headers, {"NODE_SEQUENCE_SECTION": [*tour, -1], "DEPOT_SECTION": [tour[0], -1]}
        )
    return tsplib_text(
        headers | {"COMMENT": f"Objective {objective}"}, {"TOUR_SECTION": [*tour, -1]}
    )
