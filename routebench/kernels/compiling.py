"""The ways to compile a function with numba."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core.typing.templates import infer_global
from numba.extending import overload

from routebench.kernels.caching import enable_caching
from routebench.kernels.linking import optimising_once

log = logging.getLogger(__name__)

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It is cached and frees the GIL."""
    dispatcher = numba.njit(nogil=True, _nrt=True, forceinline=False, **_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        enable_caching(dispatcher)
        usual = dispatcher._compiler.compile

        def compile_anew(*signature: Any) -> Any:
            log.info(f"compiling {function.__name__}, once for this machine")
            with optimising_once():
                return usual(*signature)

        dispatcher._compiler.compile = compile_anew
    return cast(F, dispatcher)


def helper[F: Callable[..., Any]](function: F) -> F:
    """Let kernels inline a function that neither allocates nor returns an array.

    Such code needs no reference counts, which would otherwise dominate the inner loops.
    """
    return _for_kernels(function, _nrt=False, forceinline=True)


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """Like `helper`, for a function large enough to be compiled once and then called."""
    return _for_kernels(function, _nrt=False, forceinline=False)


def allocating[F: Callable[..., Any]](function: F) -> F:
    """Like `subroutine`, for a function that allocates or returns an array."""
    return _for_kernels(function, _nrt=True, forceinline=False)


def by_type[F: Callable[..., Any]](usual: F, **others: F) -> F:
    """`usual`, or the one of the `others` that is named after an argument's NamedTuple.

    An `if` would compile all of them.
    """

    def choose(*types: Any) -> F:
        classes = (getattr(each, "instance_class", object).__name__ for each in types)
        return next((others[name] for name in classes if name in others), usual)

    def dispatch(*arguments: Any) -> None: ...

    options = _OPTIONS | {"_nrt": False, "forceinline": True}
    overload(dispatch, jit_options=options, strict=False)(choose)
    return cast(F, dispatch)


def _for_kernels[F: Callable[..., Any]](function: F, **options: bool) -> F:
    """To Python it stays as it is. `register_jitable` would compile it for each kind of caller."""
    if not numba.config.DISABLE_JIT:
        dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
        infer_global(function, numba.types.Dispatcher(dispatcher))
        _dispatchers.append(dispatcher)
    return function


# Their types hold them only weakly.
_dispatchers: list[Any] = []
