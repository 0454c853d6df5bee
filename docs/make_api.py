"""Write api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
from pathlib import Path

import routebench

HEAD = """# The Python API

Everything here is a name in `routebench`. [The guide](own-solver.md#the-python-api) has an example.
`python docs/make_api.py` makes this page from the docstrings.
"""


def parameters(thing):
    """Exceptions and enumerations have no signature of their own."""
    if inspect.isclass(thing) and issubclass(thing, BaseException | str | int):
        return []
    return [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]


def signature(name, thing):
    shown = []
    for parameter in parameters(thing):
        if parameter.kind == parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in shown):
            shown.append("*")
        bare = parameter.replace(annotation=parameter.empty)
        text = re.sub(r"PosixPath\((.*)\)|(?<=Selection\().*(?=\))", r"\1", str(bare))
        shown.append(re.sub(r"<.*>", "...", text))
    return f"`{name}({', '.join(shown)})`"


def documented(thing):
    """Its description, and what it says of each parameter. Classes inherit the latter."""
    owners = thing.__mro__[::-1] if inspect.isclass(thing) else [thing]
    arguments = {}
    for owner in owners:
        text, _, listed = inspect.cleandoc(owner.__doc__ or "").partition("\nArgs:\n")
        for name, meaning in re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", listed, re.M):
            arguments[name] = " ".join(meaning.split())
    return text.strip(), {p.name: arguments.get(p.name) for p in parameters(thing)}


def members(kind):
    for name, member in vars(kind).items():
        function = getattr(member, "fget", None) or getattr(member, "func", None)
        if not name.startswith("_") and (function or inspect.isroutine(member)):
            method = getattr(kind, name)
            title = f"`{name}`" if function else signature(name, method)
            summary = inspect.cleandoc((function or method).__doc__ or "").partition("\n\n")[0]
            if summary:
                yield f"- {title}: {' '.join(summary.split())}"


def entry(name):
    thing = getattr(routebench, name)
    text, arguments = documented(thing)
    parts = [f"### {name}"]
    if any(arguments.values()):
        rows = (f"| `{key}` | {meaning} |" for key, meaning in arguments.items())
        table = "\n".join(["| Parameter | |", "|---|---|", *rows])
        parts += [signature(name, thing), text, table]
    else:
        parts += [text] if inspect.isclass(thing) else [signature(name, thing), text]
    if inspect.isclass(thing):
        parts.append("\n".join(members(thing)))
        parts.append(", ".join(f"`{key}`" for key in getattr(thing, "__members__", ())))
    return "\n\n".join(filter(None, parts)) + "\n"


def page():
    classes = [name for name in routebench.__all__ if inspect.isclass(getattr(routebench, name))]
    functions = [name for name in routebench.__all__ if name not in classes]
    parts = HEAD, "## Functions\n", *map(entry, functions), "## Classes\n", *map(entry, classes)
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page())
