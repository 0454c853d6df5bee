"""Compass (Kobeaga, Merino and Lozano 2018): an evolutionary algorithm for OP."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from routebench.common.errors import Skip
from routebench.formats.sections import Sections
from routebench.formats.tsplib import numbered, tsplib_text
from routebench.problems import OP, Routes, Trait

from .adapter import Adapter, enumerate_best, find_program, program_version, run_program
from .scaling import Scale
from .tsplib_input import distances_of, refuse_large_matrix

_TOP, _PRIZE_TOP = 1.5e7, 1e5
_FEWEST_WITHIN_REACH = 8


@dataclass(kw_only=True)
class Compass(Adapter[OP]):
    problems = ("op",)
    handles = frozenset({Trait.NO_COORDINATES})
    licence = "GPL-3.0, with Concorde's academic terms"

    seed: int = 1

    program: Path | None = field(default=None, init=False)

    def bind(self, instances: OP) -> Self:
        refuse_large_matrix(instances)
        bound = self.changed()
        bound.program = find_program("ROUTEBENCH_COMPASS", "compass")
        if bound.program is None:
            raise Skip("build it as github.com/bcamath-ds/compass says, and set ROUTEBENCH_COMPASS")
        bound.build = program_version(bound.program)
        return bound

    def solve_one(self, instance: OP, deadline: float) -> Routes:
        # Compass aborts when next to nothing is within reach. Then there is little to choose from.
        trips = 2 * instance.distance(0, np.arange(instance.nodes))[0]
        near = np.flatnonzero(trips <= instance.max_length[0])
        if len(near) < _FEWEST_WITHIN_REACH:
            return Routes.from_lists([near[enumerate_best(_only(instance, near)).to_lists()[0]]])
        assert self.program
        with TemporaryDirectory() as name:
            folder, result = Path(name), Path(name, "tour")
            (folder / "in.oplib").write_text(_text(instance))
            seed = str(self.seed or 2**31 - 1)
            run_program(
                [self.program, "--op", "--op-ea4op", "--seed", seed, "in.oplib", "-o", "tour"],
                folder,
                result,
            )
            tour = [
                node - 1 for node in Sections(result.read_text()).listed("NODE_SEQUENCE_SECTION")
            ]
        return Routes.from_lists([tour[tour.index(0) + 1 :] + tour[: tour.index(0)]])


def _only(instance: OP, nodes: np.ndarray) -> OP:
    matrix = instance.distance(np.repeat(nodes, len(nodes)), np.tile(nodes, len(nodes)))
    return replace(
        instance,
        coords=None,
        matrix=matrix.reshape(1, len(nodes), -1),
        prize=instance.prize[:, nodes],
    )


def _text(instance: OP) -> str:
    top = min(_TOP, 2**31 / (instance.nodes + 1))
    headers, sections, scale = distances_of(instance, top, up=True)
    limit: dict[str, Any] = {"COST_LIMIT": min(scale.down(instance.max_length[0]), 2**31 - 1)}
    prizes = Scale.of(instance.prize[0], _PRIZE_TOP).nearest(instance.prize[0])
    sections |= {"NODE_SCORE_SECTION": numbered(prizes), "DEPOT_SECTION": [1, -1]}
    return tsplib_text({"NAME": "in", "TYPE": "OP", **limit, **headers}, sections)
