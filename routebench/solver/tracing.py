"""Watching which files, modules and environment variables a user's solver uses.

Python reports most of it to an audit hook. The rest comes from wrapping a few functions.
"""

import glob
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, wraps
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from routebench.common.paths import portable
from routebench.solver import dependencies
from routebench.solver.dependencies import FILE, LINK, PATTERN, VARIABLE, Stamp
from routebench.solver.environment import installed_record, is_standard_library, is_users

_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# These say where a process runs, not what it computes. They differ between the shards of a run.
_PLACEMENT = re.compile(
    r"(SLURM|PBS|LSB|SGE|CUDA|OMP|MKL|OPENBLAS|MASTER)_.*|(LOCAL_)?RANK|WORLD_SIZE"
    r"|(PYTHON)?PATH|TMPDIR|HOME|HOSTNAME|USER|PWD"
)
_ENVIRON = {"environ", "getenv"}
# Libraries open these in native code, which no hook sees. So a mention in the source counts.
_READ_NATIVELY = ".onnx", ".h5", ".hdf5", ".keras", ".parquet", ".ubj", ".gguf", ".engine"
# The kernel's clock for files runs a few milliseconds behind.
_FILE_CLOCK_LAG_NS = 20_000_000


@dataclass
class Usage:
    """`digests` are by dependency. `changed` were altered by others while the solver read them.

    `own` are files that the solver keeps rewriting itself, and so cannot depend on.
    """

    digests: dict[str, str] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    own: set[str] = field(default_factory=set)


class _Sighting(NamedTuple):
    stamp: Stamp
    # Otherwise the solver only asked whether the file is there.
    read: bool


class Tracer:
    """`ignored` are prefixes of paths. With `thread`, other threads are not watched."""

    def __init__(self, *ignored: str, thread: int | None = None) -> None:
        self._ignored, self._thread = ignored, thread
        self._variables, self._working_folder = dict(os.environ), Path.cwd()
        # The variables that a copy of the whole environment has yet to read.
        self._being_copied: set[str] = set()
        self._usage = Usage()
        self._files: dict[str, _Sighting] = {}
        # Sightings that are not hashed yet, since that must not count as the solver's time.
        self._unhashed: list[tuple[str, Stamp]] = []
        self._patterns: set[str] = set()
        self._written: set[str] = set()
        self._child_started = sys.maxsize

    @contextmanager
    def watching(self) -> Iterator[None]:
        import safetensors

        _install_hook()
        is_users("")  # It reads files the first time.
        installed_record(os.__file__)
        readers = [m for name, m in list(sys.modules.items()) if name.startswith("safetensors.")]
        with ExitStack() as stack:
            for owner, name, notice in (
                (os, "stat", self._on_stat),
                (os, "access", self._on_stat),
                (os, "readlink", self._on_link),
                (type(os.environ), "__iter__", self._on_copy),
                (type(os.environ), "__getitem__", self._on_variable),
            ):
                stack.enter_context(_wrapped(owner, name, notice))
            for module in (safetensors, *readers):
                if hasattr(module, "safe_open"):
                    stack.enter_context(_wrapped(module, "safe_open", self._on_native_read))
            _active.append(self)
            stack.callback(_active.remove, self)
            yield

    def note_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Any text may name a file, or a folder of files."""
        with _unwatched():
            for value in parameters.values():
                if isinstance(value, str | os.PathLike) and os.fspath(value):
                    self._note_named(os.path.expanduser(value))  # noqa: PTH111

    def usage(self) -> Usage:
        """All that was seen so far."""
        with _unwatched():
            rewritten = [(path, self._files[path].stamp) for path in self._written & {*self._files}]
            sightings, self._unhashed = [*self._unhashed, *rewritten], []
            for path, stamp in sightings:
                self._hash(path, stamp)
            for pattern in self._patterns:
                names = dependencies.pattern_digest(pattern, str(self._working_folder))
                self._usage.digests.setdefault(f"{PATTERN}:{pattern}", names)
        self._patterns, self._child_started = set(), sys.maxsize
        return self._usage

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case "open", (str() | bytes() | os.PathLike() as path, _, int(flags)):
                self._on_open(_absolute(path), flags)
            case ("import", (_, str(path), *_)) | ("ctypes.dlopen", (str(path),)):
                self._note(_absolute(path), read=True)
            case "import", (name, None, *_) if "." not in name and _users_frame():
                self._on_import(name)
            case "sqlite3.connect", (str() | os.PathLike() as path,):
                if str(path).startswith("file:"):
                    path = unquote(urlsplit(str(path)).path)
                self._written.add(_absolute(path))
                self._note(_absolute(path), read=True)
            case "os.rename", (_, target, *_):
                self._written.add(_absolute(target))
            case "exec", (CodeType() as code,) if is_users(code.co_filename):
                self._note_mentions(code)
            case "subprocess.Popen", (program, words, folder, *_):
                self._on_child([program, *(words if isinstance(words, list) else [words])], folder)
            case "os.system", (command,):
                self._on_child([command], None)
            case ("os.listdir" | "os.scandir", (str() | os.PathLike() | None as folder,)):
                if _users_frame(unless_through=("glob", "pathlib")):
                    self._note_pattern(folder or ".", "*")
            case "glob.glob/2", (pattern, _, root, None) if _users_frame():
                self._note_pattern(root or ".", os.fsdecode(pattern))
            case "pathlib.Path.glob", (folder, pattern) if _users_frame():
                self._note_pattern(folder, str(pattern))
            case "pathlib.Path.rglob", (folder, pattern) if _users_frame():
                self._note_pattern(folder, f"**/{pattern}")

    def is_watching(self) -> bool:
        return self._thread in (None, threading.get_ident()) and not getattr(_local, "busy", False)

    def _on_open(self, path: str, flags: int) -> None:
        if flags & (_WRITING | os.O_RDWR):
            self._written.add(path)
        if flags & _WRITING:
            return
        folder, cached, _ = path.partition("/__pycache__/")
        if cached and path.endswith(".pyc") and is_users(f"{folder}/"):
            # Python misses an edit that keeps the size within a second, so it must read the source.
            raise FileNotFoundError(path)
        self._note(path, read=True)

    def _on_stat(self, path: Any = None, *_: Any, dir_fd: Any = None, **__: Any) -> None:
        if isinstance(path, str | os.PathLike) and dir_fd is None:
            full = _absolute(path)
            if self._matters(full) and (dependencies.stamp_of(full) or _users_frame()):
                self._note(full, read=False)

    def _on_link(self, path: Any, *, dir_fd: Any = None) -> None:
        """A solver that resolves a link opens only the file that it leads to now."""
        if dir_fd is None and self._matters(full := _absolute(path)):
            self._usage.digests.setdefault(
                self._name(LINK, full), dependencies.link_digest(Path(full))
            )

    def _on_import(self, name: str) -> None:
        """A module that is missing may be there next time."""
        if name not in sys.modules and find_spec(name) is None:
            for folder, file in product(sys.path, (f"{name}.py", f"{name}/__init__.py")):
                self._note(_absolute(Path(folder, file)), read=False)

    def _on_copy(self, _: Any) -> None:
        self._being_copied = set(os.environ)

    def _on_variable(self, _: Any, name: Any) -> None:
        """A copy of the whole environment, as for a child process, depends on none of them."""
        copied, frame = name in self._being_copied, _users_frame()
        self._being_copied.discard(name)
        if frame is None or _PLACEMENT.fullmatch(str(name)):
            return
        if name in frame.f_code.co_consts or (not copied and _ENVIRON & {*frame.f_code.co_names}):
            self._usage.digests[f"{VARIABLE}:{name}"] = dependencies.variable_digest(
                self._variables.get(name)
            )

    def _on_native_read(self, filename: Any, *_: Any, **__: Any) -> None:
        self._note(_absolute(filename), read=True)

    def _on_child(self, command: list[Any], folder: Any) -> None:
        """What a child opens cannot be seen, but its program and arguments can."""
        self._child_started = min(self._child_started, time.time_ns() - _FILE_CLOCK_LAG_NS)
        for part in map(os.fsdecode, filter(None, command)):
            for word in {part, part.partition("=")[2], *re.split(r"""[\s='"<]+""", part)}:
                if dependencies.stamp_of(path := _absolute(Path(os.fsdecode(folder or "."), word))):
                    self._note(path, read=False)

    def _note(self, path: str, *, read: bool) -> None:
        path = installed_record(path) or (path if self._matters(path) else "")
        earlier = self._files.get(path)
        if not path or (earlier and not read):
            return
        sighting = _Sighting(dependencies.stamp_of(path), read)
        if sighting != earlier:
            if earlier and not (earlier.read and earlier.stamp):  # Only now is its content used.
                self._unhashed = [seen for seen in self._unhashed if seen[0] != path]
                self._usage.digests.pop(self._name(FILE, path), None)
            self._files[path] = sighting
            self._unhashed.append((path, sighting.stamp))

    def _note_named(self, text: str) -> None:
        path = _absolute(text)
        if not os.path.isdir(path):  # noqa: PTH112
            self._note(path, read=True)
        elif not Path.cwd().is_relative_to(path):  # The working folder holds results, and more.
            for file in Path(path).iterdir():
                self._note(str(file), read=False)

    def _note_mentions(self, code: CodeType) -> None:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._note_mentions(constant)
            elif isinstance(constant, str) and constant.endswith(_READ_NATIVELY):
                for folder in (Path.cwd(), Path(code.co_filename).parent):
                    # The name may be joined to those of folders.
                    name = glob.escape(constant.lstrip("/"))
                    below = (*folder.glob(f"*/{name}"), *folder.glob(f"*/*/{name}"))
                    for path in folder / constant, *below:
                        self._note(_absolute(path), read=False)

    def _note_pattern(self, folder: Any, pattern: str) -> None:
        full = _absolute(Path(glob.escape(_absolute(folder)), pattern))
        if self._matters(full):
            self._patterns.add(full.removeprefix(glob.escape(f"{self._working_folder}/")))

    def _name(self, kind: str, path: str) -> str:
        return f"{kind}:{portable(path, self._working_folder)}"

    def _matters(self, path: str) -> bool:
        return is_users(path) and not path.startswith(self._ignored)

    def _hash(self, path: str, seen: Stamp) -> None:
        name, now, usage = self._name(FILE, path), dependencies.stamp_of(path), self._usage
        digest, read = (
            dependencies.file_digest(path, now),
            self._files[path].read and seen is not None,
        )
        if usage.digests.setdefault(name, digest) != digest or now != seen:
            by_child = self._child_started <= (now[1] if now else time.time_ns())
            if path in self._written or by_child:
                usage.own.add(name)
            elif read:
                usage.changed.add(name)
        if read:
            usage.read.add(name)


_active: list[Tracer] = []
_local = threading.local()
_EVENTS = frozenset(
    {
        *("open", "import", "exec", "ctypes.dlopen", "sqlite3.connect", "subprocess.Popen"),
        *("os.system", "os.rename", "os.listdir", "os.scandir"),
        *("glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob"),
    }
)


@cache
def _install_hook() -> None:
    """A hook cannot be removed, so there is one for all tracers."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and _active and _active[-1].is_watching():
            with _unwatched():
                _active[-1].on_event(event, arguments)

    sys.addaudithook(hook)


@contextmanager
def _unwatched() -> Iterator[None]:
    """The tracer's own work is not the solver's."""
    was, _local.busy = getattr(_local, "busy", False), True
    try:
        yield
    finally:
        _local.busy = was


@contextmanager
def _wrapped(owner: Any, name: str, notice: Any) -> Iterator[None]:
    original: Callable[..., Any] = getattr(owner, name)

    @wraps(original, updated=())
    def noticed(*arguments: Any, **keywords: Any) -> Any:
        if notice.__self__.is_watching():
            with _unwatched():
                notice(*arguments, **keywords)
        return original(*arguments, **keywords)

    setattr(owner, name, noticed)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _absolute(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path))  # noqa: PTH100


def _users_frame(unless_through: tuple[str, ...] = ()) -> FrameType | None:
    """The user's code that made this call, directly or through the standard library."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").split(".")[0]
        if "importlib" in package:
            return None
        if package in unless_through and frame.f_code.co_name != "iterdir":
            return None
        if file != __file__ and not is_standard_library(file):
            return frame if is_users(file) else None
        frame = frame.f_back
    return None
