"""Every random number that a sensor draws.

A draw depends only on its key and its position, so output repeats whatever the thread count or the step size. NumPy's
distributions may change between its releases, so none is used: only hashes, and the raw bits of its bit generators,
which it keeps the same.

Kernels draw with `mix` and `normal`, and a new sensor that casts rays should too. The other functions run on the host.
Which one a sensor calls decides its bytes, so they cannot replace each other.
"""

import hashlib
import struct
from functools import cache
from statistics import NormalDist

import numpy as np
import warp as wp
from numpy.typing import NDArray

_INTERVALS = wp.constant(2048)
_HASH_BITS_LEFT = wp.constant(21)
_GOLDEN_RATIO, _FIRST_MIXER, _SECOND_MIXER = map(wp.uint32, (0x9E3779B9, 0x85EBCA6B, 0xC2B2AE35))
_normal_quantile = NormalDist().inv_cdf


@cache
def normal_quantiles() -> NDArray[np.float64]:
    """Returns the table that `normal` reads, which holds the ends of equally likely intervals.

    The two infinite ends repeat their neighbours.
    """
    inner = [_normal_quantile(step / _INTERVALS) for step in range(1, _INTERVALS)]
    return np.array([inner[0], *inner, inner[-1]])


@wp.func
def mix(key: wp.uint32, number: int) -> wp.uint32:
    """Derives a new key, unrelated to those of other numbers, with MurmurHash3's finaliser."""
    bits = key ^ (wp.uint32(number) * _GOLDEN_RATIO)
    bits = (bits ^ (bits >> wp.uint32(16))) * _FIRST_MIXER
    bits = (bits ^ (bits >> wp.uint32(13))) * _SECOND_MIXER
    return bits ^ (bits >> wp.uint32(16))


@wp.func
def normal(quantiles: wp.array[float], key: wp.uint32, draw: int) -> float:
    """Draws the standard normal value number `draw` of a key, at the cost of a hash and a table look-up."""
    bits = mix(key, draw)
    interval = int(bits >> wp.uint32(_HASH_BITS_LEFT))
    share = (float(bits & wp.uint32((1 << _HASH_BITS_LEFT) - 1)) + 0.5) * (1.0 / float(1 << _HASH_BITS_LEFT))
    low = quantiles[interval]
    high = quantiles[interval + 1]
    if low == high:
        # Past 3.3 deviations the tail is close to Rayleigh's.
        return wp.sign(low) * wp.sqrt(low * low - 2.0 * wp.log(share))
    return low + (high - low) * share


def named_key(*names: object) -> int:
    """Derives a key of 32 bits from a seed and from whatever else tells one stream of draws from the others."""
    digest = hashlib.blake2b(" ".join(map(str, names)).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little")


def sample_normals(key: int, index: int, count: int) -> list[float]:
    """Draws up to eight standard normal values for sample number `index` of a fast sensor.

    They come from one hash, since seeding a bit generator would cost more than the rest of the sample.
    """
    digest = hashlib.blake2s(struct.pack("<Iq", key, index)).digest()
    words = struct.unpack_from(f"<{count}I", digest)
    return [_normal_quantile((word + 0.5) / 2**32) for word in words]


def capture_uniforms(key: int, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Draws an array of values that are uniform from 0 to 1, for the capture whose random key is `key`."""
    return np.random.PCG64(key).random_raw(shape) / 2.0**64


def pattern_uniforms(seed: int, count: int) -> NDArray[np.float64]:
    """Draws a value that is uniform from 0 to 1 for each element of a pattern that never changes."""
    return np.random.Philox(key=seed).random_raw(count) / 2.0**64


def pattern_normals(seed: int, count: int, sigmas: tuple[float, float]) -> NDArray[np.float64]:
    """Draws [2, count] normal values, with a deviation for each row, for a pattern that never changes."""
    bits = np.random.Philox(key=seed).random_raw((count, 2))
    uniforms = ((bits >> np.uint64(12)) + 0.5) / 2.0**52
    # This is the Box-Muller transform.
    radii = np.sqrt(-2 * np.log(uniforms[:, 0]))
    angles = 2 * np.pi * uniforms[:, 1]
    return np.stack([sigmas[0] * radii * np.cos(angles), sigmas[1] * radii * np.sin(angles)])
