"""How a decoder turns the network's probabilities into solutions."""

from typing import NamedTuple

GREEDY, SAMPLE, MULTISTART_GREEDY, MULTISTART_SAMPLE, BEAM = range(5)
# A sample's draw at a step is at place `sample * STEP_PLACES + step` of the instance's stream.
STEP_PLACES = 1 << 24


class DecodeConfig(NamedTuple):
    """In multistart, sample k takes feasible first move k, modulo their number."""

    decode_type: int = GREEDY
    # Samples, starts or the beam's width.
    size: int = 1
    temperature: float = 1.0
    # Return all `size` solutions, and not just the best.
    keep_all: bool = False

    @property
    def draws(self) -> bool:
        return self.decode_type in (SAMPLE, MULTISTART_SAMPLE)

    @property
    def is_multistart(self) -> bool:
        return self.decode_type in (MULTISTART_GREEDY, MULTISTART_SAMPLE)
