"""What each instance's objective is held against."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Flags, Floats
from routebench.common.status import Status
from routebench.problems import PROBLEMS, Batch
from routebench.references.store import ReferenceStore, matching
from routebench.store import Results

COLUMNS = ("position", "objective", "known")


@dataclass(frozen=True)
class Reference:
    """`values` and `compared` run over a set's instances. `places` maps solvers' rows there."""

    kind: str
    values: Floats
    compared: Flags
    places: list[NDArray[np.intp]]
    problem: type[Batch]
    shipped: bool
    # Whether every value is a proven optimum.
    optimal: bool
    # The mean of the shipped references of the whole test set, if there are any.
    whole_mean: float = np.nan


def find_reference(found: Sequence[Results]) -> Reference:
    """The shipped references; without any, a proven optimum, a known value or the best found."""
    problem = PROBLEMS[found[0].header.source.problem]
    sign = -1 if problem.maximise else 1
    places, size = _places(found)
    known, proven, best = np.full((3, size), np.nan)
    attempts, stated = np.zeros(size, int), np.zeros(size)
    for results, at in zip(found, places, strict=True):
        cost = sign * results["objective"]
        best[at] = np.fmin(best[at], cost)
        if (optimal := results["status"] == Status.OPTIMAL).any():
            proven[at] = np.fmin(proven[at], np.where(optimal, cost, np.nan))
        if (news := ~np.isnan(results["known"]) & (results["finished"] > stated[at])).any():
            known[at[news]], stated[at[news]] = results["known"][news], results["finished"][news]
        attempts[at] += 1
    if problem.perfect is not None and found[0].header.source.n is not None:
        proven[:] = sign * problem.perfect
    # The best of a run is a fair yardstick only on instances that every solver has tried.
    common = attempts == len(found)
    last_resort = "best in this run"
    if problem.stochastic:  # The best policy for each instance could be chosen only in hindsight.
        best, last_resort = _best_policy(found, places, common)
    if not common.any():
        best[:] = np.nan
    shipped, label, whole_mean = _shipped(found, places, size)
    values = np.full(size, np.nan)
    kinds = []
    others = ("optimal", sign * proven), ("best known", known), (last_resort, sign * best)
    # Weaker references beside the shipped ones would pull every gap down.
    for kind, source in others if np.isnan(shipped).all() else [(label, shipped)]:
        if (used := np.isnan(values) & ~np.isnan(source) & (attempts > 0)).any():
            values[used] = source[used]
            kinds.append(kind)
    compared = ~np.isnan(values) & ((last_resort not in kinds) | common)
    kind, optimal = (
        ", else ".join(kinds) or "none" + ", as the rows share no instance" * (not common.any()),
        len(kinds) == 1 and kinds[0].startswith("optimal"),
    )
    return Reference(kind, values, compared, places, problem, label in kinds, optimal, whole_mean)


def _shipped(
    found: Sequence[Results], places: list[NDArray[np.intp]], size: int
) -> tuple[Floats, str, float]:
    references, source, values = (
        ReferenceStore.default(),
        found[0].header.source,
        np.full(size, np.nan),
    )
    if (stored := references.values(source)) is None:
        return values, "", np.nan
    objective = stored["objective"].to_numpy()
    for results, at in zip(found, places, strict=True):
        rows = at[matching(stored, at, results["digest"])]
        values[rows] = objective[rows]
    used = np.flatnonzero(~np.isnan(values))
    kind = "optimal" if stored["optimal"].to_numpy()[used].all() else "best known"
    if PROBLEMS[source.problem].stochastic:
        kind = f"the policy {stored['source'][0]}"
    return values, f"{kind} (references v{references.version})", float(objective.mean())


def _places(found: Sequence[Results]) -> tuple[list[NDArray[np.intp]], int]:
    if found[0].header.source.n is not None:
        positions = [results["position"] for results in found]
        return positions, 1 + max(int(at.max()) for at in positions)
    digests = np.unique(np.concatenate([results["digest"] for results in found]))
    return [np.searchsorted(digests, results["digest"]) for results in found], len(digests)


def _best_policy(
    found: Sequence[Results], places: list[NDArray[np.intp]], common: Flags
) -> tuple[Floats, str]:
    def rank(k: int) -> tuple[int, float]:
        solved = found[k]["objective"][common[places[k]] & found[k].good]
        return -len(solved), solved.sum()

    winner = min(range(len(found)), key=rank)
    values = np.full(len(common), np.nan)
    values[places[winner]] = found[winner]["objective"]
    return values, f"the best policy in this run ({found[winner].header.solver})"
