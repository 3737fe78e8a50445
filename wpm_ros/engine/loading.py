"""Reading a scene and its rig into all that an engine needs. It compiles no kernel and logs nothing."""

import os
from dataclasses import dataclass

from wpm_ros import usd
from wpm_ros.bodies import Body, read_bodies
from wpm_ros.engine.aim import aim_problems
from wpm_ros.engine.unsupported import unsupported_problems
from wpm_ros.rig import apply_rig
from wpm_ros.scene.data import Problem, Scene
from wpm_ros.sensors.base.kind import FoundSensor
from wpm_ros.sensors.discovery import find_sensors
from wpm_ros.sensors.kinds import SCHEMAS, SENSOR_PATTERNS
from wpm_ros.sensors.vehicle.rules import check_vehicles


@dataclass(frozen=True, eq=False)
class Loaded:
    """A scene with the sensors and bodies that were found in it, in stage order, and what is wrong with them."""

    scene: Scene
    sensors: tuple[FoundSensor, ...]
    bodies: tuple[Body, ...]
    problems: tuple[Problem, ...]


def load(source: usd.SceneSource, rig: str | os.PathLike[str] | None = None) -> Loaded:
    """Reads one or more files, or a stage. Raises SceneError if the scene or the rig cannot be used at all."""
    stage = usd.open_stage(source)
    if rig:
        apply_rig(stage, rig)
    name = ", ".join(map(str, source)) if isinstance(source, list | tuple) else str(source)
    scene = usd.read_scene(stage, name, SENSOR_PATTERNS)

    problems = list(scene.problems)
    sensors = find_sensors(scene, problems)
    problems += unsupported_problems(scene, {tile for sensor in sensors for tile in sensor.definition.tiles})
    check_vehicles(scene, SCHEMAS, problems)
    bodies = read_bodies(scene, problems, sensors)
    problems += aim_problems(scene, sensors, bodies)
    return Loaded(scene, tuple(sensors), tuple(bodies), tuple(problems))
