"""Checking the sensors that publish in a link's TF frame, which is only right where the two coincide."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from wpm_ros.bodies import Body
from wpm_ros.bodies.robots import Robot, robot_of
from wpm_ros.core.rotations import without_scale
from wpm_ros.scene.data import Problem, Scene
from wpm_ros.sensors.base.kind import FoundSensor
from wpm_ros.sensors.camera.optics import SENSOR_FROM_OPTICAL

_SAME_PLACE_M = 1e-3
_SAME_AIM_DEG = 0.1


def named_link(robots: Sequence[Robot], bodies: Iterable[Body], sensor_path: str, frame_id: str) -> Body | None:
    """Returns the link of a sensor's robot that has the frame `frame_id`, unless that link is the sensor itself."""
    robot = robot_of(robots, sensor_path)
    if not (robot and frame_id):
        return None
    for body in bodies:
        if body.config.frame_id == frame_id and body.path != sensor_path and robot_of(robots, body.path) is robot:
            return body
    return None


def link_frame_problems(
    scene: Scene, sensors: Iterable[FoundSensor], bodies: Sequence[Body], robots: Sequence[Robot]
) -> Iterator[Problem]:
    """Yields a warning for each sensor whose data is stamped with the frame of a link that is somewhere else."""
    for sensor in sensors if robots else ():
        path, values = sensor.definition.path, sensor.definition.values
        axes = sensor.authored_axes(scene)
        if link := named_link(robots, bodies, path, str(values.get("optical_frame_id", ""))):
            axes = axes @ SENSOR_FROM_OPTICAL
        elif not (link := named_link(robots, bodies, path, str(values.get("frame_id", "")))):
            continue
        own = without_scale(scene.hierarchy.world_matrix(path), axes)
        offset = np.linalg.inv(without_scale(scene.hierarchy.world_matrix(link.path), link.axes)) @ own
        distance_m = float(np.linalg.norm(offset[:3, 3]))
        angle_deg = math.degrees(math.acos(np.clip((np.trace(offset[:3, :3]) - 1) / 2, -1, 1)))
        if distance_m > _SAME_PLACE_M or angle_deg > _SAME_AIM_DEG:
            message = (
                f"its data is stamped {link.config.frame_id}, but is measured {distance_m:.3f} m and "
                f"{angle_deg:.1f} deg away from that link, so TF will misplace it by as much"
            )
            yield Problem("warning", path, message, scene.prims[path].layer)
