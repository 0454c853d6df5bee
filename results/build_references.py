"""Compute the references, and merge them into data/references. It resumes where it stopped.

python results/build_references.py [STORE]
"""

import json
import logging
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import routebench
from routebench import InstanceSet
from routebench.datasets import Source
from routebench.defaults import TEST_SEED
from routebench.problems.sets import PAPER_SIZES
from routebench.references.shelf import Shelf

ALL = 10_000
SEARCH = "ruin-recreate:iterations="
CVRP100 = f"{SEARCH}160000", f"{SEARCH}480000"
# A third run, and on how many instances.
RETRY, RETRIED = f"{SEARCH}480000,seed=1", 2000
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
    ("spctsp", 20, "am-greedy", ALL),
    ("cvrp", 20, f"{SEARCH}8000", ALL),
    ("cvrp", 20, f"{SEARCH}6000,seed=1", ALL),
    ("cvrp", 50, f"{SEARCH}30000", ALL),
    *(("cvrp", 100, spec, ALL) for spec in CVRP100),
    ("sdvrp", 20, f"{SEARCH}8000", ALL),
    ("sdvrp", 50, f"{SEARCH}20000", ALL),
    ("sdvrp", 100, f"{SEARCH}30000", ALL),
    *(
        (problem, n, f"{SEARCH}{iterations}", 100)
        for problem in ("cvrp", "sdvrp")
        for n, iterations in ((20, 20_000), (50, 100_000), (100, 400_000))
    ),
]


def offer(routes, instances, name, store):
    """`routes` has a list of visits for each of some places in the set."""
    with NamedTemporaryFile("w", suffix=".json") as file:
        json.dump([{"instance": place, "route": visits} for place, visits in routes], file)
        file.flush()
        routebench.import_routes(file.name, instances, name, results=store)


def retry_the_hardest(store, count=RETRIED):
    """Where two runs disagree, a third may gain, and the more so the longer the routes are."""
    chosen = InstanceSet("cvrp", 100)
    rows = routebench.run(chosen, CVRP100, limit=ALL, results=store).frame()
    found = rows.groupby("instance")["objective"].agg(["min", "max"])
    places = found.query("max - min > 1e-7").sort_values("min", ascending=False).index.tolist()
    again = routebench.run(chosen.first(ALL)[places], RETRY, limit=count, results=store)
    tours = (visits.tolist() for visits in again.frame(solutions=True)["visits"])
    offer(zip(places, tours, strict=False), chosen, RETRY, store)


def offer_without_splits(store):
    """A solution of CVRP is one of SDVRP too."""
    for n in PAPER_SIZES:
        tours = Shelf.default().routes(Source("cvrp", "", n, TEST_SEED))["visits"].to_pylist()
        offer(enumerate(tours), InstanceSet("sdvrp", n), "cvrp", store)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    store = sys.argv[1] if sys.argv[1:] else Path(__file__).parent / "runs/references"
    for problem, n, solver, limit in RUNS:
        routebench.run(InstanceSet(problem, n), solver, limit=limit, results=store)
    retry_the_hardest(store)
    routebench.merge_references(store)
    offer_without_splits(store)
    for report in routebench.merge_references(store):
        print(f"{report.source}: mean {report.mean:.4f}, {report.improved:,} improved")
