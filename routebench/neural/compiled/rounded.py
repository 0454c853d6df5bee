"""Products in 16-bit integers, which err by about 1e-4. They are for the rollout baseline only.

Each row of inputs and each column of the matrix is scaled to one length, so no sum can overflow.
"""

import numpy as np
from numpy.typing import ArrayLike

from routebench.common.arrays import Singles
from routebench.kernels.compiling import subroutine
from routebench.kernels.vectors import as_shorts, as_singles, fold_sum, load, read, splat, store
from routebench.neural.architecture import WIDTH
from routebench.neural.compiled.packing import HALF, PANEL, ROUNDED, Packed, aligned_copy, pack
from routebench.neural.compiled.products import ROWS, TILE, Target, fetch, put, six_sums

_LENGTH, _TINY = np.float32(32_000), np.float32(1e-15)


def pack_rounded(matrix: np.ndarray, bias: ArrayLike = 0.0) -> Packed:
    """A panel has its inputs in pairs, and then its columns' units. A narrow matrix stays plain."""
    plain = pack(matrix, bias)
    if len(matrix) != WIDTH:
        return plain
    units = np.linalg.norm(plain.panels, axis=1, keepdims=True) / _LENGTH + _TINY
    shorts = np.rint(plain.panels / units).astype(np.int16).reshape(-1, HALF, 2, PANEL)
    words = np.concatenate([shorts.mT.copy().view(np.int32)[..., 0], units.view(np.int32)], axis=1)
    panels = aligned_copy(words.view(np.float32))
    return Packed(panels, plain.bias, ROUNDED)


@subroutine
def multiply_rounded(
    inputs: Singles, packed: Packed, first: int, target: Target, scratch: Singles
) -> None:
    """The scratch keeps a tile's rounded rows, and then their units."""
    words, panels = scratch.view(np.int32), packed.panels.view(np.int32)
    rows, width = len(inputs), target.outputs.shape[1]
    for row in range(rows if first == 0 else 0):
        values = load(inputs, row * WIDTH, WIDTH)
        unit = scratch[TILE * HALF + row] = np.sqrt(fold_sum(values * values, 1)) / _LENGTH + _TINY
        store(words, row * HALF, as_shorts(values * (1 / unit)))
    for left in range(0, width, PANEL):
        start = (first + left) * (HALF + 1)
        for row in range(0, rows, ROWS):
            fetch(target.soon, left * rows + row * PANEL, ROWS * PANEL)
            walk = row * HALF, HALF, 1, ROWS
            sums = six_sums(splat(np.int32(0), PANEL), words, walk, panels, start, HALF)
            units = load(packed.panels, start + HALF * PANEL, PANEL)
            bias = load(packed.bias, first + left, PANEL)
            for k in range(ROWS):
                if row + k < rows:
                    factors = units * read(scratch, TILE * HALF + row + k)
                    put(target, (row + k) * width + left, as_singles(sums[k]) * factors + bias)
