"""Puts a rig's robots, bases and sensors on a stage."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.rig.file import Rig, lone_robot, read_rig
from wpm_ros.rig.mounter import Mounter
from wpm_ros.rig.values import blame
from wpm_ros.scene.data import Problem
from wpm_ros.spawning.orders import Event
from wpm_ros.usd.authoring.rig_layer import RigLayer

if TYPE_CHECKING:
    from wpm_ros.importing.scenes import ImportedScenes


@dataclass(frozen=True)
class MountedRig:
    """What a rig added to a stage."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """The file, line and name of each entry, by the path of its prim."""
    world_axes: str = ""
    names: Mapping[str, str] = field(default_factory=dict)
    """The prim of each entry, and of each robot's links and sensors, by name."""
    problems: Sequence[Problem] = ()
    """What is wrong with the robots' own files, or is not simulated."""
    events: Sequence[Event] = ()


def apply_rig(
    stage: Any,
    rig_path: str | os.PathLike[str] | None,
    *,
    robot: str | os.PathLike[str] | None = None,
    robot_pose: Sequence[float] | None = None,
    imported: "ImportedScenes | None" = None,
) -> MountedRig:
    """Adds the rig to a stage from `usd.open_stage`, in memory. Raises SceneError, naming file, entry and key.

    `robot` is one more robot's file. The `imported` models get the sensors and bases that their own files describe.
    """
    if robot_pose is not None and not robot:
        raise SceneError("robot_pose: has no effect without a robot; a rig's robots take xyz and rpy")
    if not (rig_path or robot or imported):
        return MountedRig()
    path = Path(rig_path or "").expanduser()
    rig = _checked_rig(path) if rig_path else Rig()
    if robot:
        rig = replace(rig, robots=[*rig.robots, lone_robot(robot, robot_pose)])
    mounter = Mounter(RigLayer(stage), path.parent)
    mounted, sensors = MountedRig(), rig.sensors
    if rig.robots or imported:
        from wpm_ros.rig.robots import Fleet

        fleet = Fleet(mounter, rig.sensors)
        fleet.add(imported, rig.robots)
        mounted, sensors = MountedRig(fleet.labels, "", fleet.names, fleet.problems), fleet.other_sensors()
    labels, names = dict(mounted.labels), dict(mounted.names)
    for entries, add in ((rig.bases, mounter.add_base), (sensors, mounter.add_sensor)):
        for entry in entries:
            with blame(entry.label, SceneError):
                names[entry.name] = add(entry)
            labels[names[entry.name]] = entry.label
    mounter.add_weather(rig.weather)
    # Robots that share a file share its problems.
    return MountedRig(labels, rig.world_axes, names, tuple(dict.fromkeys(mounted.problems)), rig.events)


def _checked_rig(path: Path) -> Rig:
    rig = read_rig(path)
    if not (rig.robots or rig.bases or rig.sensors or rig.world_axes or rig.weather or rig.events):
        raise SceneError(f"{path}: the rig lists no sensors")
    robots = {entry.name for entry in rig.robots}
    taken = set()
    for entry in (*rig.robots, *rig.bases, *rig.sensors):
        # Each robot may have a sensor of the same name, which an entry picks out by its parent.
        key = (entry.parent if entry.parent in robots and not entry.pose_keys else "", entry.name)
        with blame(entry.label, SceneError):
            if key in taken:
                raise ConfigError("name: is taken by an earlier entry")
        taken.add(key)
    return rig
