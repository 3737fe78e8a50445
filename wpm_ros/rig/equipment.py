"""Gives a model on the stage the frames, base and sensors that its own file describes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from wpm_ros.bodies.robot_config import JointConfig, RobotConfig
from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.pose import Pose
from wpm_ros.importing.description import Link, SensorTag
from wpm_ros.importing.element import Element
from wpm_ros.importing.gazebo.drives import read_drive, wheel_radii
from wpm_ros.importing.gazebo.sensors import GazeboSensor, read_sensor
from wpm_ros.importing.writer import WrittenModel
from wpm_ros.importing.writer.tree import prim_name
from wpm_ros.rig.file import Entry
from wpm_ros.rig.mounter import Mounter
from wpm_ros.rig.presets import find_preset
from wpm_ros.rig.values import blame
from wpm_ros.scene.data import Problem

_SAME_PLACE = 1e-4


def node_name(sensor: Element) -> str:
    """Returns the name of a Gazebo sensor as a ROS node can have it."""
    name = "_".join(re.findall("[A-Za-z0-9]+", prim_name(sensor.text("@name", sensor.text("@type")))))
    return name if name[:1].isalpha() else f"sensor_{name}".rstrip("_")


class Equipment:
    """This authors what one model's Gazebo elements ask for, and keeps those that it has no use for."""

    def __init__(self, mounter: Mounter, written: WrittenModel, problems: list[Problem], urdf: str = "") -> None:
        self.written = written
        self.drive = read_drive(written.model, problems)
        used = self.drive.plugins if self.drive else []
        self.unsimulated = [plugin for plugin in written.model.plugins if plugin not in used]
        self.frames_on_sensors: dict[str, SensorTag] = {}
        """The sensors that have taken over their links' frames, by the names of those."""
        self._mounter = mounter
        self._problems = problems
        self._urdf = urdf
        self._namespace = ""
        self._frames: set[str] = set()
        """The links that are TF frames."""

    def add_robot(self, entry: Entry) -> str:
        """Makes the model a robot with frames, joints and a base. Returns the prim that moves all of it."""
        values = {"namespace": "", "description": self._urdf, **entry.robot_settings}
        config = RobotConfig.from_flat(values)
        self._namespace = config.namespace.strip("/")
        self._mounter.author(self.written.path, config, values)
        for link in self.written.model.links:
            self._name_frame(link, link.name)
            self._frames.add(link.name)
        self._add_wheels()
        path, frame = self._base_frame()
        settings = dict(self.drive.settings) if self.drive else {}
        for name in settings.keys() & {"cmd_vel_topic", "odom_topic", "odom_frame"}:
            settings[name] = self._unprefixed(settings[name])
        with blame(f"{self.drive.plugins[0].source}: {self.drive.plugins[0]}" if self.drive else "base"):
            self._mounter.add_body_settings(path, entry, settings | {"frame_id": frame})
        if "cmd_vel_topic" in entry.settings:
            self.unsimulated = [item for item in self.unsimulated if "ros2_control" not in item.text("@filename")]
        return path

    def add_sensor(self, link: Link, tag: SensorTag, name: str, change: Entry | None) -> str | None:
        """Authors a sensor with a rig's `change` to it, and returns its path. None means that it does not run."""
        sensor = read_sensor(tag.element, self._problems)
        if sensor is None and not (change and change.source):
            if change:
                raise SceneError(f"{change.label}: preset: is missing, and its type of sensor is not simulated")
            self.unsimulated.append(tag.element)
            return None
        entry = Entry(
            f"{tag.element.source}: {tag.element}", name, self.written.links[link.name], "", tag.pose.matrix(), {}
        )
        if sensor:
            self.unsimulated += [item for item in tag.element.find_all("plugin") if item is not sensor.plugin]
            entry = replace(entry, source=sensor.preset)
        if change:
            entry = replace(entry, label=change.label, source=change.source or entry.source, settings=change.settings)
        try:
            return self._mount(entry, link, tag, sensor, is_swapped=bool(change and change.source))
        except ConfigError as error:
            if change:
                raise SceneError(f"{change.label}: {error}") from None
            self._problems.append(tag.element.problem("error", f"is left out: {error}"))
            return None

    def _mount(self, entry: Entry, link: Link, tag: SensorTag, sensor: GazeboSensor | None, *, is_swapped: bool) -> str:
        values: dict[str, Any] = {}
        if self._frames and _is_origin(tag.pose):
            values["frame_id"] = link.name
        if sensor and (not is_swapped or self._is_same_kind(entry.source, sensor.preset)):
            values |= self._ros_names(link, tag, sensor)
        if sensor and not is_swapped:
            values |= sensor.values
        path = self._mounter.add_sensor(entry, values)
        if sensor and sensor.clipping_m and not is_swapped:
            layer = self._mounter.layer
            layer.author(path, "clippingRange", "float2", tuple(m / layer.meters_per_unit for m in sensor.clipping_m))
        return path

    def _is_same_kind(self, *presets: str) -> bool:
        with blame("preset"):
            loaded = [self._mounter.load_preset(find_preset(name, self._mounter.folder)) for name in presets]
        return loaded[0].kind.ros == loaded[1].kind.ros

    def _ros_names(self, link: Link, tag: SensorTag, sensor: GazeboSensor) -> dict[str, Any]:
        """Returns the settings that give a sensor its topics and its frame."""
        names: dict[str, Any] = {"topics": [f"{ours}:={self._unprefixed(to)}" for ours, to in sensor.topics.items()]}
        frame = self._unprefixed(sensor.frame)
        if frame:
            names["optical_frame_id" if sensor.clipping_m else "frame_id"] = frame
        # SDF often leaves every link at the model's origin, so its frame would misplace the sensor's data.
        is_own_link = frame == link.name and frame in self._frames and link is not self._root_link()
        if is_own_link and not (self._urdf or sensor.clipping_m or _is_origin(tag.pose)):
            self.frames_on_sensors[frame] = tag
            self._name_frame(link, f"{frame}_body")
            message = f"the frame {frame} is put where the sensor is, and its link's frame is {frame}_body"
            self._problems.append(tag.element.problem("note", message))
        return names

    def _add_wheels(self) -> None:
        for joint, radius in (wheel_radii(self.drive.plugins[0]) if self.drive else {}).items():
            if path := self.written.joints.get(joint):
                self._mounter.author(path, JointConfig(wheel_radius=radius), ["wheel_radius"])

    def _base_frame(self) -> tuple[str, str]:
        """Returns the prim that a base moves, and its frame: the root link, unless the drive names a frame above."""
        root = self._root_link().name
        wanted = self._unprefixed(self.drive.frame.lstrip("/")) if self.drive else ""
        if wanted and wanted not in self._frames:
            return self.written.path, wanted
        if self.drive and wanted not in ("", root):
            message = f"odometry is that of the root link {root}, since {wanted} already has a parent in TF"
            self._problems.append(self.drive.plugins[0].problem("warning", message))
        return self.written.links[root], root

    def _root_link(self) -> Link:
        """Returns the top of the tree of joints that holds the canonical link."""
        model, paths = self.written.model, self.written.links
        if not model.links:
            raise SceneError(f"{model.source}: the model {model.name} has no link")
        canonical = paths.get(model.canonical_link, paths[model.links[0].name])
        above = [link for link in model.links if f"{canonical}/".startswith(f"{paths[link.name]}/")]
        return min(above or model.links, key=lambda link: len(paths[link.name]))

    def _name_frame(self, link: Link, frame: str) -> None:
        self._mounter.layer.author(self.written.links[link.name], "wpm:frame_id", "string", frame)

    def _unprefixed(self, name: str) -> str:
        """Returns a topic or frame without the robot's namespace, which a xacro argument may have put in already."""
        return name.removeprefix(f"{self._namespace}/")


def _is_origin(pose: Pose) -> bool:
    return np.allclose(pose.matrix(), np.eye(4), atol=_SAME_PLACE)
