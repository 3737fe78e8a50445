"""Finding a scene's bodies."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.tum import read_tum
from wpm_ros.errors import ConfigError, SceneError
from wpm_ros.motion import Motion
from wpm_ros.rotations import CAMERA_FROM_SENSOR, matrix_from_quaternion, quaternion_from_matrix
from wpm_ros.scene import PrimData, Problem, Scene
from wpm_ros.sensors.model import Definition
from wpm_ros.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class Body:
    path: str
    config: BodyConfig
    axes: NDArray[np.float64]
    """[3, 3] rotation from the body's frame to its node."""
    trajectory: Trajectory | None = None
    """The poses of its trajectory file."""


def read_bodies(scene: Scene, problems: list[Problem], sensors: Iterable[Definition] = ()) -> list[Body]:
    """In stage order. A body that is one of `sensors` has that sensor's axes. An invalid one is left out."""
    axes = {tile: _sensor_axes(scene, sensor) for sensor in sensors for tile in sensor.tiles}
    bodies = []
    for path, prim in scene.prims.items():
        values = {
            name.removeprefix(BodyConfig.usd_prefix): value
            for name, value in prim.attributes.items()
            if name.startswith(BodyConfig.usd_prefix)
        }
        if "wpm:frame_id" in prim.attributes and (values or path not in axes):
            values["frame_id"] = prim.attributes["wpm:frame_id"]
        if values:
            try:
                config = BodyConfig.from_flat(values)
                bodies.append(Body(path, config, axes.get(path, np.eye(3)), _read_trajectory(prim, config)))
            except (ConfigError, SceneError) as error:
                problems.append(Problem("error", path, f"its wpm:body: settings are not used: {error}", prim.layer))
    return bodies


def _sensor_axes(scene: Scene, sensor: Definition) -> NDArray[np.float64]:
    axes = sensor.values.get("axes", sensor.model.config_type.model_fields["axes"].default)
    return scene.stage_axes @ (CAMERA_FROM_SENSOR if axes == "camera" else np.eye(3))


def _read_trajectory(prim: PrimData, config: BodyConfig) -> Trajectory | None:
    if not config.trajectory:
        return None
    path = Path(prim.layer).parent / Path(config.trajectory).expanduser()
    return read_tum(path, config.trajectory_origin if config.trajectory_origin >= 0 else None)


def attach_trajectories(bodies: Iterable[Body], motion: Motion) -> None:
    """Puts each body that has a trajectory file on it."""
    for body in bodies:
        if poses := body.trajectory:
            rotations = quaternion_from_matrix(matrix_from_quaternion(poses.rotations) @ body.axes.T)
            motion.follow(motion.node(body.path), replace(poses, rotations=rotations))
