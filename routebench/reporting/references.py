"""What each instance's objective is held against. It follows from the whole store, not a view."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats
from routebench.common.status import Status
from routebench.problems import PROBLEMS, Batch
from routebench.problems.batch import SET_SIZE
from routebench.problems.tolerances import PROOF_PRECISION
from routebench.references.store import ReferenceStore, matching
from routebench.reporting.rows import Row, Seed
from routebench.reporting.sets import StoredSet
from routebench.store import Results

COLUMNS = ("position", "objective")


class Kind(IntEnum):
    OPTIMAL = 0
    KNOWN = 1
    FOUND = 2
    # No second method has tried the instance, and a method's gap to itself says nothing.
    NONE = 3


@dataclass(frozen=True)
class References:
    """`values` and `kinds` run over the set's positions. `names` say what each kind is here."""

    problem: type[Batch]
    values: Floats
    kinds: NDArray[np.int8]
    names: dict[Kind, str]
    # The best objective that the store holds.
    best: Floats
    # The mean of the shipped references of the whole test set, if there are any.
    whole_mean: float = np.nan
    are_shipped: bool = False

    def describe(self, positions: NDArray[np.intp]) -> str:
        """The kinds of these instances' references, and their counts if there are several."""
        counts = np.bincount(self.kinds[positions], minlength=len(Kind))
        used = [kind for kind in Kind if counts[kind]]
        if len(used) == 1:
            return self.names[used[0]]
        return ", ".join(f"{self.names[kind]} for {counts[kind]:,}" for kind in used)

    def false_proofs(self, results: Results) -> Flags:
        """Those that are called optimal, though the store holds a better solution."""
        claimed: Flags = results["status"] == Status.OPTIMAL
        if not claimed.any():
            return claimed
        return claimed & _beats(self.problem, self.best[results["position"]], results["objective"])


def find_references(chosen: StoredSet, rows: Sequence[Row]) -> References:
    """A proven optimum, else a shipped or known value, else the best in `rows`: all there are."""
    problem = PROBLEMS[chosen.source.problem]
    seeds = [seed for row in rows for seed in row.seeds]
    size = 1 + max(int(seed.results["position"].max()) for seed in seeds)
    best = _best(problem, seeds, size)
    names = {Kind.OPTIMAL: "optimal", Kind.KNOWN: "best known", Kind.FOUND: "best in the store"}
    found = best
    if problem.stochastic:
        found, names[Kind.FOUND] = _best_policy(seeds, size)
    known, is_optimal, whole_mean = _stated(chosen, seeds, size, names)
    is_optimal &= ~_beats(problem, best, known)
    references = References(problem, found, np.zeros(0, np.int8), names, best)
    proven = _proven(rows, references, size) & ~_beats(problem, known, best) & ~is_optimal
    cases = [is_optimal | proven, ~np.isnan(known), _contested(rows, size) & ~np.isnan(found)]
    values = np.select([proven, *cases[1:]], [best, known, found], np.nan)
    kinds = np.select(cases, list(Kind)[:3], Kind.NONE).astype(np.int8)
    are_shipped = chosen.source.is_generated and not np.isnan(known).all()
    names[Kind.NONE] = "none"
    return References(problem, values, kinds, names, best, whole_mean, are_shipped)


def _beats(problem: type[Batch], better: Floats, objective: Floats) -> Flags:
    return problem.gap(objective, better) > 100 * PROOF_PRECISION


def _best(problem: type[Batch], seeds: Sequence[Seed], size: int) -> Floats:
    best, better = np.full(size, np.nan), np.fmax if problem.maximise else np.fmin
    for _, results in seeds:
        at = results["position"]
        best[at] = better(best[at], results["objective"])
    return best


def _best_policy(seeds: Sequence[Seed], size: int) -> tuple[Floats, str]:
    """Choosing a policy for each instance would take hindsight. So one serves as far as it goes."""

    def rank(seed: Seed) -> tuple[int, float]:
        return -int(seed.results.good.sum()), float(np.nansum(seed.results["objective"]))

    values, used = np.full(size, np.nan), []
    for label, results in sorted(seeds, key=rank):
        if (new := np.isnan(values[results["position"]]) & results.good).any():
            values[results["position"][new]] = results["objective"][new]
            used.append(label)
    return values, f"the best policy in the store ({', then '.join(used)})"


def _stated(
    chosen: StoredSet, seeds: Sequence[Seed], size: int, names: dict[Kind, str]
) -> tuple[Floats, Flags, float]:
    """The values from outside the store, which of them are optimal, and a test set's mean."""
    problem, shipped = PROBLEMS[chosen.source.problem], ReferenceStore.default()
    values, is_optimal = np.full(size, np.nan), np.zeros(size, bool)
    if chosen.known is not None:
        return chosen.known.values[:size], chosen.known.optimal[:size].copy(), np.nan
    if problem.perfect is not None:
        return np.full(size, problem.perfect), ~is_optimal, np.nan
    if (stored := shipped.values(chosen.source)) is None:
        return values, is_optimal, np.nan
    objective, optimal = stored["objective"].to_numpy(), stored["optimal"].to_numpy()
    for _, results in seeds:
        at = results["position"][matching(stored, results["position"], results["digest"])]
        values[at], is_optimal[at] = objective[at], optimal[at]
    if problem.stochastic:
        names[Kind.KNOWN] = f"the policy {stored['source'][0]}"
    names[Kind.KNOWN] += f" (references v{shipped.version})"
    if is_optimal.any():
        names[Kind.OPTIMAL] += f" (references v{shipped.version})"
    return values, is_optimal, float(objective.mean()) if len(objective) == SET_SIZE else np.nan


def _proven(rows: Sequence[Row], references: References, size: int) -> Flags:
    """A solver that was wrong about one proof is not believed about the others."""
    proven = np.zeros(size, bool)
    for row in rows:
        if not any(references.false_proofs(results).any() for _, results in row.seeds):
            for _, results in row.seeds:
                proven[results["position"][results["status"] == Status.OPTIMAL]] = True
    return proven


def _contested(rows: Sequence[Row], size: int) -> Flags:
    """The instances that two methods have tried. Seeds, revisions and devices are no others.

    One that failed there counts if it solved any other, so that its failure takes no gap away.
    """
    tried: dict[object, Flags] = {}
    for row in rows:
        own = tried.setdefault((row.method.spec, row.method.file), np.zeros(size, bool))
        for _, results in row.seeds:
            own[results["position"]] |= results.good.any()
    return np.asarray(np.sum(list(tried.values()), axis=0) > 1)
