"""From blocks to a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from routebench.common.arrays import Flags, Floats
from routebench.common.errors import unknown
from routebench.reporting import notes
from routebench.reporting.arranging import pooled, split
from routebench.reporting.comparison import paired
from routebench.reporting.style import Style
from routebench.reporting.summary import Cell, poolable, summarise, uses_instance_gaps
from routebench.reporting.table import Table
from routebench.reporting.view import Block

SIGNIFICANCE = 0.05


def tabulate(blocks: Sequence[Block], style: Style) -> Table:
    parts = [part for block in blocks for part in split(pooled(block), block.by or style.by)]
    cells = summarise(parts, style.instance_gaps)
    if style.bold not in (
        kinds := {"group", "best", "none", *(c.heading for c in cells if c.heading)}
    ):
        raise unknown("choice of bold", style.bold, kinds)
    if style.against is not None:
        cells = _with_significance(parts, cells, style)
    return Table(cells, style, notes.on_what_is_left_out(blocks))


def holm(p_values: Floats) -> Flags:
    """Which to reject, so that the chance of any false rejection is at most SIGNIFICANCE."""
    order, rejected = np.argsort(p_values), np.zeros(len(p_values), bool)
    passes = p_values[order] <= SIGNIFICANCE / np.arange(len(order), 0, -1)
    rejected[order] = np.logical_and.accumulate(passes)
    return rejected


def _with_significance(blocks: Sequence[Block], cells: list[Cell], style: Style) -> list[Cell]:
    """`cells` are in the order of the blocks' rows."""
    chosen = [style.against in (cell.name, cell.solver, cell.method) for cell in cells]
    if cells and not any(chosen):
        raise unknown("row", str(style.against), {cell.name for cell in cells})
    p_values = np.full(len(cells), np.nan)
    start = 0
    for block in blocks:
        rows = [part for row in block.rows for part in poolable(row)]
        base = next((row for k, row in enumerate(rows, start) if chosen[k]), None)
        relative = uses_instance_gaps(block.source, style.instance_gaps)
        for k, row in enumerate(rows, start):
            if base and row is not base and (test := paired(block, row, base, relative)):
                p_values[k] = test.t_test
        start += len(rows)
    differs, tested = np.zeros(len(cells), bool), ~np.isnan(p_values)
    differs[tested] = holm(p_values[tested])
    marks = zip(cells, p_values.tolist(), differs.tolist(), strict=True)
    return [replace(cell, p_value=p, is_significant=mark) for cell, p, mark in marks]
