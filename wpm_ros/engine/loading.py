"""Reading a scene and its rig into all that an engine needs. It compiles no kernel and logs nothing."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wpm_ros import usd
from wpm_ros.bodies import Body, read_bodies
from wpm_ros.bodies.physics.roles import solidity_problems
from wpm_ros.bodies.robots import Robot, read_robots, robot_bodies
from wpm_ros.engine.aim import aim_problems
from wpm_ros.engine.link_frames import link_frame_problems
from wpm_ros.engine.unsupported import unsupported_problems
from wpm_ros.rig import MountedRig, apply_rig
from wpm_ros.scene.data import Problem, Scene
from wpm_ros.scene.world_axes import with_world_axes
from wpm_ros.sensors.base.housing_split import split_housings
from wpm_ros.sensors.base.kind import FoundSensor
from wpm_ros.sensors.discovery import find_sensors
from wpm_ros.sensors.kinds import SCHEMAS, SENSOR_PATTERNS
from wpm_ros.sensors.vehicle.rules import check_vehicles
from wpm_ros.sensors.vehicle.schemas import PROPELLER

if TYPE_CHECKING:
    from wpm_ros.bodies.flight.reader import VehicleDefinition


@dataclass(frozen=True, eq=False)
class Loaded:
    """A scene with the sensors and bodies that were found in it, in stage order, and what is wrong with them."""

    scene: Scene
    sensors: tuple[FoundSensor, ...]
    bodies: tuple[Body, ...]
    problems: tuple[Problem, ...]
    body_errors: tuple[Problem, ...]
    """Those of the problems that keep a body from moving or publishing as its settings say."""
    rig: MountedRig
    robots: tuple[Robot, ...]
    has_dynamics: bool
    vehicles: tuple["VehicleDefinition", ...]


def assemble(
    source: usd.SceneSource,
    rig: str | os.PathLike[str] | None,
    *,
    robot: str | os.PathLike[str] | None = None,
    robot_pose: Sequence[float] | None = None,
) -> tuple[Any, MountedRig, list[Problem]]:
    """Returns the stage with all that was imported and mounted on it, and the problems of the imported files."""
    problems: list[Problem] = []
    imported = None
    if usd.has_other_formats(source):
        from wpm_ros.importing.scenes import import_scenes

        imported = import_scenes([source] if isinstance(source, str | os.PathLike) else source)
        source = imported.sources
        problems += imported.problems
    stage = usd.open_stage(source)
    mounted = apply_rig(stage, rig, robot=robot, robot_pose=robot_pose, imported=imported)
    return stage, mounted, [*problems, *mounted.problems]


def load(
    source: usd.SceneSource,
    rig: str | os.PathLike[str] | None = None,
    *,
    robot: str | os.PathLike[str] | None = None,
    robot_pose: Sequence[float] | None = None,
    world_axes: str | None = None,
    physics: bool = False,
) -> Loaded:
    """Reads one or more files, or a stage. Raises SceneError if the scene or the rig cannot be used at all.

    `world_axes` wins over the rig's, and that over the scene's. With `physics`, rigid bodies fall and can be pushed.
    """
    stage, mounted, problems = assemble(source, rig, robot=robot, robot_pose=robot_pose)
    name = ", ".join(map(str, source)) if isinstance(source, list | tuple) else str(source)
    scene = usd.read_scene(stage, name, SENSOR_PATTERNS, physics=physics)

    problems += scene.problems
    scene = with_world_axes(scene, world_axes or mounted.world_axes, problems)
    sensors = find_sensors(scene, problems)
    scene = split_housings(scene, sensors)
    problems += unsupported_problems(scene, {tile for sensor in sensors for tile in sensor.definition.tiles})
    check_vehicles(scene, SCHEMAS, problems, physics=physics)
    body_problems: list[Problem] = []
    robots = read_robots(scene, problems)
    bodies = robot_bodies(read_bodies(scene, body_problems, sensors), robots)
    vehicles: tuple[VehicleDefinition, ...] = ()
    if physics and any(PROPELLER.name in prim.schemas for prim in scene.prims.values()):
        from wpm_ros.engine.flight.loading import load_vehicles

        scene, vehicles = load_vehicles(scene, bodies, problems)
    problems += link_frame_problems(scene, sensors, bodies, robots)
    problems += [*body_problems, *aim_problems(scene, sensors, bodies), *solidity_problems(scene, bodies)]
    body_errors = tuple(problem for problem in body_problems if problem.severity == "error")
    return Loaded(
        scene, tuple(sensors), tuple(bodies), tuple(problems), body_errors, mounted, tuple(robots), physics, vehicles
    )
