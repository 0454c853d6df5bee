"""Rechecking the references, and merging better solutions into them."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from routebench.common.arrays import Flags, Floats
from routebench.common.defaults import TEST_SEED, VALIDATION_SEED
from routebench.common.errors import InputError
from routebench.common.status import Status
from routebench.datasets.catalogue import definitions
from routebench.datasets.dataset import Dataset, Source
from routebench.datasets.generated import PAPER_PROBLEMS, PAPER_SIZES, InstanceSet
from routebench.datasets.named import NamedSet
from routebench.problems import PROBLEMS, VARIANTS, VRP, Batch
from routebench.problems.batch import SET_SIZE
from routebench.problems.tolerances import PROOF_PRECISION
from routebench.references.store import FOLDER_VARIABLE, ROUTES, VALUES, ReferenceStore
from routebench.store import Results, Store
from routebench.store.solutions import solutions_in

log = logging.getLogger(__name__)

# How many instances of the paper's sets have references.
SET_SIZES = {TEST_SEED: SET_SIZE, VALIDATION_SEED: 1000}
# The libraries have references of their own.
SOURCES = [
    *(Source(p, "", n, seed) for seed in SET_SIZES for p in PAPER_PROBLEMS for n in PAPER_SIZES),
    *(Source(p, "", n, TEST_SEED) for p in VARIANTS for n in VRP.usual_sizes),
    *(Source(own.problem, name) for name, own in definitions().items() if "*" not in own.files),
]

_ROWS = pa.unify_schemas([VALUES, ROUTES])
# Closer than this share, two objectives differ by float64's rounding.
_SAME = 1e-11


@dataclass(frozen=True)
class SetReport:
    """`faults` are what a check found. `improved` counts what a merge changed."""

    source: Source
    known: int
    proven: int
    mean: float
    faults: Sequence[str] = ()
    improved: int = 0
    # Of the known values, those that are taken from a publication, without their routes.
    quoted: int = 0


def check(references: ReferenceStore) -> Iterator[SetReport]:
    """Run every stored route through the checker, on its instance."""
    _require_routes(references)
    for source in SOURCES:
        if (rows := _stored(references, source)) is None:
            continue
        try:
            dataset = dataset_of(source)
        except InputError as error:
            log.warning(f"not checked: {error}")
            continue
        instances, stated = dataset.instances, rows["objective"].to_numpy()
        if not np.array_equal(rows["digest"].to_numpy(), dataset.digests):
            yield _report(source, rows, faults=["they are for other instances"])
            continue
        verdict = instances.check(solutions_in(rows, instances.form))
        has_route = _has_route(rows)
        wrong = ~np.isclose(verdict.objective, stated, rtol=_SAME, atol=0) & has_route
        faults = [
            f"instance {row}: "
            + verdict.faults.get(row, f"it scores {verdict.objective[row]}, not {stated[row]}")
            for row in np.flatnonzero(wrong).tolist()
        ]
        yield _report(source, rows, faults=faults)


def merge(references: ReferenceStore, store: Store) -> Iterator[SetReport]:
    """Take in the store's solutions where they are better, after checking them again."""
    _require_routes(references)
    offers = defaultdict(list)
    for results in store.read(wanted=lambda header: header.source in SOURCES):
        offers[results.header.source].append(results.where(results.good))
    for source in (source for source in SOURCES if source in offers):
        dataset = dataset_of(source)
        instances = dataset.instances
        old = rows = _stored(references, source) or _blank(dataset)
        for results in offers[source]:
            rows = _improved(rows, _offer(results, instances, rows), instances)
        columns = ((old[name].to_numpy(), rows[name].to_numpy()) for name in VALUES.names[1:3])
        changed = np.any([~np.isclose(a, b, 0, 0, equal_nan=True) for a, b in columns], axis=0)
        if changed.any():
            references.raise_version()
            references.put(source, rows)
        yield _report(source, rows, improved=int(changed.sum()))


def _offer(results: Results, instances: Batch, held: pa.Table) -> pa.Table:
    """A row for each instance of the set, with no objective where the results have none."""
    places = {digest: row for row, digest in enumerate(results["digest"].tolist())}
    taken = pa.array(map(places.get, held["digest"].to_pylist()), pa.int64())
    rows = results.rows.take(taken)
    present = taken.is_valid().to_numpy(zero_copy_only=False)
    objective = np.full(len(held), np.nan)
    if present.any():
        routes = solutions_in(rows.filter(present), instances.form)
        objective[present] = instances[present].check(routes).objective
    columns = {
        "digest": held["digest"],
        "objective": objective,
        "optimal": (rows["status"].to_numpy() == Status.OPTIMAL) & ~np.isnan(objective),
        "source": [results.header.solver] * len(held),
        **{name: rows[name] for name in ROUTES.names},
    }
    return pa.table(columns, _ROWS)


def _improved(held: pa.Table, offer: pa.Table, instances: Batch) -> pa.Table:
    old, new = (_costs(rows, instances) for rows in (held, offer))
    if instances.stochastic:  # One policy's results, since choosing by instance takes hindsight.
        rank = [(np.isinf(cost).sum(), cost[np.isfinite(cost)].sum()) for cost in (old, new)]
        return offer if rank[1] < rank[0] else held
    with np.errstate(invalid="ignore"):
        better = new + _SAME * np.abs(new) < old
        best = np.where(better, new, old)
        proofs = (
            rows["optimal"].to_numpy() & (cost - best <= PROOF_PRECISION * np.abs(best))
            for rows, cost in ((held, old), (offer, new))
        )
        optimal = np.logical_or(*proofs)
    chosen = pa.concat_tables([held, offer]).take(np.arange(len(held)) + len(held) * better)
    return chosen.set_column(_ROWS.get_field_index("optimal"), "optimal", pa.array(optimal))


def _costs(rows: pa.Table, instances: Batch) -> Floats:
    costs = rows["objective"].to_numpy() * (-1 if instances.maximise else 1)
    return np.where(np.isnan(costs), np.inf, costs)


def dataset_of(source: Source) -> Dataset:
    if source.n is None or source.seed is None:
        return NamedSet(source.variant).datasets()[0]
    chosen = InstanceSet(source.problem, source.n, source.seed)
    return Dataset.generated(chosen, min(SET_SIZES[source.seed], PROBLEMS[source.problem].set_size))


def _stored(references: ReferenceStore, source: Source) -> pa.Table | None:
    values, routes = references.values(source), references.routes(source)
    if values is None:
        return None
    if routes is None or len(routes) != len(values):
        raise InputError(f"the routes of {source} are missing from {references.folder}")
    return pa.table([*values.columns, *routes.columns], _ROWS.names).cast(_ROWS)


def _blank(dataset: Dataset) -> pa.Table:
    count = len(dataset)
    columns = {field.name: pa.nulls(count, field.type) for field in _ROWS}
    known = {"objective": np.full(count, np.nan), "optimal": np.zeros(count, bool)}
    return pa.table(columns | known | {"digest": dataset.digests}, _ROWS)


def _report(
    source: Source, rows: pa.Table, faults: Sequence[str] = (), improved: int = 0
) -> SetReport:
    objective = rows["objective"].to_numpy()
    known = objective[~np.isnan(objective)]
    proven = int(rows["optimal"].to_numpy().sum())
    mean, quoted = known.sum() / max(len(known), 1), len(known) - int(_has_route(rows).sum())
    return SetReport(source, len(known), proven, mean, faults, improved, quoted)


def _has_route(rows: pa.Table) -> Flags:
    listed = rows["visits"].is_valid().to_numpy(zero_copy_only=False)
    return np.asarray(listed & ~np.isnan(rows["objective"].to_numpy()))


def _require_routes(references: ReferenceStore) -> None:
    if not references.has_routes:
        raise InputError(
            "the references' routes come with the repository, not the package; work in a clone, "
            f"or set {FOLDER_VARIABLE} to a copy of its data/references"
        )
