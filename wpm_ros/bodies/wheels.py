"""How a base's wheels turn as it drives."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wpm_ros.bodies.joints import Joint
from wpm_ros.core.rotations import without_scale
from wpm_ros.scene.data import Scene


class Wheel(NamedTuple):
    """A wheel that rolls without slipping. Its joint's angle is a linear function of the base's motion."""

    name: str
    per_metre: complex
    """The radians for a metre forward, + i those for a metre to the left."""
    per_radian: float
    """The radians for each that the base turns."""

    def turn(self, travel: complex, yaw: float) -> float:
        """Returns the angle for a distance and a turn of the base, or the rate for its velocities."""
        return (self.per_metre.conjugate() * travel).real + self.per_radian * yaw


def find_wheels(scene: Scene, base: str, joints: Iterable[Joint]) -> list[Wheel]:
    """Returns the wheels among `joints`, as the base at the path `base` turns them."""
    into_base = np.linalg.inv(without_scale(scene.hierarchy.world_matrix(base)))
    wheels = []
    for joint in joints:
        if joint.config.wheel_radius and not (joint.slides or joint.leader):
            pose = into_base @ scene.hierarchy.world_matrix(joint.child)
            hub = pose[:3, :3] @ joint.pivot + pose[:3, 3]
            rolling = np.cross(pose[:3, :3] @ joint.axis, (0, 0, 1)) / joint.config.wheel_radius
            wheels.append(Wheel(joint.name, complex(*rolling[:2]), float(np.cross(hub, rolling)[2])))
    return wheels
