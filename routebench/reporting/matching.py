"""Which stored results a SPEC means. A user's file is not run to find out, and may be gone."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from os.path import normpath
from pathlib import Path
from typing import Any

from routebench.common.errors import InputError
from routebench.common.values import PER_NODE, parse_values, written
from routebench.solver.registry import solver_names
from routebench.solver.spec import parse_specs, plain
from routebench.solver.syntax import IN_A_FILE, split_settings
from routebench.store import Header
from routebench.store.revisions import Method

Matcher = Callable[[Header], bool]


def matcher(text: str, stored: Iterable[Header], *, variants: bool = True) -> Matcher:
    """The method that `text` would run, under all its seeds unless it names one.

    If the store has no such method, `variants` takes those that differ in what `text` leaves out.
    """
    headers = list(stored)
    if any(header.is_imported and header.solver == text for header in headers):
        return lambda header: header.solver == text
    name, settings, path = _parts(text)
    files = _files(path, headers)
    labels = _labels(text) if name in solver_names() and path is None else None

    def is_variant(header: Header) -> bool:
        if header.method != name and not header.method.startswith(f"{name}:"):
            return False
        values = header.parameters | {"polish": _polish(header)}
        is_that_file = path is None or Method.of(header).file in files
        return is_that_file and all(_is(k, v, values.get(k)) for k, v in settings.items())

    def is_exact(header: Header) -> bool:
        if labels is not None:
            return (header.solver if "seed" in settings else header.method) in labels
        changed = {*header.non_default, *(["polish"] if _polish(header) else [])} - {"seed"}
        return is_variant(header) and changed <= settings.keys()

    return is_variant if variants and not any(map(is_exact, headers)) else is_exact


def _parts(text: str) -> tuple[str, dict[str, str], Path | None]:
    """The solver's name, its settings, and its file."""
    path = None
    if found := IN_A_FILE.fullmatch(text.strip()):
        path, rest = Path(found["path"]).expanduser(), found["settings"] or ""
        name = ":".join(filter(None, (path.name, found["name"])))
    else:
        name, _, rest = (part.strip() for part in text.partition(":"))
    try:
        return name, dict(split_settings(name, rest)), path
    except InputError:  # It may still be a row's label.
        return text, {}, None


def _files(path: Path | None, headers: list[Header]) -> set[Path]:
    """The very file, or failing that those whose paths end so."""
    if path is None:
        return set()
    stored = {file for header in headers if (file := Method.of(header).file)}
    same = stored & {path.absolute().parent.resolve() / path.name}
    named = {file for file in stored if file.name == path.name}
    if same and named == same | {Path(path.name)}:  # Formats 1 and 2 have its last name alone.
        return named
    return same or {file for file in named if file.parts[-len(path.parts) :] == path.parts}


def _labels(text: str) -> set[str] | None:
    with suppress(InputError):
        return {spec.label() for spec in parse_specs(text)}
    return None


def _polish(header: Header) -> str | None:
    _, found, polish = header.method.rpartition("polish=")
    return polish if found else None


def _is(key: str, text: str, value: Any) -> bool:
    if isinstance(value, bool | int | float):
        with suppress(InputError):
            return value in parse_values(key, text, bool if isinstance(value, bool) else float)
        return False
    if key == "time" and PER_NODE.fullmatch(text):
        return written(value) == written(parse_values(key, text, float)[0])
    return written(value) in (text, normpath(text), plain(key, text))
