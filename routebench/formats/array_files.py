"""Numbers out of npy, npz, pickle and torch files. Whatever a file names, no code is run."""

import pickle
import re
import zipfile
from collections.abc import Iterable, Mapping
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from routebench.common.arrays import Floats, as_array
from routebench.common.errors import InputError
from routebench.formats.loaded import UnknownFormat

MAX_NUMBERS = 500_000_000
# Of any axis but the first. A tour with its returns to the depot is longer than its instance.
_MAX_AXIS = 1_000_000
_DAMAGED = zipfile.BadZipFile, ValueError, TypeError, EOFError, MemoryError


def read_npy(path: Path) -> Floats:
    try:
        with path.open("rb") as file:
            _require_within_limits([_declared_shape(file)])
        return np.asarray(np.load(path, allow_pickle=False), np.float64)
    except InputError:
        raise
    except _DAMAGED as error:
        raise UnknownFormat(f"it is not an npy file of plain numbers ({error})") from error


def read_npz(path: Path) -> dict[str, Floats]:
    try:
        with zipfile.ZipFile(path) as archive:
            _require_within_limits(_declared_shape(archive.open(m)) for m in archive.infolist())
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(array, np.float64) for name, array in arrays.items()}
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"it is not an npz file of plain numbers ({error})") from error


def read_pickle(path: Path) -> Any:
    """Lists, tuples and dicts of numbers and NumPy arrays."""
    try:
        with path.open("rb") as file:
            return _PlainUnpickler(file).load()
    except InputError:
        raise
    except Exception as error:  # Unpickling raises whatever the bytes happen to lead to.
        raise InputError("it is damaged, or no pickle") from error


def read_torch(path: Path) -> Any:
    from routebench.formats.torch_files import load_torch_file  # It imports torch.

    try:
        return load_torch_file(path)
    except InputError as error:
        raise UnknownFormat(str(error)) from error


def shape_of(nested: Any, depth: int = 4) -> tuple[int, ...]:
    """Of an array, a tensor or nested lists, going by their first items."""
    if isinstance(nested, list | tuple) and nested and depth:
        return len(nested), *shape_of(nested[0], depth - 1)
    return tuple(getattr(nested, "shape", ()))


def as_floats(nested: Any) -> Floats:
    # A small file can repeat one list, or one number of a tensor, a billion times.
    _require_within_limits([shape_of(nested)])
    try:
        return np.array(as_array(nested), np.float64)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError("it does not hold instances of one size, as plain numbers") from error


def all_as_floats(named: Mapping[Any, Any]) -> dict[str, Floats]:
    _require_within_limits(map(shape_of, named.values()))
    return {str(name): as_floats(values) for name, values in named.items()}


def _declared_shape(file: IO[bytes]) -> tuple[int, ...]:
    is_first_version = npy.read_magic(file) == (1, 0)
    header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.kind not in "biuf":
        raise ValueError(f"an array is of type {dtype}")
    return shape


def _require_within_limits(shapes: Iterable[tuple[int, ...]]) -> None:
    total = 0
    for shape in shapes:
        total += prod(shape)
        if total > MAX_NUMBERS or len(shape) > 3 or max(shape[1:], default=0) > _MAX_AXIS:
            raise InputError(
                f"an array of the shape {shape} passes the limits: 100,000 customers, three axes, "
                f"and {MAX_NUMBERS:,} numbers in a file"
            )


class _Dtype:
    """Stands in for NumPy's, which would trust a pickle to say that numbers are objects."""

    def __init__(self, code: str, *_: Any) -> None:
        if not re.fullmatch(r"[biuf]\d", code):
            raise InputError(f"it holds an array of type {code}, but only numbers are safe to load")
        self.plain = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.plain = self.plain.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        _, shape, dtype, is_fortran, data = state
        checked = _from_bytes(data, dtype, shape, "F" if is_fortran else "C")
        super().__setstate__((1, checked.shape, checked.dtype, False, checked.tobytes()))  # type: ignore[arg-type]


def _from_bytes(data: bytes, dtype: _Dtype, shape: Any, order: Any = "C") -> Any:
    return np.frombuffer(data, np.dtype(dtype.plain.str)).reshape(shape, order=order).view(_Array)


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Each function is a new one, since a pickle can alter it.
        match module.replace("._core.", ".core."), name:
            case "numpy", "dtype":
                return _Dtype
            case ("numpy", "ndarray") | ("numpy.core.multiarray", "_reconstruct"):
                return lambda *_: _Array(0)
            case "numpy.core.multiarray", "scalar":
                return lambda dtype, data: _from_bytes(data, dtype, ()).item()
            case "numpy.core.numeric", "_frombuffer":
                return lambda *arguments: _from_bytes(*arguments)
            case "_codecs", "encode":  # How protocol 2 holds bytes.
                return lambda text, _: text.encode("latin-1")
        raise InputError(
            f"it asks for {module}.{name}, but only numbers and NumPy arrays are safe to load"
        )
