import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from routebench.kernels.caching import source_digest


@pytest.mark.parametrize(
    ("module", "edited", "matters"),
    [
        ("neural.training.cpu.trajectories", "attention.py", True),  # For one constant.
        ("neural.decoding.cpu.norms", "attention_shapes.py", True),
        ("baselines.search.ruin_recreate.anneal", "data.py", True),
        ("neural.decoding.cpu.norms", "log_probs.py", False),
    ],
)
def test_compiled_code_is_kept_under_all_that_it_draws_on(module, edited, matters, monkeypatch):
    name, read = import_module(f"routebench.{module}").__name__, Path.read_bytes
    before = source_digest(name)
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == edited))
    assert (source_digest.__wrapped__(name) != before) == matters


PROGRAM = """
import sys
from routebench.kernels import processor
processor.WIDE_REGISTERS = sys.argv[1] == "wide"
import lanes
print(lanes.width(), len(lanes.width.stats.cache_hits))
"""
KERNEL = """
from routebench.kernels.compiling import kernel
from routebench.kernels.processor import WIDE_REGISTERS

@kernel
def width():
    return 16 if WIDE_REGISTERS else 8
"""


@pytest.fixture
def width(write):
    """What a kernel returns in a new process, and whether it came from the cache."""
    write("lanes.py", KERNEL)
    environment = os.environ | {"ROUTEBENCH_CACHE": "cache", "NUMBA_CPU_NAME": "generic"}

    def width(layout):
        command = [sys.executable, "-c", PROGRAM, layout]
        return tuple(map(int, subprocess.check_output(command, env=environment).split()))

    return width


def test_hosts_of_two_vector_layouts_can_share_a_cache(width):
    assert list(map(width, ["wide", "narrow", "wide"])) == [(16, 0), (8, 0), (16, 1)]


def test_a_damaged_file_is_compiled_anew_and_replaced(width):
    width("wide")
    (path,) = (path for path in Path("cache").rglob("*") if path.is_file())
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + b"??" + whole[middle + 2 :]):
        path.write_bytes(damaged)
        assert width("wide") == (16, 0)
    assert width("wide") == (16, 1)
