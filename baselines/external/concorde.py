"""Concorde (Applegate, Bixby, Chvátal and Cook): TSP to proven optimality."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from routebench.common.errors import Skip
from routebench.formats.tsplib import tsplib_text
from routebench.problems import TSP, Routes, Trait
from routebench.problems.tolerances import PROOF_PRECISION
from routebench.solver.interface import Answer

from . import concorde_build
from .adapter import Adapter, find_program, program_version, run_program
from .scaling import scaled_lengths
from .tsplib_input import Distances, as_matrix, distances_of, refuse_large_matrix

_TOP = 2e7
# Below this many nodes Concorde switches to a method that takes only very short edges.
_FEWEST_NODES = 10


@dataclass(kw_only=True)
class Concorde(Adapter[TSP]):
    problems = ("tsp",)
    handles = frozenset({Trait.NO_COORDINATES})
    licence = "academic research only"

    seed: int = 1234

    program: Path | None = field(default=None, init=False)

    @classmethod
    def install(cls) -> Path:
        return concorde_build.install()

    def bind(self, instances: TSP) -> Self:
        refuse_large_matrix(instances)
        bound = self.changed()
        bound.program = find_program("ROUTEBENCH_CONCORDE", "concorde", concorde_build.program())
        if bound.program is None:
            raise Skip("Concorde is not installed; run `routebench install concorde`")
        bound.build = program_version(bound.program)
        return bound

    def solve_one(self, instance: TSP, deadline: float) -> Answer:
        assert self.program
        small = instance.nodes < _FEWEST_NODES
        headers, sections, scale = _padded(instance) if small else distances_of(instance, _TOP)
        with TemporaryDirectory() as name:
            folder, result = Path(name), Path(name, "tour")
            (folder / "in.tsp").write_text(
                tsplib_text({"NAME": "in", "TYPE": "TSP", **headers}, sections)
            )
            # Concorde takes a seed of 0 to mean the clock.
            command = [
                self.program,
                "-s",
                str(self.seed or 2**31 - 1),
                "-x",
                "-o",
                "tour",
                "in.tsp",
            ]
            printed = run_program(command, folder, result)  # type: ignore[arg-type]
            tour = np.array(result.read_text().split()[1:], int)
        routes = Routes.from_lists([tour[tour < instance.nodes]])
        if "Optimal Solution" not in printed:
            return Answer(routes)
        length = instance.check(routes).objective[0]
        doubt = 0 if scale.exact else instance.nodes / scale.factor
        return Answer(routes, optimal=[doubt <= PROOF_PRECISION * length], bound=[length - doubt])


def _padded(instance: TSP) -> Distances:
    """Node 0 becomes a chain of nodes at no distance, which a tour can enter only at its ends."""
    nodes, size = instance.nodes, _FEWEST_NODES + 1
    matrix, scale, *_ = scaled_lengths(instance, _TOP / 4)
    ends = [*range(nodes), 0]
    padded = np.full((size, size), nodes * matrix.max() + 1)
    padded[: nodes + 1, : nodes + 1] = matrix[np.ix_(ends, ends)]
    padded[0, nodes] = padded[nodes, 0] = padded.max()
    chain = [*range(nodes, size), 0]
    padded[chain[:-1], chain[1:]] = padded[chain[1:], chain[:-1]] = padded[
        range(size), range(size)
    ] = 0
    return as_matrix(padded, scale)
