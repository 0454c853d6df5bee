"""The kernels' blocks depend on the processor's registers. This runs the kind that it lacks."""

import os
import subprocess
import sys
from pathlib import Path

from routebench.common.paths import cache_folder
from routebench.neural.compiled.packing import PANEL

PROGRAM = f"""
import sys, pytest
from routebench.kernels import vectors
vectors.WIDE_REGISTERS = not vectors.WIDE_REGISTERS
vectors.has_half_products = lambda context: False
from routebench.neural.compiled.packing import PANEL
assert PANEL != {PANEL}
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_products_and_gradients_are_right_in_the_other_layout():
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("products", "fused")]
    # Compiled code is kept by its source, which is the same for both layouts.
    environment = os.environ | {"ROUTEBENCH_CACHE": str(cache_folder() / "other-layout")}
    command = [sys.executable, "-c", PROGRAM, "-q", "-p", "no:cacheprovider", *files]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
