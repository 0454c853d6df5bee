"""Make the references of the 32 sets of VRP variants. It resumes where it stopped.

python results/build_variant_references.py PUBLISHED.csv

The file has RouteFinder's PyVRP solutions, rescored, in the columns variant, n, instance, objective
and excess. Those with an excess break a window or a limit, and are solved anew.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import routebench
from routebench.common.defaults import TEST_SEED
from routebench.datasets.dataset import Source
from routebench.references.maintenance import dataset_of
from routebench.references.store import ReferenceStore
from routebench.solver.spec import parse_specs

SEARCHES = {50: "ruin-recreate:iterations=60000", 100: "ruin-recreate:iterations=200000"}
# In these sets the infeasible solutions gained most, so the feasible ones are searched too.
TIGHT = "vrpbtw", "vrpltw", "vrpbltw"
SECOND_PASSES = [(50, "15000"), (100, "50000"), (50, "40000,seed=1")]
# The objectives have six decimals, and a reference must not lie below its solution.
ROUNDING = 5e-7


def rows_of(dataset, published, search):
    rows = pd.DataFrame({"digest": dataset.digests, "optimal": False, "visits": None})
    rows["objective"] = published["objective"].to_numpy() + ROUNDING
    rows["source"], rows["quantities"] = "RouteFinder's PyVRP", None
    for row in np.flatnonzero(published["excess"].notna()):
        instance = dataset.instances[[row]]
        routes = parse_specs(search)[0].bind(instance).solve(instance).routes
        rows.loc[row, ["objective", "source"]] = instance.check(routes).objective[0], search
        rows.at[row, "visits"] = routes.to_lists()[0]
    return rows


if __name__ == "__main__":
    references = ReferenceStore.default()
    for (variant, n), published in pd.read_csv(sys.argv[1]).groupby(["variant", "n"]):
        source = Source(variant, "", int(n), TEST_SEED)
        if variant == "cvrp":
            source = Source(variant, f"routefinder-cvrp{n}")
        if references.values(source) is None:
            rows = rows_of(dataset_of(source), published.sort_values("instance"), SEARCHES[n])
            references.raise_version()
            references.put(source, pa.Table.from_pandas(rows))
            change = 100 * (rows["objective"].mean() / published["objective"].mean() - 1)
            print(f"{source}: mean {rows['objective'].mean():.4f}, {change:+.3f}% on the published")
    store = Path(__file__).parent / "runs/references"
    for n, iterations in SECOND_PASSES:
        sets = [routebench.InstanceSet(variant, n) for variant in TIGHT]
        routebench.run(sets, f"ruin-recreate:iterations={iterations}", limit=1000, results=store)
    for report in routebench.merge_references(store):
        print(f"{report.source}: mean {report.mean:.4f}, {report.improved:,} improved")
