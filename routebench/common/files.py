"""Writing a file so that it is there whole or not at all."""

import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from routebench.common.errors import InputError


def draft_name() -> str:
    """A name that tells whose file or folder it is, should that process be killed."""
    return f".{token_hex(4)}.{socket.gethostname()}.{os.getpid()}.draft"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if all goes well."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        yield path
        return
    target = path.resolve()
    draft = target.with_name(draft_name())
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def require_writable(output: Path | None, *inputs: Path | None) -> None:
    """Find out before the work, not after it."""
    if output is None:
        return
    if not output.absolute().parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    if any(is_same_file(output, path) for path in inputs if path):
        raise InputError(f"writing {output} would overwrite the input")


def is_same_file(one: Path, other: Path) -> bool:
    """Also where a file system takes no account of case, and where neither exists yet."""
    both_exist = os.path.exists(one) and os.path.exists(other)  # noqa: PTH110
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove what killed processes of this machine were writing."""
    for draft in folder.glob(f".*.{socket.gethostname()}.*.draft"):
        try:
            os.kill(int(draft.suffixes[-2][1:]), 0)
        except ProcessLookupError:
            shutil.rmtree(draft, ignore_errors=True)
            with suppress(OSError):  # It may be another user's.
                draft.unlink()
        except PermissionError:  # Alive, and another user's.
            continue
