"""The three ways to compile a function with numba."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from tempfile import TemporaryFile
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from routebench.common.paths import cache_folder

log = logging.getLogger(__name__)

_IMPORT = re.compile(rb"^from ([\w.]+) import", re.MULTILINE)

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls or that allocates. It is cached and frees the GIL."""
    # numba's cache notices edits to the function's own file only, not to the helpers inlined
    # from other files. A folder named after all of them keeps stale machine code from running.
    usual, folder = numba.config.CACHE_DIR, cache_folder() / "kernels"
    numba.config.CACHE_DIR = str(folder / _source_digest(function.__module__))
    try:
        compiled = numba.njit(cache=_is_writable(folder), nogil=True, error_model="numpy")
        return cast(F, compiled(function))
    finally:
        numba.config.CACHE_DIR = usual


def helper(function: F) -> F:
    """Let kernels inline a function that neither allocates nor returns an array.

    Such code needs no reference counts, which would otherwise dominate the inner loops.
    """
    return cast(F, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def subroutine(function: F) -> F:
    """Like `helper`, for a function large enough to be compiled once and then called."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy")(function))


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
def _source_digest(root: str) -> str:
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
