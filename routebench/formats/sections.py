"""The syntax that TSPLIB, CVRPLIB and OPLib share: `KEY : value` lines and sections of numbers."""

import re
from pathlib import Path

import numpy as np

from routebench.common.arrays import Floats
from routebench.common.errors import InputError

_KEYWORD = re.compile(r"^[^\S\n]*([A-Za-z]\w*)[^\S\n]*[:=]?(.*)$", re.MULTILINE)
_REMARK = re.compile(r"^[^\S\n]*#.*$", re.MULTILINE)


def read_plain_text(path: Path) -> str:
    """These formats are ASCII wherever it matters, so a comment's encoding is of no account."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("it is not plain text; if it is UTF-16, save it as UTF-8")
    return text.rstrip("\x1a")


class Sections:
    def __init__(self, text: str) -> None:
        self.headers: dict[str, str] = {}
        self._bodies: dict[str, str] = {}
        pieces = _KEYWORD.split(_REMARK.sub("", text))
        for word, rest, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            key = word.upper()
            if key == "EOF":
                break
            if key in self._bodies or self.headers.get(key, rest.strip()) != rest.strip():
                if key == "COMMENT":
                    continue
                raise InputError(f"{key} is given twice")
            if key.endswith("_SECTION"):
                self._bodies[key] = f"{rest} {body}"
            elif body.strip() and key != "COMMENT":
                raise InputError(
                    f"numbers follow the line '{word}{rest[:40]}', which starts no section"
                )
            else:
                self.headers[key] = rest.strip()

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
        if section not in self._bodies:
            raise InputError(f"{section} is missing")
        return to_numbers(self._bodies[section].split(), section)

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
            lines = [line for line in self._bodies[section].splitlines() if line.strip()]
            if odd := [line.strip() for line in lines if len(line.split()) != columns + 1]:
                raise InputError(f"'{odd[0][:60]}' in {section} should be {columns + 1} numbers")
            raise InputError(f"DIMENSION is {nodes}, but {section} has {len(lines)} nodes")
        table = values.reshape(nodes, columns + 1)
        table = table[np.argsort(table[:, 0])]
        ids = table[:, 0]
        if len(wrong := ids[(ids != np.trunc(ids)) | (ids < 0) | (np.diff(ids, prepend=-1) == 0)]):
            raise InputError(f"{section} has a repeated or impossible node number, {wrong[0]:g}")
        return [int(node) for node in ids], table[:, 1:]


def to_numbers(words: list[str], where: str) -> Floats:
    try:
        values = np.array(words, np.float64)
    except ValueError as error:
        word = str(error).rpartition(": ")[2][:40]
        hint = "; use a decimal point and no separators" if "," in word else ""
        raise InputError(f"{where} holds {word}, which is not a number{hint}") from error
    if not np.isfinite(values).all():
        raise InputError(f"{where} holds a value that is not a finite number")
    return values
