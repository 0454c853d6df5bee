"""Which GPUs there are, and which of them a run may use. Nothing here imports torch."""

import ctypes
import hashlib
import logging
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import NamedTuple

from routebench import __version__
from routebench.common.errors import InputError
from routebench.common.paths import cache_folder

log = logging.getLogger(__name__)

_TRIAL_SECONDS = 300


class Card(NamedTuple):
    """`number` is torch's for it, and `visible_as` that in CUDA_VISIBLE_DEVICES."""

    number: int
    visible_as: str
    uuid: str
    name: str
    driver: int
    # The Dask worker that has it.
    host: str | None = None


def require_device(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"the device must be auto, cpu, cuda or cuda:N, not {device}")


def usable_cards(device: str, fast_on_cpu: bool = False) -> list[Card]:
    """None means the CPU. `auto` passes over a card that fails its trial; `cuda` refuses it."""
    require_device(device)
    # No card has yet been measured to beat the compiled decoder.
    if device == "cpu" or (device == "auto" and fast_on_cpu):
        return []
    cards = find_cards()
    if device == "auto":
        return [card for card in cards if not _trouble(card, warn=True)]
    if device != "cuda":
        cards = [card for card in cards if card.number == int(device.removeprefix("cuda:"))]
    if not cards:
        raise InputError(f"there is no CUDA GPU for --device {device} here; use cpu or auto")
    if trouble := next(filter(None, map(_trouble, cards)), None):
        raise InputError(f"{trouble}; use --device cpu or --device auto")
    return cards


@cache
def find_cards() -> list[Card]:
    """Ask the driver. That takes none of a card's memory."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, driver, handle = (ctypes.c_int() for _ in range(3))
    if cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
        return []
    cuda.cuDriverGetVersion(ctypes.byref(driver))
    visible, cards = os.environ.get("CUDA_VISIBLE_DEVICES"), []
    for number in range(count.value):
        name, uuid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        cuda.cuDeviceGet(ctypes.byref(handle), number)
        cuda.cuDeviceGetName(name, len(name), handle)
        cuda.cuDeviceGetUuid(uuid, handle)
        visible_as = visible.split(",")[number].strip() if visible else str(number)
        about = uuid.raw.hex(), name.value.decode(), driver.value
        cards.append(Card(number, visible_as, *about))
    return cards


@cache
def _trouble(card: Card, *, warn: bool = False) -> str | None:
    """A trial that was passed is not repeated with the same card, driver and software."""
    about = card.name, card.driver, metadata.version("torch"), __version__, sys.executable
    passed = cache_folder() / "gpu-trials" / hashlib.sha256(repr(about).encode()).hexdigest()[:16]
    if passed.exists():
        return None
    log.info(f"trying the {card.name} ...")
    if cause := run_trial(card):
        trouble = f"the {card.name} failed a small trial ({cause})"
        if warn:
            log.warning(f"{trouble}, and is not used")
        return trouble
    with suppress(OSError):
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return None


def run_trial(card: Card) -> str | None:
    """In a process of its own, which a faulty driver may end. Return why it failed."""
    command = [sys.executable, "-P", "-m", "routebench.neural.gpu_trial"]
    settings = {"CUDA_VISIBLE_DEVICES": card.visible_as, "PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        ended = subprocess.run(
            command, env=os.environ | settings, capture_output=True, timeout=_TRIAL_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {_TRIAL_SECONDS} s"
    said = ended.stdout.decode(errors="replace").strip() or f"exit status {ended.returncode}"
    return said if ended.returncode else None
