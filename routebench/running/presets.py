"""The solvers that run when none is named."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean
from typing import NamedTuple

from routebench.common.errors import unknown
from routebench.problems import PACKING, VARIANTS, Batch

_MOST_SECONDS, _TIMEOUT_SHARE, _PACKING_SHARE = 10, 0.9, 0.8
_SECONDS_A_NODE = 1e-3


class Row(NamedTuple):
    """A SPEC, which on one core takes roughly `seconds` × (n / 100) ** `growth`."""

    spec: str
    seconds: float = 0.0
    growth: float = 1.0
    max_n: int | None = None

    def foresee(self, n: int) -> float:
        return float(self.seconds * (n / 100) ** self.growth)


@dataclass(frozen=True)
class Preset:
    limit: int | None  # None for the whole test set.
    rows: dict[str, list[Row]]
    # A row is left out if an instance takes it longer on average, and longer than the search.
    most_seconds: float = inf

    def for_sizes(self, problem: str, sizes: Sequence[int]) -> list[Row]:
        """The rows for a set with instances of these sizes. A row has one budget for all."""
        time = float(f"{min(max(0.1, _SECONDS_A_NODE * fmean(sizes)), _MOST_SECONDS):.1g}")
        rows = []
        for row in self.rows[problem]:
            if "{time}" in row.spec:
                rows.append(Row(row.spec.format(time=f"{time:g}"), time, 0, row.max_n))
            elif (own := [n for n in sizes if n <= (row.max_n or n)]) and (
                fmean(map(row.foresee, own)) <= max(self.most_seconds, time)
            ):
                rows.append(row)
        return rows


_TOURS = [
    Row(name, 2e-5, 2)
    for name in ("nearest-neighbor", "nearest-insertion", "random-insertion", "farthest-insertion")
]
_GREEDY = Row("am-greedy", 0.002, 1.7)
_BUNDLED = Row("am-greedy:weights=bundled", 0.002, 1.7)
_SAMPLING = Row("am-sampling", 0.04, 2, 1000)
_ATTENTION = [_GREEDY, _BUNDLED, _SAMPLING]
_SEARCH = Row("ruin-recreate:time={time}")
_ORTOOLS = Row("ortools", 0.1, 2, 1000)
_CONSTRUCTIONS = [Row("insertion", 1e-4, 2), _BUNDLED]
_MULTISTART = Row("am-multistart:weights=bundled", 0.05, 2.5, 1000)
_GUROBI_FOR = [Row(f"gurobi:time={seconds}", min(seconds, 3), 2) for seconds in (1, 10, 30)]
_PACKERS = [Row("lego"), Row("skyline", 0.05, 2), Row("r2:simulations=0", 0.02, 2, 200)]
_QUICK_PACKERS = [
    *_PACKERS,
    Row("r2:simulations=10", max_n=50),
    Row("mcts:simulations=10", max_n=50),
]
_ALL_PACKERS = [
    *_PACKERS,
    Row("r2", 2, 2, 200),
    Row("mcts", 2, 2, 200),
    Row("gurobi:time=10", 10, 0, 50),
]

PRESETS = {
    "quick": Preset(
        100,
        {
            "tsp": [
                *_TOURS,
                *_ATTENTION,
                _ORTOOLS,
                _SEARCH,
                Row("lkh", 0.05, 2, 1000),
                Row("concorde", 0.2, 2, 200),
            ],
            "cvrp": [
                Row("savings"),
                Row("sweep"),
                *_ATTENTION,
                _ORTOOLS,
                _SEARCH,
                Row("hgs:time={time}", max_n=1000),
            ],
            "sdvrp": [*_ATTENTION, _SEARCH],
            "op": [
                Row("tsiligirides"),
                _GREEDY,
                _BUNDLED,
                Row("tsiligirides:samples=1280", 0.004, 2, 1000),
                _SAMPLING,
                _SEARCH,
                Row("compass", 0.3, 1, 1000),
            ],
            "pctsp": [
                *_ATTENTION,
                _SEARCH,
                Row("ils", 0.02, 2, 200),
                Row("ortools:time=0.2", 0.2, 0, 1000),
            ],
            "spctsp": [_GREEDY, _BUNDLED, Row("reopt:execute=all/half", max_n=1000)],
            **dict.fromkeys(PACKING, _QUICK_PACKERS),
            **{
                name: [*_CONSTRUCTIONS, _MULTISTART, _SEARCH, Row("pyvrp:time={time}", max_n=1000)]
                for name in VARIANTS
            },
        },
        most_seconds=1.5,
    ),
    "paper": Preset(
        None,
        {
            "tsp": [
                *_TOURS,
                _GREEDY,
                _SAMPLING,
                _ORTOOLS,
                Row("christofides:polish=2opt", 0.01, 2),
                Row("concorde", 0.2, 2),
                Row("lkh:iterations=10000", 3, 2),
                Row("gurobi", 0.2, 2),
                Row("gurobi:time=1", 0.2, 2),
            ],
            "cvrp": [
                _GREEDY,
                Row("savings:samples=100", 0.002),
                Row("sweep:samples=10"),
                _SAMPLING,
                _ORTOOLS,
                Row("lkh:iterations=10000", 20),
                Row("gurobi", 100, 2, 20),
            ],
            "sdvrp": [_GREEDY, _SAMPLING],
            "op": [
                Row("tsiligirides"),
                _GREEDY,
                Row("tsiligirides:samples=1280", 0.004),
                _SAMPLING,
                Row("ga", 0.01, 2),
                Row("compass", 0.3),
                Row("ortools:time=10", 10, 0, 20),
                Row("gurobi", 5, 2, 20),
                *_GUROBI_FOR,
            ],
            "pctsp": [
                _GREEDY,
                _SAMPLING,
                Row("ils", 0.02, 2),
                Row("ortools:time=10", 10, 0),
                Row("ortools:time=60", 60, 0),
                Row("gurobi", 3, 2, 20),
                *_GUROBI_FOR,
            ],
            "spctsp": [
                _GREEDY,
                Row("reopt:execute=all/half", 0.02),
                Row("reopt:execute=first", 0.1, 2, 50),
            ],
            **dict.fromkeys(PACKING, _ALL_PACKERS),
            # RouteFinder gives its classical solvers 10 s at n = 50, and 20 s at 100.
            **{
                name: [
                    *_CONSTRUCTIONS,
                    _MULTISTART,
                    Row("ortools:time=0.2n", 20),
                    Row("pyvrp:time=0.2n", 20),
                ]
                for name in VARIANTS
            },
        },
    ),
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[name]


def default_solver(instance: Batch, timeout: float | None = None) -> str:
    """For one instance, when a good answer is wanted within seconds."""
    most = min(_MOST_SECONDS, _TIMEOUT_SHARE * (timeout or inf))
    search = f"ruin-recreate:time={min(max(instance.n / 50, 0.2), most):.3g}"
    samples = min(max(10**7 // instance.n**2, 5), 20_000)
    packer = f"skyline:samples={samples},time={_PACKING_SHARE * most:.3g}"
    return {"spctsp": "reopt", **dict.fromkeys(PACKING, packer)}.get(instance.name, search)
