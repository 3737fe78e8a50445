"""Errors that wander slowly: a first-order Gauss-Markov process, as a function of a key and the time alone.

It is white noise on a grid, smoothed by a decaying exponential. So any time can be asked for in any order, and the
value there does not depend on the size of the steps or on which captures were made.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wpm_ros.core.noise import pattern_normals
from wpm_ros.core.timing import NS_PER_S

_KNOTS_PER_CORRELATION_TIME = 128
_BLOCK = 1024
"""The knots in a block, and in the exponential, which has fallen to 0.03 % by then."""
_AXES = 6


def drift(key: int, time_ns: int, correlation_time_s: float) -> NDArray[np.float64]:
    """Returns six independent values of unit variance, whose correlation falls by e in each correlation time."""
    block, place = divmod(time_ns / NS_PER_S / correlation_time_s * _KNOTS_PER_CORRELATION_TIME, _BLOCK)
    knots, knot = _knots(key, int(block)), int(place)
    values: NDArray[np.float64] = knots[knot] + (place - knot) * (knots[knot + 1] - knots[knot])
    return values


@lru_cache(maxsize=64)
def _knots(key: int, block: int) -> NDArray[np.float64]:
    """Returns the [knots, axes] values of a block, with the first knot of the next."""
    white = np.hstack([_white(key, block), _white(key, block + 1)])
    weights = np.exp(-np.arange(_BLOCK) / _KNOTS_PER_CORRELATION_TIME)
    weights /= np.linalg.norm(weights)
    return np.column_stack([np.convolve(row, weights, "valid") for row in white])


def _white(key: int, block: int) -> NDArray[np.float64]:
    return pattern_normals(key << 64 | block, _BLOCK * _AXES // 2, (1, 1)).reshape(_AXES, _BLOCK)
