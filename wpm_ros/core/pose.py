"""One rigid pose in plain floats. Poses from TF come one at a time, where NumPy's overhead would dominate."""

import math
from typing import NamedTuple

from wpm_ros.core.rotations import (
    Floats,
    conjugate,
    matrix_from_quaternion,
    quaternion_from_matrix,
    quaternion_product,
    rigid_transform,
)

MAX_POSITION_M = 1e9


class Pose(NamedTuple):
    """A position in metres and a rotation. `a @ b` is the pose `b`, given in the frame `a`, in the parent of `a`."""

    position: tuple[float, ...] = (0.0, 0.0, 0.0)
    rotation: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0)
    """A unit quaternion, xyzw."""

    @classmethod
    def from_matrix(cls, matrix: Floats) -> "Pose":
        return cls(tuple(matrix[:3, 3].tolist()), tuple(quaternion_from_matrix(matrix[:3, :3]).tolist()))

    def matrix(self) -> Floats:
        return rigid_transform(self.position, matrix_from_quaternion(self.rotation))

    def __matmul__(self, other: "Pose") -> "Pose":
        (x, y, z), rotation = self
        dx, dy, dz, _ = quaternion_product(quaternion_product(rotation, (*other.position, 0.0)), conjugate(rotation))
        return Pose((x + dx, y + dy, z + dz), quaternion_product(rotation, other.rotation))

    def inverse(self) -> "Pose":
        return Pose(rotation=conjugate(self.rotation)) @ Pose(tuple(-value for value in self.position))

    def toward(self, other: "Pose", share: float) -> "Pose":
        """The pose `share` of the way to `other`, by a straight line and the shorter turn, as TF interpolates."""
        *axis, cosine = quaternion_product(conjugate(self.rotation), other.rotation)
        sine = math.hypot(*axis)
        angle = share * math.atan2(sine, abs(cosine))
        scale = math.copysign(math.sin(angle) / sine, cosine) if sine else 0.0
        position = tuple(a + share * (b - a) for a, b in zip(self.position, other.position, strict=True))
        return Pose(position, quaternion_product(self.rotation, (*(scale * value for value in axis), math.cos(angle))))
