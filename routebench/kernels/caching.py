"""Keeping compiled code on disk. This takes the place of numba's own files, for three reasons.

numba notices edits to a function's own file only, and nothing of the vector layout. It trusts
whatever a file holds. And two processes that save at once can swap their entries in its index.
"""

import hashlib
import logging
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from tempfile import TemporaryFile
from types import ModuleType
from typing import Any

import numba
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from routebench.common.files import replacing
from routebench.common.paths import cache_folder
from routebench.kernels.processor import vector_layout

log = logging.getLogger(__name__)

_IMPORT = re.compile(rb"^from ([\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = 32


class _CacheFiles:
    """One file for each signature of a function, with a checksum before its content."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._folder = _kernels() / f"{source_digest(function.__module__)}-{vector_layout()}"
        self._name = function.__qualname__
        self._owner = function.__module__, function.__code__.co_firstlineno

    def load(self, key: Any) -> Any:
        """None if it is missing or damaged, so that it is compiled anew."""
        with suppress(OSError):
            content = self._path(key).read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                stored_key, data = pickle.loads(payload)
                return data if stored_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((key, data))
        with suppress(OSError):  # The disk has filled up, and the next run says so.
            self._folder.mkdir(exist_ok=True)
            with replacing(self._path(key)) as draft:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)

    def _path(self, key: Any) -> Path:
        about = repr((self._owner, key, numba.__version__, sys.version_info[:2]))
        return self._folder / f"{self._name}-{hashlib.sha256(about.encode()).hexdigest()[:16]}.nbc"


def enable_caching(dispatcher: Any) -> None:
    if not _is_writable(_kernels()):
        return
    # numba makes a folder of its own for each source folder. It stays empty.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_kernels() / "unused")
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = usual
    cached = dispatcher._cache
    cached._cache_file = _CacheFiles(dispatcher.py_func)

    def load_overload(signature: Any, context: Any) -> Any:
        """numba would first import all that compiling needs, which is most of a worker's start."""
        rtsys.initialize(context)
        return cached._load_overload(signature, context)

    cached.load_overload = load_overload


def _kernels() -> Path:
    return cache_folder() / "kernels"


@cache
def _is_writable(folder: Path) -> bool:
    """Or numba would fall back on a folder of its own, or refuse to compile."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        log.warning(
            f"{folder}: {error.strerror}, so code is compiled anew each time; "
            "set ROUTEBENCH_CACHE to a folder that can be written"
        )
        return False
    return True


@cache
def source_digest(root: str) -> str:
    """A digest of a module and of the project's modules that it draws on, however indirectly."""
    sources, waiting = {}, {root}
    while waiting:
        module = sys.modules[waiting.pop()]
        source = sources[module.__name__] = Path(str(module.__file__)).read_bytes()
        names = (name.decode() for name in _IMPORT.findall(source))
        homes = {resolve_name(name, module.__package__) for name in names}
        if not hasattr(module, "__path__"):  # A package holds whatever has been imported so far.
            homes |= {
                each.__name__ for each in vars(module).values() if isinstance(each, ModuleType)
            }
        waiting |= {home for home in homes - sources.keys() if home.startswith("routebench.")}
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]
