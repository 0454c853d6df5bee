"""Compute the references, and merge them into data/references. It resumes where it stopped.

python results/build_references.py [STORE]
"""

import json
import logging
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import routebench
from routebench import InstanceSet, NamedSet
from routebench.common.defaults import TEST_SEED, VALIDATION_SEED
from routebench.datasets.dataset import Source
from routebench.datasets.generated import PAPER_SIZES
from routebench.references.store import ReferenceStore

ALL = 10_000
SEARCH = "ruin-recreate:iterations="
# Problem, n, SPEC and instances.
RUNS = [
    *(("tsp", n, "concorde", ALL) for n in (20, 50, 100)),
    ("op", 100, f"{SEARCH}25000", ALL),
    ("op", 50, f"{SEARCH}7000", ALL),
    ("op", 20, f"{SEARCH}1500", ALL),
    ("op", 20, f"{SEARCH}8000,seed=1", ALL),
    ("pctsp", 100, f"{SEARCH}15000", ALL),
    ("pctsp", 50, f"{SEARCH}4000", ALL),
    ("pctsp", 20, f"{SEARCH}1000", ALL),
    *(("spctsp", n, "reopt", ALL) for n in (50, 100)),
    ("spctsp", 20, "am-greedy:weights=bundled", ALL),
    ("cvrp", 20, f"{SEARCH}8000", ALL),
    ("cvrp", 20, f"{SEARCH}6000,seed=1", ALL),
    ("cvrp", 20, f"{SEARCH}30000,seed=2", ALL),
    ("cvrp", 50, f"{SEARCH}30000", ALL),
    ("cvrp", 50, f"{SEARCH}120000,seed=1", ALL),
    ("cvrp", 100, f"{SEARCH}160000", ALL),
    ("cvrp", 100, f"{SEARCH}480000", ALL),
    ("sdvrp", 20, f"{SEARCH}8000", ALL),
    ("sdvrp", 50, f"{SEARCH}20000", ALL),
    ("sdvrp", 100, f"{SEARCH}30000", ALL),
    *(
        (problem, n, f"{SEARCH}{iterations}", 100)
        for problem in ("cvrp", "sdvrp")
        for n, iterations in ((20, 20_000), (50, 100_000), (100, 400_000))
    ),
]
NAMED = {
    "fu-tsp200": "concorde",
    "fu-tsp1000": "ruin-recreate:time=1.5",
    "lehd-cvrp200": "ruin-recreate:time=3",
    "lehd-cvrp500": "ruin-recreate:time=5",
    "lehd-cvrp1000": "ruin-recreate:time=3.5",
}


def offer_without_splits(store):
    """A solution of CVRP is one of SDVRP too."""
    for n in PAPER_SIZES:
        tours = (
            ReferenceStore.default().routes(Source("cvrp", "", n, TEST_SEED))["visits"].to_pylist()
        )
        with NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(tours, file)
            file.flush()
            routebench.import_routes(file.name, InstanceSet("sdvrp", n), "cvrp", results=store)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    store = sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "runs/references"
    for problem, n, solver, limit in RUNS:
        routebench.run(InstanceSet(problem, n), solver, limit=limit, results=store)
    for name, solver in NAMED.items():
        routebench.run(NamedSet(name), solver, results=store)
    validation = [InstanceSet("tsp", n, VALIDATION_SEED) for n in PAPER_SIZES]
    routebench.run(validation, "concorde", limit=1000, results=store)
    routebench.merge_references(store)
    offer_without_splits(store)
    for report in routebench.merge_references(store):
        print(f"{report.source}: mean {report.mean:.4f}, {report.improved:,} improved")
