"""Optimising a kernel once, with all that it calls.

numba optimises every function and makes its machine code, and does both again for each caller.
Our kernels nest ten deep, so most of their compile time would go to code that never runs.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

_PYTHON_WRAPPER, _ENVIRONMENT = "_ZN7cpython", "_ZN08NumbaEnv"


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """A function that only compiled code can call stays as it was written, until that is linked."""

    is_deferred = False
    _linking_libraries: list[Any]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Reference counts can be pruned only after inlining, and loops vectorised after that."""
        # Then LLVM may drop the arguments that a function does not use, which are most of them.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = llvm.Linkage.internal
        for level in (1, 3):
            passes, builder = self._codegen._module_pass_manager(opt=level)
            passes.run(self._final_module, builder)

    def finalize(self) -> None:
        module = self._final_module
        variables = [v.name for v in module.global_variables if v.name.startswith(_ENVIRONMENT)]
        if not variables or any(f.name.startswith(_PYTHON_WRAPPER) for f in module.functions):
            self._linking_libraries[:] = _callers_first(self._linking_libraries)
            super().finalize()
            return
        self._finalized = self.is_deferred = True
        # numba stores a pointer for each function, so that much must exist.
        pointers = "\n".join(f'@"{name}" = common global ptr null' for name in variables)
        stub = llvm.parse_assembly(pointers)
        stub.data_layout = self._codegen._data_layout
        self._codegen._add_module(stub)
        self._codegen._engine.finalize_object()

    def _get_module_for_linking(self) -> Any:
        """Other libraries than ours expect it to bring what it calls."""
        if self.is_deferred and self._codegen._library_class is not _Library:
            for library in _callers_first(self._linking_libraries):
                own = JITCodeLibrary._get_module_for_linking(library)
                self._final_module.link_in(own, preserve=True)
            self._linking_libraries, self._shared_module = [], None
        return super()._get_module_for_linking()


def _callers_first(libraries: list[Any]) -> list[Any]:
    """With all that they call. LLVM links in a function only if something calls it already."""
    finished: dict[Any, None] = {}

    def visit(library: Any) -> None:
        if library not in finished:
            for callee in library._linking_libraries if getattr(library, "is_deferred", 0) else ():
                visit(callee)
            finished[library] = None

    for library in libraries:
        visit(library)
    return list(reversed(finished))


@contextmanager
def optimising_once() -> Iterator[None]:
    """Under numba's compiler lock, so that no one else's functions are affected."""
    codegen = cpu_target.target_context.codegen()
    usual, codegen._library_class = codegen._library_class, _Library
    collects = gc.isenabled()
    gc.disable()  # Compiling makes millions of objects, and next to no garbage.
    try:
        yield
    finally:
        if collects:
            gc.enable()
        codegen._library_class = usual
