"""A table as rows of text, ready for any markup."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self


class Entry(NamedTuple):
    """Where room is short, the `remark` goes under the text."""

    text: str
    bold: bool = False
    remark: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.remark}" if self.remark else self.text


@dataclass
class Group:
    """A row is its name, and then an entry for each heading in each column."""

    heading: str
    rows: list[list[Entry]]


@dataclass
class Section:
    title: str
    groups: list[Group]


@dataclass
class Grid:
    columns: list[str]
    headings: list[str]
    sections: list[Section]
    notes: list[str]
    # What the rows are.
    corner: str = "Method"

    def rows(self) -> list[list[Entry]]:
        return [row for section in self.sections for group in section.groups for row in group.rows]

    def panels(self, fits: Callable[[Self], bool]) -> Iterator[Self]:
        """As few parts, side by side in the whole, as make each fit. The last has the notes."""
        count = len(self.columns)
        for size in sorted({-(-count // parts) for parts in range(1, count + 1)}, reverse=True):
            parts = [self._part(start, min(start + size, count)) for start in range(0, count, size)]
            if size == 1 or all(map(fits, parts)):
                yield from parts
                return

    def _part(self, start: int, end: int) -> Self:
        span, sections = len(self.headings), []
        for section in self.sections:
            groups = []
            for group in section.groups:
                rows = [[row[0], *row[1 + start * span : 1 + end * span]] for row in group.rows]
                if rows := [row for row in rows if any(entry.text for entry in row[1:])]:
                    groups.append(Group(group.heading, rows))
            sections += [Section(section.title, groups)] if groups else []
        notes = self.notes if end == len(self.columns) else []
        return replace(self, columns=self.columns[start:end], sections=sections, notes=notes)
