"""An experiment's TOML file, checked."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import product
from pathlib import Path
from typing import Any

from routebench.common.defaults import RESULTS
from routebench.common.errors import InputError, unknown
from routebench.common.values import parse_sizes
from routebench.datasets.files import Files
from routebench.datasets.generated import InstanceSet
from routebench.datasets.named import NamedSet
from routebench.formats.loaded import ReadOptions, reading
from routebench.problems import PROBLEMS, named_problems
from routebench.reporting.names import paper_name, with_details
from routebench.reporting.style import Style
from routebench.solver.spec import MAX_COMBINATIONS
from routebench.solver.syntax import rows_of

USUAL_LIMIT = 100

# Each key's types. A list of them is allowed where `list` is among them.
_Types = Mapping[str, tuple[type, ...]]
_NUMBER = int, float
_TOP: _Types = {
    **dict.fromkeys(("set", "method", "table"), (dict, list)),
    "results": (str,),
    "limit": (int,),
    "timeout": _NUMBER,
}
_ANY_SET: _Types = {"title": (str,), "limit": (int,), "by": (str,), "n": (int, str, list)}
_GENERATED: _Types = {
    **dict.fromkeys(("problem", "layout", "prizes"), (str, list)),
    **dict.fromkeys(("seed", "capacity", "bin"), (int, list)),
}
_FILES: _Types = {
    **{f.name: _NUMBER for f in fields(ReadOptions)},
    **dict.fromkeys(("problem", "distances", "matrix", "durations", "known"), (str,)),
    "files": (str, list),
}
_METHOD: _Types = {
    **dict.fromkeys(("name", "group"), (str,)),
    **dict.fromkeys(("solver", "sets"), (str, list)),
    "seeds": (int,),
    "limit": (int, dict),
    "tolerance": _NUMBER,
}
_TABLE: _Types = {
    **{f.name: (str,) for f in fields(Style)},
    **dict.fromkeys(("instance_gaps", "intervals", "paper", "specs", "notes"), (bool,)),
    **dict.fromkeys(("columns", "sets", "methods"), (str, list)),
    "width": _NUMBER,
}
_WORDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
}


@dataclass(frozen=True, eq=False)
class SetEntry:
    title: str
    instances: InstanceSet | NamedSet | Files
    limit: int | None
    by: str | None
    # Besides its title: the names under which methods and tables may choose it.
    aliases: Sequence[str]

    def is_any_of(self, names: Sequence[str]) -> bool:
        return not names or bool(
            {n.lower() for n in (self.title, *self.aliases)} & set(map(str.lower, names))
        )


@dataclass(frozen=True, eq=False)
class MethodEntry:
    """One row. Its `specs` are pooled. Without a `name` it has the one that papers use."""

    name: str
    family: str
    specs: Sequence[str]
    group: str | None
    seeds: int
    sets: Sequence[str]
    # For all sets, or by n.
    limit: int | dict[int, int] | None
    tolerance: float | None

    def limit_on(self, entry: SetEntry) -> int | None:
        """0 if it does not run there, and None for all instances."""
        own = self.limit
        if isinstance(own, dict):
            own = own.get(getattr(entry.instances, "n", 0), 0)
        limits = [limit for limit in (own, entry.limit) if limit is not None]
        return min(limits, default=None) if entry.is_any_of(self.sets) else 0

    def is_any_of(self, names: Sequence[str]) -> bool:
        own = {self.name, self.family, *self.specs, *map(paper_name, self.specs)}
        return not names or bool(own & set(names))


@dataclass(frozen=True)
class TableEntry:
    style: Style = field(default_factory=Style)
    sets: Sequence[str] = ()
    methods: Sequence[str] = ()


@dataclass(frozen=True)
class ExperimentFile:
    """Its paths are from its own folder, which must be the working folder when they are used."""

    sets: Sequence[SetEntry]
    methods: Sequence[MethodEntry]
    tables: Sequence[TableEntry]
    results: str
    timeout: float | None


def read_experiment(path: Path) -> ExperimentFile:
    with reading(path) as plain:
        return parse_experiment(plain.read_text(encoding="utf-8-sig"))


def parse_experiment(text: str) -> ExperimentFile:
    try:
        top = _checked(tomllib.loads(text), _TOP)
    except tomllib.TOMLDecodeError as error:
        hint = "; put a path with backslashes in single quotes" if "'\\'" in str(error) else ""
        raise InputError(f"it is not valid TOML: {error}{hint}") from error
    sets = _entries(top, "set", lambda entry: _sets(entry, top.get("limit")))
    methods, tables = _entries(top, "method", _methods), _entries(top, "table", _tables)
    if not sets or not methods:
        raise InputError(f"it has no [[{'method' if sets else 'set'}]]")
    titles = [entry.title for entry in sets]
    if repeated := [title for title in titles if titles.count(title) > 1]:
        raise InputError(f"two sets are called {repeated[0]}; give each a title")
    for name in (name for each in (*methods, *tables) for name in each.sets):
        if not any(entry.is_any_of([name]) for entry in sets):
            raise unknown("set", name, titles)
    for name in (name for table in tables for name in table.methods):
        if not any(method.is_any_of([name]) for method in methods):
            raise unknown("method", name, {method.name or method.specs[0] for method in methods})
    results, timeout = top.get("results", RESULTS), top.get("timeout")
    return ExperimentFile(sets, methods, tables or [TableEntry()], results, timeout)


def _entries(top: dict[str, Any], kind: str, read: Any) -> list[Any]:
    found = []
    for number, entry in enumerate(_listed(top.get(kind, [])), 1):
        try:
            found += read(entry)
        except InputError as error:
            raise InputError(f"{kind} {number}: {error}") from error
    return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _checked(entry: dict[str, Any], types: _Types) -> dict[str, Any]:
    for key, value in entry.items():
        if key not in types:
            raise unknown("key", key, types)
        plain = [kind for kind in types[key] if kind is not list]
        items = _listed(value) if list in types[key] else [value]
        if not items or any(type(item) not in plain for item in items):
            raise InputError(
                f"{key} must be {' or '.join(_WORDS[kind] for kind in plain)}, not {value!r}"
            )
        if key in ("limit", "seeds", "timeout") and not isinstance(value, dict) and not value > 0:
            raise InputError(f"{key} must be above zero, not {value}")
    return dict(entry)


def _sets(given: dict[str, Any], usual_limit: int | None) -> list[SetEntry]:
    every_key = {**_ANY_SET, "name": (str, list), **_FILES, **_GENERATED}
    if strangers := given.keys() - every_key.keys():
        raise unknown("key", min(strangers), every_key)
    kind = "files" if "files" in given else "name" if "name" in given else "problem"
    own: _Types = {"files": _FILES, "name": {"name": (str, list)}, "problem": _GENERATED}[kind]
    if misplaced := given.keys() - own.keys() - _ANY_SET.keys():
        hint = "; call it by `title`" if "name" in misplaced or "problem" in misplaced else ""
        raise InputError(f"a set with `{kind}` takes no `{min(misplaced)}`{hint}")
    entry = _checked(given, {**_ANY_SET, **own})
    title, limit, by = (
        entry.pop("title", ""),
        entry.pop("limit", usual_limit),
        entry.pop("by", None),
    )
    Style(by=by)
    sizes = parse_sizes([str(n) for n in _listed(entry.pop("n", []))])
    made: list[tuple[str, Any, list[str]]]
    if kind == "files":
        paths = _listed(entry.pop("files"))
        made = [(Path(paths[0]).name or paths[0], Files(*paths, sizes=set(sizes), **entry), paths)]
    elif kind == "name":
        named = (NamedSet(name, set(sizes)) for name in _listed(entry["name"]))
        made = [(s.definition.name, s, [s.definition.name, s.definition.problem]) for s in named]
    else:
        made, limit = _generated(entry, sizes), limit or USUAL_LIMIT
    if title and len(made) > 1:
        raise InputError("a title is for one set, but this lists several")
    return [
        SetEntry(title or usual, chosen, limit, by, [usual, *aliases])
        for usual, chosen, aliases in made
    ]


def _generated(entry: dict[str, Any], sizes: list[int]) -> list[tuple[str, Any, list[str]]]:
    if "problem" not in entry or not sizes:
        raise InputError("it needs `name`, `files`, or `problem` and `n`")
    choices: dict[str, list[Any]] = {key: _listed(value) for key, value in entry.items()}
    choices |= {"n": sizes, "problem": named_problems(choices["problem"])}
    if len(sizes) > 100:
        raise InputError("a range of sizes selects from a named set or files; here, list each n")
    made = []
    for values in product(*choices.values()):
        chosen = InstanceSet(**dict(zip(choices, values, strict=True)))
        if unused := choices.keys() - {"problem", "n", "seed", *PROBLEMS[chosen.problem].options}:
            raise InputError(f"{min(unused)} does not apply to {chosen.problem}")
        seed = f"seed={chosen.seed}" if len(choices.get("seed", ())) > 1 else ""
        title = " ".join(
            filter(None, (f"{chosen.problem.upper()}{chosen.n}", chosen.variant, seed))
        )
        made.append((title, chosen, [chosen.problem]))
    return made


def _methods(given: dict[str, Any]) -> list[MethodEntry]:
    entry = _checked(given, _METHOD)
    if "solver" not in entry:
        raise InputError("it needs a `solver`")
    limit, name = entry.get("limit"), entry.get("name", "")
    if isinstance(limit, dict):
        if not all(n.isdecimal() and type(k) is int and k > 0 for n, k in limit.items()):
            raise InputError("limits by size are written as { 20 = 1000, 100 = 10 }")
        limit = {int(n): count for n, count in limit.items()}
    if (seeds := entry.get("seeds", 1)) > MAX_COMBINATIONS:
        raise InputError(f"seeds are limited to {MAX_COMBINATIONS:,}")
    if len(texts := _listed(entry["solver"])) > 1 and not name:
        raise InputError("several solvers share a row, which needs a `name`")
    rows: dict[str, list[str]] = {}
    for spec, details in (row for text in texts for row in rows_of(text)):
        rows.setdefault(with_details(name, details), []).append(spec)
    rest = entry.get("group"), seeds, _listed(entry.get("sets", [])), limit, entry.get("tolerance")
    return [MethodEntry(name and title, name, specs, *rest) for title, specs in rows.items()]


def _tables(given: dict[str, Any]) -> list[TableEntry]:
    entry = _checked(given, _TABLE)
    sets, methods = (_listed(entry.pop(key, [])) for key in ("sets", "methods"))
    return [TableEntry(Style(**entry), sets, methods)]
