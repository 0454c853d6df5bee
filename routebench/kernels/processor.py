"""What the processor that kernels are compiled for can do. NUMBA_CPU_NAME may name another."""

import numba
from numba.core.codegen import get_host_cpu_features

_CHOSEN = numba.config.CPU_FEATURES
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")

# Whether there are 32 registers of 16 floats, which call for larger blocks than 16 of 8.
WIDE_REGISTERS = "+avx512f" in _FEATURES
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES


def vector_layout() -> str:
    """Kernels take their block sizes from this, so code for one layout is wrong for another."""
    return ("wide" if WIDE_REGISTERS else "narrow") + ("-bf16" if HAS_BFLOAT16 else "")
