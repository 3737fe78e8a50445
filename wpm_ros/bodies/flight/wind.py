"""Gusts: a wind that varies at random about its mean, alike everywhere in the scene."""

import math
from functools import lru_cache

from wpm_ros.bodies.flight.vectors import Vector
from wpm_ros.core.noise import sample_normals
from wpm_ros.core.timing import NS_PER_S

_VERTICAL_SHARE = 0.5
"""Near the ground, vertical gusts are about half as strong as horizontal ones."""


def gust(key: int, time_ns: int, deviation_mps: float, duration_s: float) -> Vector:
    """Returns what a gust adds to the mean wind, in m/s. It depends on the time alone, and not on earlier calls.

    An independent normal vector is drawn every `duration_s`. The blend between two keeps the deviation constant, and
    has no corners.
    """
    index, share = divmod(time_ns / NS_PER_S / duration_s, 1.0)
    angle = math.pi / 2 * share * share * (3 - 2 * share)
    fading, rising = deviation_mps * math.cos(angle), deviation_mps * math.sin(angle)
    pairs = zip(_draw(key, int(index)), _draw(key, int(index) + 1), strict=True)
    x, y, z = (fading * earlier + rising * later for earlier, later in pairs)
    return x, y, _VERTICAL_SHARE * z


@lru_cache(maxsize=8)
def _draw(key: int, index: int) -> list[float]:
    return sample_normals(key, index, 3)
