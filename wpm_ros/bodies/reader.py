"""Finding a scene's bodies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wpm_ros.bodies.config import BodyConfig
from wpm_ros.bodies.tum import read_tum
from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.topic_names import topic_fault
from wpm_ros.scene.data import PrimData, Problem, Scene
from wpm_ros.scene.trajectory import Trajectory
from wpm_ros.sensors.base.kind import FoundSensor

_SENSOR_SETTINGS = ("name", "axes")
"""Under `wpm:body:` these are only a slip, which leaves the body's other settings in force."""


@dataclass(frozen=True, eq=False)
class Body:
    """A prim that has `wpm:body:` settings."""

    path: str
    config: BodyConfig
    axes: NDArray[np.float64]
    """[3, 3] rotation from the body's frame to its node."""
    trajectory: Trajectory | None = None
    """The poses of its trajectory file."""


def read_bodies(scene: Scene, problems: list[Problem], sensors: Iterable[FoundSensor] = ()) -> list[Body]:
    """The scene's valid bodies, in stage order. A body that is one of `sensors` has that sensor's axes."""
    axes = {tile: sensor.authored_axes(scene) for sensor in sensors for tile in sensor.definition.tiles}
    bodies = []
    for path, prim in scene.prims.items():
        values = {
            name.removeprefix(BodyConfig.usd_prefix): value
            for name, value in prim.attributes.items()
            if name.startswith(BodyConfig.usd_prefix)
        }
        for name in _SENSOR_SETTINGS:
            if values.pop(name, None) is not None:
                message = f"{BodyConfig.usd_prefix}{name} has no effect: only a sensor has that setting, as wpm:{name}"
                problems.append(Problem("warning", path, message, prim.layer))
                values.setdefault("frame_id", "")
        if "wpm:frame_id" in prim.attributes and (values or path not in axes):
            values["frame_id"] = prim.attributes["wpm:frame_id"]
        if values:
            try:
                config = BodyConfig.from_flat(values)
                bodies.append(Body(path, config, axes.get(path, np.eye(3)), _read_trajectory(prim, config)))
                problems += [Problem("error", path, fault, prim.layer) for fault in _topic_faults(config)]
            except (ConfigError, SceneError) as error:
                problems.append(Problem("error", path, f"its wpm:body: settings are not used: {error}", prim.layer))
    return bodies


def _topic_faults(config: BodyConfig) -> Iterator[str]:
    """Names that ROS would refuse. The body is kept, since `Simulation` has no use for them."""
    for name, topic in config.flat().items():
        if name.endswith("_topic") and topic and (fault := topic_fault(topic)):
            yield f"{BodyConfig.usd_prefix}{name}: {fault}"


def _read_trajectory(prim: PrimData, config: BodyConfig) -> Trajectory | None:
    if not config.trajectory:
        return None
    path = Path(prim.layer).parent / Path(config.trajectory).expanduser()
    return read_tum(path, config.trajectory_origin if config.trajectory_origin >= 0 else None)
