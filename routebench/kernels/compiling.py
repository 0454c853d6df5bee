"""The three ways to compile a function with numba."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import register_jitable

from routebench.kernels.caching import enable_caching


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls or that allocates. It is cached and frees the GIL."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    if not numba.config.DISABLE_JIT:
        enable_caching(dispatcher)
    return cast(F, dispatcher)


def helper[F: Callable[..., Any]](function: F) -> F:
    """Let kernels inline a function that neither allocates nor returns an array.

    Such code needs no reference counts, which would otherwise dominate the inner loops.
    """
    return cast(F, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """Like `helper`, for a function large enough to be compiled once and then called."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy")(function))
