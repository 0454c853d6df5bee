"""What a reader must know to take the figures rightly. Tables and the report say the same."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import isnan

from routebench.common.defaults import TEST_SEED
from routebench.common.wording import counted, duration, some
from routebench.datasets.catalogue import definitions
from routebench.datasets.dataset import Source
from routebench.problems import PROBLEMS
from routebench.reporting.summary import Cell
from routebench.reporting.view import Block


def title_of(source: Source) -> str:
    seed = "" if source.seed in (None, TEST_SEED) else f"seed={source.seed}"
    variant = "" if source.variant.lower() == source.problem else source.variant
    return " ".join(filter(None, (source.problem.upper(), variant, seed)))


def name_of(source: Source) -> str:
    return title_of(source) + (f" n={source.n}" if source.n else "")


def set_of(cell: Cell) -> str:
    return cell.set_title or name_of(cell.source)


def grouped[Item, Key](cells: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)


def gap_definition(cells: Sequence[Cell]) -> str:
    of_gaps = "the mean of the instances' gaps to their references"
    of_means = "mean objective against mean reference"
    kinds = grouped(cells, lambda cell: cell.instance_gaps)
    if len(kinds) > 1:
        text = f"Gap: on {', '.join(dict.fromkeys(map(set_of, kinds[True])))}, {of_gaps}; "
        text += f"on the others, {of_means}."
    else:
        text = f"Gap: {of_gaps}." if True in kinds else f"Gap: {of_means}, on the same instances."
    if seeds := sorted({cell.seeds for cell in cells if cell.seeds > 1}):
        what = "runs" if any(" | " in cell.method for cell in cells) else "solver seeds"
        text += f" ± is the standard deviation over {' or '.join(map(str, seeds))} {what}."
    return text


def on_references(cells: Sequence[Cell]) -> Iterator[str]:
    """Each set's instances and references, and the rows for which the counts are others."""
    by_source = grouped(cells, lambda cell: (cell.source, cell.set_title))
    fullest = [
        max(own, key=lambda c: c.instances - c.failed / c.seeds) for own in by_source.values()
    ]
    about = grouped(
        fullest, lambda c: f"{counted(c.instances, 'instance')}; reference: {c.reference}"
    )
    for text, own in about.items():
        names = ", ".join(set_of(cell) for cell in own)
        yield f"{'All' if len(about) == 1 else names}: {text}."
    for usual, own in zip(fullest, by_source.values(), strict=True):
        for cell in own:
            if cell.mixes_references and cell.reference != usual.reference:
                yield f"{cell.name} on {set_of(cell)}; reference: {cell.reference}."
        if published := usual.against_published:
            pairs = ((cell.name, cell.against_published) for cell in own)
            gaps = ", ".join(f"{name} {its.gap_percent:z.2f}%" for name, its in pairs if its)
            yield (
                f"On {set_of(usual)}, our references have a mean of "
                f"{published.reference_mean:.4f}, and the published ones ({published.origin}) "
                f"{published.published_mean:.4f}. Gaps to the published ones: {gaps}."
            )
        named = definitions().get(usual.source.variant)
        if named and named.note and any(cell.beaten for cell in own):
            yield f"{set_of(usual)}: {named.note}"


def on_rows(cells: Sequence[Cell]) -> Iterator[str]:
    for solver, own in grouped(cells, lambda cell: cell.name).items():
        yield from _without_gap(solver, own)
        if beating := [c for c in own if c.beaten and not PROBLEMS[c.source.problem].stochastic]:
            hint = "; `routebench references --merge` takes them in" if beating[0].shipped else ""
            yield f"{solver} beats the reference on {_where(beating, lambda c: c.beaten)}{hint}."
        if refuted := [cell for cell in own if cell.false_proofs]:
            where = _where(refuted, lambda cell: cell.false_proofs)
            yield f"{solver} claims proofs, but is beaten on {where}. They are not believed."
        if late := [cell for cell in own if cell.overran]:
            longest = duration(max(cell.longest_seconds for cell in late))
            where = _where(late, lambda cell: cell.overran)
            yield f"{solver} overran its time on {where}, and took up to {longest}."
        yield from _on_choices(solver, [cell for cell in own if cell.settled])


def on_what_is_left_out(blocks: Sequence[Block]) -> list[str]:
    notes = []
    if older := some(row.method.spec for block in blocks for row in block.older):
        notes.append(f"Older revisions of {older} are left out; --history shows them.")
    if outdated := some(name for block in blocks for name in block.outdated):
        notes.append(
            f"Results on {outdated} from before an edit or removal are left out; "
            "--history shows them."
        )
    return notes


def _on_choices(solver: str, cells: Sequence[Cell]) -> Iterator[str]:
    texts = {text for cell in cells for text in cell.settled}
    if len(texts) > 1 and all(re.fullmatch(r"time=[\d.e-]+", text) for text in texts):
        times = [float(text.removeprefix("time=")) for text in texts]
        yield f"{solver} had {duration(min(times))} to {duration(max(times))} for an instance."
        return
    for cell in cells:
        choices = ", ".join(
            f"{text} for {counted(k, 'instance')}" for text, k in cell.settled.items()
        )
        yield f"{solver} on {set_of(cell)} took {choices}."


def _without_gap(solver: str, cells: Sequence[Cell]) -> Iterator[str]:
    alone = [c for c in cells if isnan(c.figures.gap_percent) and not isnan(c.figures.objective)]
    if names := some(set_of(cell) for cell in alone if not cell.compared):
        yield f"{solver} has no gap on {names}: there is no known value, and no other method."
    for cell in (cell for cell in alone if not isnan(cell.figures.partial_gap_percent)):
        yield (
            f"{solver} has no gap on all of {set_of(cell)}. On the {cell.compared:,} with "
            f"a known value or another method it is {cell.figures.partial_gap_percent:z.2f}%."
        )


def _where(cells: Sequence[Cell], count: Callable[[Cell], int]) -> str:
    return ", ".join(f"{count(cell):,} of {set_of(cell)}" for cell in cells)
