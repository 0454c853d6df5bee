"""The table as terminal text and as Markdown."""

import re
from collections.abc import Sequence

from click import style

from routebench.reporting.layout import Entry, Grid


def printable(text: str) -> str:
    """Keep a name on its line, and its control characters from the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def as_text(grids: Sequence[Grid], *, bold: bool = False) -> str:
    return "\n".join(_text(grid, bold) for grid in grids)


def as_markdown(grids: Sequence[Grid]) -> str:
    return "\n".join(map(_markdown, grids))


def _text(grid: Grid, bold: bool) -> str:
    head = [Entry(text) for text in ("", *grid.headings * len(grid.columns))]
    rows = [row for section in grid.sections for group in section.groups for row in group]
    widths = [
        max(len(printable(e.text)) for e in column) for column in zip(head, *rows, strict=True)
    ]

    def line(row: Sequence[Entry]) -> str:
        text = printable(row[0].text).ljust(widths[0])
        for place, entry in enumerate(row[1:]):
            padded = entry.text.rjust(widths[place + 1])
            text += "  " if place % len(grid.headings) else " | "
            text += style(padded, bold=True) if entry.bold and bold else padded
        return text.rstrip()

    starts = range(1, len(widths), len(grid.headings))
    spans = [sum(widths[k : k + len(grid.headings)]) + 2 * (len(grid.headings) - 1) for k in starts]
    titles = [title.center(span) for title, span in zip(grid.columns, spans, strict=True)]
    lines = [" | ".join([" " * widths[0], *titles]).rstrip(), line(head)]
    for section in grid.sections:
        lines.append(f"{printable(section.title)} ".ljust(len(line(head)), "="))
        for place, group in enumerate(section.groups):
            if place:
                lines.append("-" * len(line(head)))
            lines += map(line, group)
    return "\n".join([*lines, "", *map(printable, grid.notes), ""])


def _markdown(grid: Grid) -> str:
    head = [f"{heading} ({column})" for column in grid.columns for heading in grid.headings]
    rows = [["Problem", "Solver", *head], [":--", ":--", *["--:"] * len(head)]]
    for section in grid.sections:
        title = _escaped(section.title)
        for row in (row for group in section.groups for row in group):
            cells = (f"**{_escaped(e.text)}**" if e.bold else _escaped(e.text) for e in row)
            rows.append([title, *cells])
            title = ""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([*lines, "", *(f"- {_escaped(note)}" for note in grid.notes), ""])


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", printable(text))
