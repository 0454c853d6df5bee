"""The table as terminal text, as Markdown and as HTML."""

import re
from collections.abc import Sequence
from html import escape
from textwrap import wrap

from click import style

from routebench.reporting.grid import Entry, Grid

# In a narrow terminal, a longer name gets a line of its own before the columns are split.
_NAME_WIDTH = 32


def printable(text: str) -> str:
    """Keep a name on its line, and its control characters from the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def as_text(grids: Sequence[Grid], *, bold: bool = False, width: int | None = None) -> str:
    def fits(grid: Grid) -> bool:
        names, *figures = _widths(grid)
        return width is None or min(names, _NAME_WIDTH) + _span(grid, figures) <= width

    return "\n".join(_text(part, bold, width) for grid in grids for part in grid.panels(fits))


def as_markdown(grids: Sequence[Grid]) -> str:
    return "\n".join(map(_markdown, grids))


def as_html(grids: Sequence[Grid]) -> str:
    return "\n".join(map(_html, grids))


def _widths(grid: Grid) -> list[int]:
    head = [Entry(text) for text in ("", *grid.headings * len(grid.columns))]
    widths = [
        max(len(printable(str(e))) for e in own) for own in zip(head, *grid.rows(), strict=True)
    ]
    span = len(grid.headings)
    for start, title in zip(range(1, len(widths), span), grid.columns, strict=True):
        room = sum(widths[start : start + span]) + 2 * (span - 1)
        widths[start] += max(len(printable(title)) - room, 0)
    return widths


def _span(grid: Grid, widths: Sequence[int]) -> int:
    return sum(widths) + 2 * len(widths) + len(grid.columns)


def _text(grid: Grid, bold: bool, width: int | None) -> str:
    names, *widths = _widths(grid)
    names = names if width is None else max(min(names, width - _span(grid, widths)), 0)
    span, whole = len(grid.headings), names + _span(grid, widths)

    def line(row: Sequence[Entry]) -> str:
        name = printable(row[0].text)
        above = wrap(name, width) if width and len(name) > names else []
        text = ("" if above else name).ljust(names)
        for place, entry in enumerate(row[1:]):
            padded = str(entry).rjust(widths[place])
            text += "  " if place % span else " | "
            text += style(padded, bold=True) if entry.bold and bold else padded
        return "\n".join([*above, text.rstrip()])

    rooms = [sum(widths[k : k + span]) + 2 * (span - 1) for k in range(0, len(widths), span)]
    titles = [printable(t).center(room) for t, room in zip(grid.columns, rooms, strict=True)]
    head = [Entry(text) for text in ("", *grid.headings * len(grid.columns))]
    lines = [" | ".join([" " * names, *titles]).rstrip(), line(head)]
    for section in grid.sections:
        lines.append(f"{printable(section.title)} ".ljust(whole, "="))
        for place, group in enumerate(section.groups):
            if place or group.heading:
                lines.append(f"{printable(group.heading)} ".lstrip().ljust(whole, "-"))
            lines += map(line, group.rows)
    remarks = map(printable, grid.notes)
    wrapped = (part for text in remarks for part in (wrap(text, width) if width else [text]))
    return "\n".join([*lines, *([""] if grid.notes else []), *wrapped, ""])


def _markdown(grid: Grid) -> str:
    head = [
        f"{heading} ({_escaped(column)})" for column in grid.columns for heading in grid.headings
    ]
    corner = "Solver" if grid.corner == "Method" else grid.corner
    rows = [["Problem", corner, *head], [":--", ":--", *["--:"] * len(head)]]
    for section in grid.sections:
        title = _escaped(section.title)
        for group in section.groups:
            if group.heading:
                rows.append([title, f"*{_escaped(group.heading)}*", *[""] * len(head)])
                title = ""
            for row in group.rows:
                cells = (f"**{_escaped(str(e))}**" if e.bold else _escaped(str(e)) for e in row)
                rows.append([title, *cells])
                title = ""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([*lines, "", *(f"- {_escaped(note)}" for note in grid.notes), ""])


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", printable(text))


def _html(grid: Grid) -> str:
    def across(text: str, tag: str) -> str:
        cell = f'<td colspan="{width}" style="text-align:left">'
        return f"<tr>{cell}<{tag}>{escape(text)}</{tag}></td></tr>"

    span, width = len(grid.headings), 1 + len(grid.headings) * len(grid.columns)
    titles = (
        f'<th colspan="{span}" style="text-align:center">{escape(t)}</th>' for t in grid.columns
    )
    headings = (f"<th>{text}</th>" for text in (grid.corner, *grid.headings * len(grid.columns)))
    lines = [
        f"<table><thead><tr><th></th>{''.join(titles)}</tr><tr>{''.join(headings)}</tr></thead><tbody>"
    ]
    for section in grid.sections:
        lines.append(across(section.title, "b"))
        for group in section.groups:
            lines += [across(group.heading, "em")] if group.heading else []
            for name, *entries in group.rows:
                texts = (f"<b>{escape(str(e))}</b>" if e.bold else escape(str(e)) for e in entries)
                cells = "".join(f"<td>{text}</td>" for text in texts)
                lines.append(
                    f'<tr><td style="text-align:left">{escape(name.text)}</td>{cells}</tr>'
                )
    return "\n".join(
        [*lines, f"</tbody></table><p><small>{escape(' '.join(grid.notes))}</small></p>"]
    )
