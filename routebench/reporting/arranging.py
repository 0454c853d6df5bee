"""Naming, pooling and ordering a block's rows, and splitting its instances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from routebench.common.errors import InputError
from routebench.reporting.notes import grouped, name_of
from routebench.reporting.rows import Row
from routebench.reporting.view import Block

MAX_INSTANCE_ROWS = 2000


def pooled(block: Block) -> Block:
    """Rows of one name, such as a model's checkpoints, become one, as a method's seeds do."""
    rows = []
    for first, *others in grouped(block.rows, lambda row: row.title or id(row)).values():
        alike = [first, *others]
        seeds = [seed for row in alike for seed in row.seeds]
        label = " | ".join(dict.fromkeys(row.label for row in alike))
        rows.append(replace(first, label=label, seeds=seeds) if others else first)
    return replace(block, rows=rows)


def split(block: Block, by: str | None) -> Iterator[Block]:
    if not by or (by != "instance" and block.source.is_generated):
        yield block
    elif by == "instance":
        yield from _by_instance(block)
    else:
        edges = sorted({int(edge) for edge in by.partition("=")[2].split(",") if edge})
        yield from _by_size(block, edges)


def _columns(rows: Sequence[Row], *names: str) -> list[np.ndarray]:
    return [np.concatenate([s.results[name] for row in rows for s in row.seeds]) for name in names]


def _by_instance(block: Block) -> Iterator[Block]:
    column = "position" if block.source.is_generated else "name"
    positions, names = _columns(block.rows, "position", column)
    if len(named := dict(zip(positions.tolist(), names, strict=True))) > MAX_INSTANCE_ROWS:
        raise InputError(
            f"{name_of(block.source)} has more than {MAX_INSTANCE_ROWS:,} instances; "
            "add --limit, or use `routebench export`"
        )
    for position, name in sorted(named.items()):
        part = block.where(lambda results, at=position: results["position"] == at)  # type: ignore[misc]
        yield replace(part, part=str(name), by="instance")


def _by_size(block: Block, edges: list[int]) -> Iterator[Block]:
    """A range includes its upper edge, and the first its lower one too. The whole comes last."""
    sizes = np.unique(_columns(block.rows, "n")[0]).tolist()
    spans = [(n, n) for n in sizes]
    if edges:
        inner = [(low + (low > edges[0]), high) for low, high in pairwise(edges)]
        spans = [(sizes[0], edges[0] - bool(inner)), *inner, (edges[-1] + 1, sizes[-1])]
    parts = []
    for low, high in spans:
        part = block.where(lambda r, low=low, high=high: (r["n"] >= low) & (r["n"] <= high))  # type: ignore[misc]
        title = f"n = {low}" if low == high else f"n = {low}-{high}"
        parts += [replace(part, part=title)] if part.rows else []
    yield from parts
    if len(parts) > 1:
        yield replace(block, part="all")
