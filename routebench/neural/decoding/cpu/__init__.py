"""The attention model as numba kernels, for the CPU. Nothing here needs torch."""
