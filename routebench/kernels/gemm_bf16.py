"""Matrix products of factors that are rounded to bfloat16, added up in float32."""

import numpy as np
from numpy.typing import ArrayLike

from routebench.common.arrays import Singles
from routebench.kernels.compiling import kernel, subroutine
from routebench.kernels.gemm import TILE, Target, gemm
from routebench.kernels.numerics import aligned_empty
from routebench.kernels.panels import PANEL, Packed, Packer, pack
from routebench.kernels.vectors import as_bf16, load, store

_BOTH = 2 * PANEL
# Inputs are rounded so many at a time, and the scratch has room for so many in a row.
_CHUNK, _MAX_INPUTS = 128, 512


def pack_bf16(matrix: np.ndarray, bias: ArrayLike = 0.0) -> Packed:
    """A panel has its inputs in pairs. A narrow matrix stays plain."""
    plain = pack(matrix, bias)
    if len(matrix) % _CHUNK or len(matrix) > _MAX_INPUTS:
        return plain
    return Packed(_in_pairs(plain.panels), plain.bias, True)


PACKERS: dict[str, Packer] = {"float32": pack, "bf16": pack_bf16}


@kernel
def gemm_scratch() -> Singles:
    return aligned_empty(TILE * _MAX_INPUTS // 2)


@kernel
def _in_pairs(panels: Singles) -> Singles:
    pairs, both = aligned_empty(panels.size // 2), aligned_empty(_BOTH)
    for at, rows in enumerate(panels.reshape(-1, 2, PANEL)):
        for k in range(PANEL):
            both[2 * k], both[2 * k + 1] = rows[0, k], rows[1, k]
        store(pairs, at * PANEL, as_bf16(load(both, 0, _BOTH)))
    return pairs.reshape(len(panels), -1, PANEL)


@subroutine
def gemm_bf16(
    inputs: Singles, packed: Packed, first: int, target: Target, scratch: Singles
) -> None:
    """The scratch keeps a tile's rounded rows."""
    for at in range(0, inputs.size if first == 0 else 0, _CHUNK):
        store(scratch, at // 2, as_bf16(load(inputs, at, _CHUNK)))
    pairs = scratch[: inputs.size // 2].view(np.int32).reshape(len(inputs), inputs.shape[1] // 2)
    gemm(pairs, Packed(packed.panels.view(np.int32), packed.bias, False), first, target)
