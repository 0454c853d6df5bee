"""Drawings of a solver's best, median and worst instances, above their reference solutions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from routebench.datasets.dataset import Source
from routebench.datasets.generated import InstanceSet
from routebench.problems import Batch
from routebench.references.store import ReferenceStore
from routebench.reporting.plotting import draw


def examples(source: Source, rows: pd.DataFrame, solver: str) -> Figure | None:
    """A store does not hold users' files, so only generated sets can be drawn."""
    own = rows[(rows["solver"] == solver) & np.isfinite(rows["gap_percent"])]
    if source.n is None or source.seed is None or own.empty:
        return None
    chosen = own.sort_values("gap_percent", kind="stable").iloc[[0, len(own) // 2, -1]]
    described = InstanceSet.described(source.problem, source.n, source.seed, source.variant)
    instances = described.first(int(chosen["instance"].max()) + 1)
    figure = Figure(figsize=(9, 6.2), layout="constrained")
    grid, words = figure.add_gridspec(2, 3), ("best", "median", "worst")
    for column, (word, row) in enumerate(zip(words, chosen.to_dict("records"), strict=True)):
        instance: Batch = instances[[row["instance"]]]
        title = (
            f"{word} (no. {row['instance']}): {row['objective']:.4g}, {row['gap_percent']:z.2f}%"
        )
        for line, (stored, caption) in enumerate([(row, title), _reference(source, rows, row)]):
            draw(figure, grid[line, column], instance, instance.form.single(stored), caption)
    return figure


def _reference(source: Source, rows: pd.DataFrame, row: Any) -> tuple[Any, str]:
    routes, title = ReferenceStore.default().routes(source), f"reference: {row['reference']:.4g}"
    shipped = [] if routes is None else routes["visits"][row["instance"] :][:1].to_pylist()
    if shipped and shipped[0] is not None:
        return {"visits": shipped[0]}, title
    rivals = rows[rows["instance"] == row["instance"]]
    best = rivals.loc[rivals["gap_percent"].abs().idxmin()]
    same = np.isclose(best["objective"], row["reference"])
    return best, title if same else f"best stored: {best['objective']:.4g}"
