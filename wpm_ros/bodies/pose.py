"""One rigid pose in plain floats. Poses from TF come one at a time, where NumPy's overhead would dominate."""

import math
from typing import NamedTuple

from wpm_ros.rotations import Floats, matrix_from_quaternion, quaternion_from_matrix, rigid_transform

MAX_POSITION_M = 1e9


class Pose(NamedTuple):
    position: tuple[float, ...] = (0.0, 0.0, 0.0)
    rotation: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)
    """A unit quaternion, xyzw."""

    @classmethod
    def from_matrix(cls, matrix: Floats) -> "Pose":
        return cls(tuple(matrix[:3, 3].tolist()), tuple(quaternion_from_matrix(matrix[:3, :3]).tolist()))

    def matrix(self) -> Floats:
        return rigid_transform(self.position, matrix_from_quaternion(self.rotation))

    def __matmul__(self, other: "Pose") -> "Pose":
        moved = _product(_product(self.rotation, (*other.position, 0.0)), _conjugate(self.rotation))
        position = tuple(a + b for a, b in zip(self.position, moved[:3], strict=True))
        return Pose(position, _product(self.rotation, other.rotation))

    def inverse(self) -> "Pose":
        return Pose(rotation=_conjugate(self.rotation)) @ Pose(tuple(-value for value in self.position))

    def toward(self, other: "Pose", share: float) -> "Pose":
        """A straight line and a steady turn the shorter way, as TF interpolates."""
        *axis, cosine = _product(_conjugate(self.rotation), other.rotation)
        sine = math.hypot(*axis)
        angle = share * math.atan2(sine, abs(cosine))
        scale = math.copysign(math.sin(angle) / sine, cosine) if sine else 0.0
        position = tuple(a + share * (b - a) for a, b in zip(self.position, other.position, strict=True))
        return Pose(position, _product(self.rotation, (*(scale * value for value in axis), math.cos(angle))))


def _conjugate(rotation: tuple[float, ...]) -> tuple[float, ...]:
    x, y, z, w = rotation
    return -x, -y, -z, w


def _product(left: tuple[float, ...], right: tuple[float, ...]) -> tuple[float, ...]:
    (ax, ay, az, aw), (bx, by, bz, bw) = left, right
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )
