"""A file that is a member of a named set is read under that set's convention."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from routebench.datasets.catalogue import recognise
from routebench.formats.instances import read_instances
from routebench.formats.known import stated_distances
from routebench.formats.loaded import Loaded, ReadOptions, suffix_of
from routebench.formats.tsplib_distances import Flattened
from routebench.problems import CVRP, VRP, Batch, Metric
from routebench.problems.deliveries import Deliveries

# Those of Solomon's instances and of Gehring and Homberger's, by n.
_FLEETS = {100: 25, 1000: 250}


def read_recognised(
    path: Path, options: ReadOptions, solutions: Sequence[Path] = ()
) -> tuple[Loaded[Batch], ReadOptions]:
    """The instances, and the options that they were read with.

    Some libraries do not round, or cut to one decimal, under a header that does not say so. Unless
    the user has chosen, a file is read so if it is theirs, or if one of its `solutions` states a
    cost that only that explains.
    """
    try:
        loaded = read_instances(path, options)
    except Flattened:
        exact = replace(options, distances="exact")
        unrounded = read_instances(path, exact)
        if _library_distances(unrounded.instances) or stated_distances(
            path, None, options, solutions
        ):
            return unrounded, exact
        raise
    instances = loaded.instances
    is_in_doubt = getattr(instances, "metric", None) is Metric.ROUNDED or (
        isinstance(instances, VRP) and suffix_of(path) == ".txt"
    )
    if options.distances is None and is_in_doubt:
        found = _library_distances(instances) or stated_distances(path, loaded, options, solutions)
        if found:
            options = replace(options, distances=found)
            return read_instances(path, options), options
    return loaded, options


def _library_distances(instances: Batch) -> str | None:
    """Split deliveries, open routes or another fleet leave a library's distances as they are."""
    if not isinstance(instances, Deliveries) or instances.matrix is not None:
        return None
    arrays: dict[str, Any] = instances.arrays() | {"open_routes": None}
    if "time_windows" in arrays:
        fleets = {*arrays.get("vehicles", ()), _FLEETS.get(instances.n, 0)}
        twins = (
            replace(VRP(**arrays), vehicles=np.full(1, k), metric=Metric.DIMACS) for k in fleets
        )
        return "dimacs" if any(recognise(int(twin.digests()[0])) for twin in twins) else None
    plain = {
        name: arrays[name] for name in CVRP.array_fields().keys() & arrays.keys() - {"vehicles"}
    }
    return "exact" if recognise(int(CVRP(**plain).digests()[0])) else None
