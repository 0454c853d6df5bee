"""Products of factors that are rounded to bfloat16, added up in float32."""

import numpy as np
from numpy.typing import ArrayLike

from routebench.common.arrays import Singles
from routebench.kernels.compiling import kernel, subroutine
from routebench.kernels.vectors import as_halves, load, store
from routebench.neural.architecture import WIDTH
from routebench.neural.compiled.numerics import on_a_line
from routebench.neural.compiled.packing import DEEPEST, HALVED, PANEL, PLAIN, Packed, pack
from routebench.neural.compiled.products import Target, multiply

_BOTH = 2 * PANEL


def pack_halves(matrix: np.ndarray, bias: ArrayLike = 0.0) -> Packed:
    """A panel has its inputs in pairs. A narrow matrix stays plain."""
    plain = pack(matrix, bias)
    if len(matrix) % WIDTH or len(matrix) > DEEPEST:
        return plain
    return Packed(_in_pairs(plain.panels), plain.bias, HALVED)


@kernel
def _in_pairs(panels: Singles) -> Singles:
    pairs, both = on_a_line(panels.size // 2), on_a_line(_BOTH)
    for at, rows in enumerate(panels.reshape(-1, 2, PANEL)):
        for k in range(PANEL):
            both[2 * k], both[2 * k + 1] = rows[0, k], rows[1, k]
        store(pairs, at * PANEL, as_halves(load(both, 0, _BOTH)))
    return pairs.reshape(len(panels), -1, PANEL)


@subroutine
def multiply_halves(
    inputs: Singles, packed: Packed, first: int, target: Target, scratch: Singles
) -> None:
    """The scratch keeps a tile's rounded rows."""
    for at in range(0, inputs.size if first == 0 else 0, WIDTH):
        store(scratch, at // 2, as_halves(load(inputs, at, WIDTH)))
    pairs = scratch[: inputs.size // 2].view(np.int32).reshape(len(inputs), inputs.shape[1] // 2)
    multiply(pairs, Packed(packed.panels.view(np.int32), packed.bias, PLAIN), first, target)
