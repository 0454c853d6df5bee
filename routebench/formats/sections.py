"""The syntax that TSPLIB, CVRPLIB and OPLib share: `KEY : value` lines and sections of numbers."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError
from routebench.formats.loaded import UnknownFormat

_KEYWORD = re.compile(r"^[^\S\n]*(?!inf(?:inity)?\b)([a-z]\w*)[^\S\n]*[:=]?(.*)$", re.M | re.I)
_VISIBLE = re.compile(r"\S")
# Whole words, up to about a megabyte of them.
_STRETCH = re.compile(r".{1,1000000}\S*", re.DOTALL)
_REMARK = re.compile(r"^[^\S\n]*#.*$", re.MULTILINE)


def read_plain_text(path: Path) -> str:
    """These formats are ASCII wherever it matters, so a comment's encoding is of no account."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.match(r"\ufffd*\0?([ -~\s]\0){4}", text):
        raise InputError("it is UTF-16; save it as UTF-8")
    if "\0" in text:
        raise UnknownFormat("it is not plain text")
    return text.rstrip("\x1a")


class Sections:
    def __init__(self, text: str) -> None:
        self.headers: dict[str, str] = {}
        # Where each section's numbers start and end. A matrix's text is too large to copy.
        self._bodies: dict[str, tuple[int, int]] = {}
        self._text = text = _REMARK.sub("", text) if "#" in text else text
        for line, following in pairwise([*_KEYWORD.finditer(text), None]):
            assert line
            word, key, value = line[1], line[1].upper(), line[2].strip()
            end = following.start() if following else len(text)
            if key == "EOF":
                break
            if key in self._bodies or self.headers.get(key, value) != value:
                if key == "COMMENT":
                    continue
                raise InputError(f"{key} is given twice")
            if key.endswith("_SECTION"):
                self._bodies[key] = line.start(2), end
            elif _VISIBLE.search(text, line.end(), end) and key != "COMMENT":
                raise InputError(
                    f"numbers follow the line '{word}{line[2][:40]}', which starts no section"
                )
            else:
                self.headers[key] = value

    def __contains__(self, key: str) -> bool:
        return key in self.headers or key in self._bodies

    @property
    def names(self) -> list[str]:
        return list(self._bodies)

    def word(self, key: str) -> str:
        """A header's first word, in capitals; empty if there is no such header."""
        return "".join(self.headers.get(key, "").upper().split()[:1])

    def number(self, key: str) -> float:
        if not self.word(key):
            raise InputError(f"{key} is missing")
        value = re.sub(r"\s*[(#].*", "", self.headers[key])
        return float(to_numbers([value], key)[0])

    def numbers(self, section: str) -> Floats:
        return np.concatenate([np.empty(0), *self.stretches(section)])

    def stretches(self, section: str, *, finite: bool = True) -> Iterator[Floats]:
        """A section's numbers, some at a time."""
        if section not in self._bodies:
            raise InputError(f"{section} is missing")
        for stretch in _STRETCH.finditer(self._text, *self._bodies[section]):
            yield to_numbers(stretch[0].split(), section, finite=finite)

    def listed(self, section: str) -> list[int]:
        """The whole numbers of a section that ends with -1."""
        values = self.numbers(section)
        ends = np.flatnonzero(values == -1)
        if (values != np.trunc(values)).any() or (len(ends) and (values[ends[0] :] != -1).any()):
            raise InputError(f"{section} must be one list of node numbers, ended by -1")
        return [int(value) for value in values[values != -1]]

    def by_node(self, section: str, nodes: int, columns: int) -> tuple[list[int], Floats]:
        """The ids and values of a section with a line for each node, in the order of the ids."""
        values = self.numbers(section)
        if len(values) != nodes * (columns + 1):
            body = self._text[slice(*self._bodies[section])]
            lines = [line for line in body.splitlines() if line.strip()]
            if odd := [line.strip() for line in lines if len(line.split()) != columns + 1]:
                raise InputError(f"'{odd[0][:60]}' in {section} should be {columns + 1} numbers")
            raise InputError(f"DIMENSION is {nodes}, but {section} has {len(lines)} nodes")
        table = values.reshape(nodes, columns + 1)
        table = table[np.argsort(table[:, 0])]
        ids = table[:, 0]
        if len(wrong := ids[(ids != np.trunc(ids)) | (ids < 0) | (np.diff(ids, prepend=-1) == 0)]):
            raise InputError(f"{section} has a repeated or impossible node number, {wrong[0]:g}")
        return [int(node) for node in ids], table[:, 1:]


def to_numbers(words: list[str], where: str, *, finite: bool = True) -> Floats:
    try:
        values = np.array(words, np.float64)
    except ValueError as error:
        word = str(error).rpartition(": ")[2][:40]
        hint = "; use a decimal point and no separators" if "," in word else ""
        raise InputError(f"{where} holds {word}, which is not a number{hint}") from error
    if finite and not np.isfinite(values).all():
        raise InputError(f"{where} holds a value that is not a finite number")
    return values
