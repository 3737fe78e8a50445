"""Puts robots on a stage, and finds the entries of a rig that change their sensors."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wpm_ros import usd
from wpm_ros.bodies import read_bodies
from wpm_ros.bodies.robot_config import RobotConfig
from wpm_ros.core.errors import ConfigError, SceneError
from wpm_ros.core.rotations import Floats, rigid_transform
from wpm_ros.importing.element import Element
from wpm_ros.importing.gazebo.unsimulated import unsimulated_problems
from wpm_ros.importing.robot_file import read_robot_file
from wpm_ros.importing.scenes import ImportedScenes
from wpm_ros.importing.writer import WrittenModel, write_robot
from wpm_ros.importing.writer.tree import prim_name
from wpm_ros.rig.equipment import Equipment, node_name
from wpm_ros.rig.file import Entry
from wpm_ros.rig.mounter import Mounter
from wpm_ros.rig.presets import USD_SUFFIXES
from wpm_ros.rig.values import blame
from wpm_ros.scene.data import Problem
from wpm_ros.sensors.kinds import SENSOR_PATTERNS


class Fleet:
    """A fleet is all the robots on a stage. `sensors` are the rig's entries, of which some may change theirs."""

    def __init__(self, mounter: Mounter, sensors: Sequence[Entry]) -> None:
        self.labels: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self.problems: list[Problem] = []
        self._mounter = mounter
        self._entries = sensors
        self._changes: set[Entry] = set()
        """The entries that have changed a robot's sensor."""
        self._parts: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """The paths of the links and sensors, by their names and then their robots'."""
        self._mounts: dict[str, tuple[str, Floats]] = {}
        """The parent prim and matrix of each sensor, by its path."""

    def add(self, imported: ImportedScenes | None, robots: Sequence[Entry]) -> None:
        """Equips the models of the imported worlds, and then adds the robots."""
        imported = imported or ImportedScenes()
        unsimulated = [plugin for world in imported.worlds for plugin in world.plugins]
        for written in imported.models:
            unsimulated += self._equip_in_world(written)
        for entry in robots:
            file = (self._mounter.folder / Path(entry.source).expanduser()).absolute()
            with blame(entry.label, SceneError):
                if file.suffix.lower() in USD_SUFFIXES:
                    self._add_usd(entry, file)
                else:
                    unsimulated += self._add_described(entry, file)
        self.problems += unsimulated_problems(unsimulated)
        self._share_names()

    def other_sensors(self) -> list[Entry]:
        """Returns the rig's sensors that are its own."""
        return [entry for entry in self._entries if entry not in self._changes]

    def _equip_in_world(self, written: WrittenModel) -> list[Element]:
        """Only a model that can be driven is a robot. Any other just carries its sensors."""
        equipment = Equipment(self._mounter, written, self.problems)
        name = written.path.rpartition("/")[2]
        if equipment.drive:
            entry = Entry(str(written.model.source), name, "", "", np.eye(4), {})
            with blame(f"model {name}", SceneError):
                self.names[name] = equipment.add_robot(entry)
            for link, path in written.links.items():
                self._name_part(name, link, path)
        self._add_sensors(name, equipment)
        return equipment.unsimulated

    def _add_described(self, entry: Entry, file: Path) -> list[Element]:
        model, urdf = read_robot_file(file, entry.args, self.problems)
        name = entry.name or model.name
        layer, (written, *_) = write_robot(model, self.problems)
        links = [path.removeprefix(written.path) for path in written.links.values()]
        root = self._mounter.layer.add_robot(self._mounter.root, prim_name(name), layer, links, entry.pose)
        equipment = Equipment(self._mounter, _moved(written, root), self.problems, urdf)
        self._name_robot(entry, name, file, equipment.add_robot(entry))
        for link, path in equipment.written.links.items():
            self._name_part(name, link, path)
        self._add_sensors(name, equipment)
        return equipment.unsimulated

    def _add_usd(self, entry: Entry, file: Path) -> None:
        if entry.args:
            raise ConfigError("args: are for xacro, and have no effect on a USD file")
        scene = usd.read_scene(usd.open_stage(file), str(file), SENSOR_PATTERNS)
        if scene.default_prim not in scene.hierarchy.nodes:
            raise ConfigError(f"{file} has no defaultPrim; name the robot's root prim in the file's header")
        name = entry.name or scene.default_prim.lstrip("/")
        layer = self._mounter.layer
        path = root = layer.add_xform(self._mounter.root, prim_name(name), entry.pose)
        upright = scene.hierarchy.world_matrix(scene.default_prim)
        upright = upright @ rigid_transform(0, scene.stage_axes * scene.meters_per_unit)
        inner = layer.add_reference(root, scene.default_prim.lstrip("/"), str(file), upright)
        defaults = {"frame_id": name}
        for body in read_bodies(scene, []):
            if path == root and body.config.cmd_vel_topic and f"{body.path}/".startswith(f"{scene.default_prim}/"):
                path, defaults = inner + body.path.removeprefix(scene.default_prim), {}
        self._mounter.add_body_settings(path, entry, defaults)
        owner = root if path == root else inner
        self._mounter.author(owner, RobotConfig.from_flat(entry.robot_settings), entry.robot_settings)
        self._name_robot(entry, name, file, path)

    def _add_sensors(self, robot: str, equipment: Equipment) -> None:
        counts: Counter[str] = Counter()
        for link in equipment.written.model.links:
            for tag in link.sensors:
                name = node_name(tag.element)
                counts[name] += 1
                name += f"_{counts[name]}" if counts[name] > 1 else ""
                change = self._change_to(robot, name)
                if path := equipment.add_sensor(link, tag, name, change):
                    self._mounts[path] = self._mounter.sensors.pop(name)
                    self._name_part(robot, name, path)
                    if equipment.frames_on_sensors.get(link.name) is tag:
                        self._name_part(robot, link.name, path)
                    if change:
                        self.labels[path] = change.label

    def _change_to(self, robot: str, sensor: str) -> Entry | None:
        """Returns the entry that has a sensor's name, and either no parent or the sensor's robot as its parent."""
        entries = [entry for entry in self._entries if entry.name == sensor and entry.parent in ("", robot)]
        entry = max(entries, key=lambda entry: entry.parent, default=None)
        if entry is None:
            return None
        if entry.pose_keys:
            message = f"{robot} has a sensor of this name, which stays where it is; to add one, choose another name"
            raise SceneError(f"{entry.label}: {entry.pose_keys[0]}: {message}")
        self._changes.add(entry)
        return entry

    def _name_robot(self, entry: Entry, name: str, file: Path, path: str) -> None:
        self.names[name] = path
        self.labels[path] = entry.label
        if not entry.name:
            for stem in (file.stem, file.name.partition(".")[0]):
                self.names.setdefault(stem, path)

    def _name_part(self, robot: str, name: str, path: str) -> None:
        """Names a link or a sensor as `robot/name`. A sensor, which comes later, wins over a link of its name."""
        self.names[f"{robot}/{name}"] = self._parts[name][robot] = path

    def _share_names(self) -> None:
        """Gives a part its plain name too if only one robot has it, and lets entries use any name as a parent."""
        for name, paths in self._parts.items():
            if len(paths) == 1:
                self.names.setdefault(name, *paths.values())
        for name, path in self.names.items():
            if path in self._mounts:
                self._mounter.sensors[name] = self._mounts[path]
            else:
                self._mounter.parents[name] = path


def _moved(written: WrittenModel, root: str) -> WrittenModel:
    """Returns where a model's parts are once its layer is referenced at `root`."""
    links, joints = (
        {name: root + path.removeprefix(written.path) for name, path in paths.items()}
        for paths in (written.links, written.joints)
    )
    return WrittenModel(written.model, root, links, joints)
