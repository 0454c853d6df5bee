"""SplitMix64 (Steele, Lea and Flood 2014), with one stream for each instance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from routebench.common.arrays import Words
from routebench.kernels.compiling import helper, kernel
from routebench.problems import Batch

STEP = np.uint64(0x9E3779B97F4A7C15)
MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def streams(instances: Batch, seed: int) -> Words:
    """A generator state per instance, as rows of length one.

    It follows from the seed and the geometry, so never from the batch, nor from hidden prizes.
    """
    words = instances.geometry.reshape(len(instances), -1).view(np.uint64)
    return _absorb(words, np.uint64(seed))


@helper
def mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * MULTIPLIERS[0]
    word = (word ^ (word >> np.uint64(27))) * MULTIPLIERS[1]
    return word ^ (word >> np.uint64(31))


@helper
def uniform(stream: Words) -> float:
    """The next number in [0, 1)."""
    stream[0] += STEP
    return float(np.int64(mix(stream[0]) >> np.uint64(11))) * 2.0**-53


@helper
def uniform_at(state: np.uint64, place: int) -> np.float32:
    """The number at any place in a stream, to 24 bits."""
    bits = mix(state + STEP * np.uint64(place)) >> np.uint64(40)
    return np.float32(np.int32(bits)) * np.float32(2.0**-24)


@helper
def below(stream: Words, bound: int) -> int:
    return int(uniform(stream) * bound)


@helper
def shuffle(stream: Words, values: NDArray[Any], count: int) -> None:
    """Put the first `count` values in a random order."""
    for place in range(1, count):
        other = below(stream, place + 1)
        values[place], values[other] = values[other], values[place]


@kernel
def _absorb(words: Words, seed: np.uint64) -> Words:
    states = np.empty((len(words), 1), np.uint64)
    for row in range(len(words)):
        state = mix(seed + STEP)
        for word in words[row]:
            state = mix(state ^ word) + STEP
        states[row, 0] = state
    return states
