"""Loading a user's solver from a file."""

import sys
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from types import ModuleType
from typing import Any, Self

from routebench.common.errors import InputError, describe, unknown
from routebench.solver.dependencies import current_digests, digest
from routebench.solver.environment import is_users
from routebench.solver.function import as_solver_type
from routebench.solver.interface import Solver
from routebench.solver.tracing import Tracer


@dataclass
class _Imports:
    """What loading a file added to `sys.path` and, from there, to `sys.modules`."""

    module: ModuleType
    paths: list[str]
    modules: dict[str, ModuleType] = field(default_factory=dict)
    dependencies: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class UserFile:
    """A file's text as it was when the run began. Workers, also remote ones, run just this."""

    path: Path
    text: bytes

    @classmethod
    def read(cls, path: str) -> Self:
        given = Path(path).expanduser().absolute()
        return cls(given.parent.resolve() / given.name, given.read_bytes())

    def fingerprint(self) -> str:
        return digest(b"file", self.text)

    def load(self, attribute: str) -> type[Solver[Any]]:
        """For the process that plans a run. It may load many files, and the same one again."""
        imports = _loaded.get(self)
        if imports is None or imports.dependencies != current_digests(imports.dependencies, "."):
            imports = _loaded[self] = self._blank()
            tracer = Tracer(str(self.path), thread=threading.get_ident())
            try:
                with self.importable(), tracer.watching():
                    self._execute(imports.module)
            except BaseException:
                del _loaded[self]
                raise
            imports.dependencies = tracer.usage().digests
        return self._solver_type(imports.module, attribute)

    def load_for_good(self, attribute: str) -> type[Solver[Any]]:
        """For a worker, which serves no other solver afterwards."""
        if self not in _loaded:
            imports = self._blank()
            sys.path += imports.paths
            self._make_importable(imports.module.__name__)
            self._execute(imports.module)
            _loaded[self] = imports
        return self._solver_type(_loaded[self].module, attribute)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Two solvers may each have a `model.py` beside them, so neither's is left in place."""
        imports, path, before = _loaded[self], sys.path[:], set(sys.modules)
        sys.modules.update({k: v for k, v in imports.modules.items() if k not in before})
        sys.path += imports.paths
        try:
            with chdir(Path.cwd()):  # Its code may change the working folder.
                yield
        finally:
            imports.paths = list(
                dict.fromkeys(imports.paths + [p for p in sys.path if p not in path])
            )
            sys.path[:] = path
            for name in sys.modules.keys() - before:
                if _is_from(sys.modules[name], imports.paths):
                    imports.modules[name] = sys.modules.pop(name)

    def _make_importable(self, name: str) -> None:
        """The processes of a pool find a function by importing its module's name."""
        folder = Path(mkdtemp())  # In the worker's scratch folder.
        run = f"exec(compile({self.text!r}, __file__, 'exec'))"
        (folder / f"{name}.py").write_text(f"__file__ = {str(self.path)!a}\n{run}\n")
        sys.path.append(str(folder))

    def _blank(self) -> _Imports:
        module = ModuleType(f"routebench_user_{digest(bytes(self.path), self.text)}")
        module.__file__ = str(self.path)
        return _Imports(module, [str(self.path.parent)])

    def _execute(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = module
        try:
            exec(compile(self.text, self.path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.path.name} does not load: {describe(error)}") from error

    def _solver_type(self, module: ModuleType, attribute: str) -> type[Solver[Any]]:
        if not hasattr(module, attribute):
            names = vars(module).items()
            own = [k for k, v in names if getattr(v, "__module__", "") == module.__name__]
            raise unknown(f"name in {self.path.name}:", attribute, own)
        return as_solver_type(getattr(module, attribute))


_loaded: dict[UserFile, _Imports] = {}


def _is_from(module: Any, folders: list[str]) -> bool:
    spec = vars(module).get("__spec__") if isinstance(module, ModuleType) else None
    if spec is None:
        return False
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    paths = [Path(place).absolute() for place in places]
    below = (path for path in paths for f in folders if path.is_relative_to(Path(f).absolute()))
    return any(is_users(f"{path}/") for path in below)
