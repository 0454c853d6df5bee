"""The kernels' blocks depend on the processor's registers. This runs the kind that it lacks."""

import subprocess
import sys
from pathlib import Path

from routebench.kernels.panels import PANEL

PROGRAM = f"""
import sys, pytest
from routebench.kernels import processor
processor.WIDE_REGISTERS = not processor.WIDE_REGISTERS
processor.HAS_BFLOAT16 = False
from routebench.kernels.panels import PANEL
assert PANEL != {PANEL}
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_products_and_gradients_are_right_in_the_other_layout_from_the_same_cache():
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("products", "gradients")]
    command = [sys.executable, "-c", PROGRAM, "-q", "-p", "no:cacheprovider", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
