"""How far a solution may pass a limit and still count as feasible."""

import numpy as np

from routebench.common.arrays import Flags, Floats

# A share of the limit, for lengths, prizes and fractional loads. It admits float32 decoding.
TOLERANCE = 1e-5
# "Optimal" allows rounding to hide an improvement of this share, which no table would show.
PROOF_PRECISION = 2e-5


def whole_loads(demand: Floats, capacity: Floats) -> Flags:
    return np.asarray((demand == np.trunc(demand)).all(axis=1) & (capacity == np.trunc(capacity)))


def load_slack(demand: Floats, capacity: Floats) -> Floats:
    """Whole-number loads are held exactly."""
    return np.where(whole_loads(demand, capacity), 0.0, TOLERANCE * capacity)
