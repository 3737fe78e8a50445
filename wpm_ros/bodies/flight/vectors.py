"""Single vectors in plain floats. A vehicle needs a few dozen in every tick, where NumPy's overhead would dominate."""

import math
from collections.abc import Sequence

Vector = tuple[float, float, float]
Floats = Sequence[float]

ZERO: Vector = (0.0, 0.0, 0.0)


def add(first: Floats, second: Floats, scale: float = 1.0) -> Vector:
    """Returns `first` plus `scale` times `second`."""
    return first[0] + scale * second[0], first[1] + scale * second[1], first[2] + scale * second[2]


def subtract(first: Floats, second: Floats) -> Vector:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]


def scaled(vector: Floats, scale: float) -> Vector:
    return scale * vector[0], scale * vector[1], scale * vector[2]


def dot(first: Floats, second: Floats) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def cross(first: Floats, second: Floats) -> Vector:
    (ax, ay, az), (bx, by, bz) = first, second
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


def limited(vector: Floats, across: float, along_z: float) -> Vector:
    """Returns the vector with its length in X and Y within `across`, and its Z within `along_z` either way."""
    x, y, z = vector
    length = math.hypot(x, y)
    share = across / length if length > across else 1.0
    return share * x, share * y, min(max(z, -along_z), along_z)


def rotate(rotation: Floats, vector: Floats) -> Vector:
    """Returns a vector turned by a unit xyzw quaternion."""
    (x, y, z, w), (a, b, c) = rotation, vector
    u, v, t = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return a + w * u + y * t - z * v, b + w * v + z * u - x * t, c + w * t + x * v - y * u


def unrotate(rotation: Floats, vector: Floats) -> Vector:
    """Returns a vector turned by the inverse of a unit xyzw quaternion."""
    x, y, z, w = rotation
    return rotate((x, y, z, -w), vector)
