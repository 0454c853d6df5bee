"""A file that is a member of a named set is read under that set's convention."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from routebench.datasets.catalogue import recognise
from routebench.formats.instances import read_instances
from routebench.formats.known import fits_only_unrounded
from routebench.formats.loaded import Loaded, ReadOptions
from routebench.formats.tsplib_distances import Flattened
from routebench.problems import CVRP, Batch, Metric
from routebench.problems.deliveries import Deliveries


def read_recognised(
    path: Path, options: ReadOptions, solutions: Sequence[Path] = ()
) -> tuple[Loaded[Batch], ReadOptions]:
    """The instances, and the options that they were read with.

    Some libraries do not round, under a header that says so. Unless the user has chosen, a file is
    read so if it is theirs, or if one of its `solutions` states a cost that only that explains.
    """
    exact = replace(options, distances="exact")
    try:
        loaded = read_instances(path, options)
    except Flattened:
        unrounded = read_instances(path, exact)
        if _is_member(unrounded.instances) or fits_only_unrounded(path, None, options, solutions):
            return unrounded, exact
        raise
    metric = getattr(loaded.instances, "metric", None)
    if options.distances is not None or metric is not Metric.ROUNDED:
        return loaded, options
    if _is_member(loaded.instances) or fits_only_unrounded(path, loaded, options, solutions):
        return read_instances(path, exact), exact
    return loaded, options


def _is_member(instances: Batch) -> bool:
    """Without rounding. Split deliveries or a fleet limit leave the distances as they are."""
    if not isinstance(instances, Deliveries) or instances.matrix is not None:
        return False
    arrays = {name: rows for name, rows in instances.arrays().items() if name != "vehicles"}
    return recognise(int(CVRP(**arrays).digests()[0])) is not None  # type: ignore[arg-type]
