"""A solver that is passed from Python, with the values that it holds at that moment."""

import io
import logging
import sys
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle
from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_ID

from routebench.common.errors import describe
from routebench.solver.dependencies import digest
from routebench.solver.environment import is_users

log = logging.getLogger(__name__)


class _StablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """For a digest. It leaves out the addresses and ids that differ from process to process."""

    def persistent_id(self, value: Any) -> str | None:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.TypedStorage):
            content = torch.empty(0, dtype=torch.uint8).set_(value._untyped_storage.cpu())
            return digest(str(value.dtype).encode(), content.numpy().tobytes())
        # pickle notes which equal values are one object. In bytecode from a cache, others are.
        if type(value) is CodeType:
            return digest(_spelt_out(value).encode())
        if type(value) is str:
            return "class" if value in _DYNAMIC_CLASS_TRACKER_BY_ID else sys.intern(value)
        return None


def _spelt_out(constant: Any) -> str:
    match constant:
        case CodeType():
            arguments = constant.co_argcount, constant.co_kwonlyargcount, constant.co_flags
            names = constant.co_names, constant.co_varnames, constant.co_freevars
            steps = constant.co_code, constant.co_exceptiontable
            return _spelt_out((steps, arguments, names, constant.co_consts))
        case tuple():
            return repr(list(map(_spelt_out, constant)))
        case frozenset():
            return f"set {sorted(map(_spelt_out, constant))}"
    return repr(constant)


def by_value(solver: Any, pickler: Any = cloudpickle.Pickler) -> bytes:
    """Imported anew, a user's module would lose what was done to it, such as training."""
    files = {m: vars(m).get("__file__") for m in list(sys.modules.values()) if type(m) is type(sys)}
    users = [m for m, file in files.items() if file and is_users(str(Path(file).absolute()))]
    users = [module for module in users if sys.modules.get(module.__name__) is module]
    for module in users:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickler(buffer := io.BytesIO()).dump(solver)
    finally:
        for module in users:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


def fingerprint(solver: Any) -> tuple[str, bool]:
    """A digest of its file and its values, and whether those of its modules are among them."""
    home = getattr(sys.modules.get(solver.__module__), "__file__", None)
    source = Path(home).read_bytes() if home and Path(home).is_file() else b""
    try:
        return digest(b"object", by_value(solver, _StablePickler), source), True
    except Exception as error:  # A value's own __reduce__ may raise anything.
        code = digest(b"object", cloudpickle.dumps(solver), source)
        log.warning(
            f"the solver's module cannot be copied ({describe(error)}), so workers import it "
            "anew, without any change that was made to it in memory"
        )
        return code, False
