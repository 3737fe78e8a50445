"""Gaussian noise that depends only on its key, and costs a hash and a table look-up."""

from functools import cache
from statistics import NormalDist

import numpy as np
import warp as wp
from numpy.typing import NDArray

_INTERVALS = wp.constant(2048)
_HASH_BITS_LEFT = wp.constant(21)
_GOLDEN_RATIO, _FIRST_MIXER, _SECOND_MIXER = map(wp.uint32, (0x9E3779B9, 0x85EBCA6B, 0xC2B2AE35))


@cache
def normal_quantiles() -> NDArray[np.float64]:
    """The ends of equally likely intervals. The two infinite ends repeat their neighbours."""
    inner = [NormalDist().inv_cdf(step / _INTERVALS) for step in range(1, _INTERVALS)]
    return np.array([inner[0], *inner, inner[-1]])


@wp.func
def mix(key: wp.uint32, number: int) -> wp.uint32:
    """A new key, unrelated to those of other numbers. It is MurmurHash3's finaliser."""
    bits = key ^ (wp.uint32(number) * _GOLDEN_RATIO)
    bits = (bits ^ (bits >> wp.uint32(16))) * _FIRST_MIXER
    bits = (bits ^ (bits >> wp.uint32(13))) * _SECOND_MIXER
    return bits ^ (bits >> wp.uint32(16))


@wp.func
def normal(quantiles: wp.array[float], key: wp.uint32, draw: int) -> float:
    bits = mix(key, draw)
    interval = int(bits >> wp.uint32(_HASH_BITS_LEFT))
    share = (float(bits & wp.uint32((1 << _HASH_BITS_LEFT) - 1)) + 0.5) * (1.0 / float(1 << _HASH_BITS_LEFT))
    low = quantiles[interval]
    high = quantiles[interval + 1]
    if low == high:
        # Past 3.3 deviations the tail is close to Rayleigh's.
        return wp.sign(low) * wp.sqrt(low * low - 2.0 * wp.log(share))
    return low + (high - low) * share
